"""The supervisor: it keeps the stations running, and records and publishes what they report."""
