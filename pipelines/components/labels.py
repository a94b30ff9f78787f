"""The labels that mean the same in every data set. Any other is the name of a kind of part."""

NOT_PARTS = frozenset({"pads", "pins", "test_point"})
"""Empty footprints, solder joints and probe lands: labelled, and not to be reported."""
UNKNOWN = "unknown"
"""A part that could not be named. Finding it counts neither way."""
FIVE = ("capacitor", "electrolytic_capacitor", "ic", "resistor", "transistor")
"""What stands for the paper's resistor, two kinds of capacitor and two kinds of chip."""
