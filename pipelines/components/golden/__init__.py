"""The golden board: compares each board with photos of good ones."""
