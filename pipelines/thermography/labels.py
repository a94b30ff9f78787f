"""The labels of findings and of data sets."""

DEFECT = "subsurface_defect"
FAINT = "faint"
DOUBTFUL = frozenset({FAINT, "surface_mark"})
"""These count neither way. Every other label of a data set is a defect."""
