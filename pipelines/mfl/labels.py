"""What the pipeline reports, and the names that data sets give it."""

DEFECT, GIRTH_WELD, SPIRAL_WELD, PLAIN = "defect", "girth_weld", "spiral_weld", "plain_pipe"
WELDS = (GIRTH_WELD, SPIRAL_WELD)
FITTING = "fitting"
"""A hole or a casting in the wall. It is no metal loss, and the pipeline has no label for it."""

WELD_WINDOW = "weld"
PLAIN_NAMES = frozenset({PLAIN, "background", "normal", "healthy", "good", "ok"})
FITTING_NAMES = frozenset({FITTING, "branch", "tee", "valve", "bend", "flange", "casing", "support"})


def meaning(label: str) -> str:
    """A data set's label as the pipeline's. One that is not known, such as `metal_loss`, is a defect."""
    if label in (*WELDS, WELD_WINDOW):
        return GIRTH_WELD if label == WELD_WINDOW else label
    return PLAIN if label in PLAIN_NAMES else FITTING if label in FITTING_NAMES else DEFECT
