"""inspectd beside three other ways to run a model on a camera's frames. `make bench` runs it."""
