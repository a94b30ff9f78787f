"""inspectd inspects camera frames on line, and accounts for every one.

This package stays empty so that a subscriber, or `inspectd --help`, loads neither NumPy nor OpenCV.
"""
