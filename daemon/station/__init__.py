"""One station: a driver, a queue, a pipeline and a tracker, in a process of their own."""
