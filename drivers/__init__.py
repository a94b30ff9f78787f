"""Sources of frames: cameras, files and simulated instruments."""
