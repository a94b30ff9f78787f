"""Training that all pipelines share. It needs the `train` extra, and nothing that inspects imports it."""
