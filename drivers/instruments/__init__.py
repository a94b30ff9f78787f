"""Kinds of instrument. Each is a few settings and a short procedure on a camera or a recording."""
