"""Attributes by which knowledge of a producer's habits reaches the general reader."""

# On a variable: why it cannot be read as it is, and what the user can do.
REFUSAL = "geofish_refusal"
# On a variable: which moment of its period a time marks.
STAMP = "geofish_stamp"
# On a variable: its unit in the file, if it has been given another.
STORED_UNITS = "geofish_stored_units"
# On a variable: it may have zeros on land and below the sea floor, in place of a fill value.
ZERO_FILLED = "geofish_zero_filled"
# On a dataset: the step of times whose spacing does not settle it.
USUAL_STEP = "geofish_usual_step"
# In a dataset's encoding: other files that its values depend on.
HELPERS = "geofish_helpers"
