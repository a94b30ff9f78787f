"""Inspection methods, and the inference and training code that they share."""

import os

# Otherwise ONNX Runtime keeps an id of the host, and reports its use to Microsoft. It reads this as it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Until glibc has seen a block this large freed, it hands each frame's memory back to the kernel and faults
# it in again, which costs a third of some pipelines' time. The block's pages are never touched.
bytes(31 << 20)
