"""Tree ensembles as flat arrays, and prediction from them."""
