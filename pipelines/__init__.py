"""Inspection methods, and the inference and training code that they share."""
