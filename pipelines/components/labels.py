"""The labels that mean the same in every data set. Any other is the name of a kind of part."""

NOT_PARTS = frozenset({"pads", "pins", "test_point", "missing_part"})
"""Empty footprints, solder joints and probe lands: labelled, and not to be reported."""
UNNAMED = frozenset({"unknown", "extra_part", "wrong_part", "shifted_part", "rotated_part"})
"""A part of some kind, which a golden board's faults do not tell. Finding it counts neither way."""
FIVE = ("capacitor", "electrolytic_capacitor", "ic", "resistor", "transistor")
"""What stands for the paper's resistor, two kinds of capacitor and two kinds of chip."""
