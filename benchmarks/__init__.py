"""Speed, as ratios from one run. Each module runs as `python -m benchmarks.NAME`."""

import os

import inspectd.pipelines  # noqa: F401  (turns telemetry off before any benchmark loads ONNX Runtime)

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as in a station and in the commands
