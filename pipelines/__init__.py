"""Inspection methods, and the inference and training code that they share."""

import os

# Otherwise ONNX Runtime keeps an id of the host, and reports its use to Microsoft. It reads this as it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
