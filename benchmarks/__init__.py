"""Speed, as ratios from one run. Each module runs as `python -m benchmarks.NAME`."""

import inspectd.pipelines  # noqa: F401  (turns telemetry off before any benchmark loads ONNX Runtime)
