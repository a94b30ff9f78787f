"""Five stations under random faults: `python -m tests.soak --minutes 20 --seed 1`."""
