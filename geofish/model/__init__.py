"""The fitted model, its file, and the choice among models."""
