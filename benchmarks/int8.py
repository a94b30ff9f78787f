"""Each default model beside its INT8 version, on the inputs that its pipeline gives it, on one core.

python -m benchmarks.int8 [--keep FOLDER] [PIPELINE...]

`--keep` saves the INT8 models, for `inspectd evaluate --model`. It needs the `train` extra.
"""

import argparse
import logging
import tempfile
import time
import timeit
from pathlib import Path
from types import SimpleNamespace

import onnx
from onnxruntime import quantization

from benchmarks import gpu
from inspectd import plugins

FRAMES, ROUNDS = 12, 5


def quantised(content, feeds, path):
    """As ONNX Runtime advises for x86: static, 8-bit activations, and 7-bit weights that cannot saturate."""
    remaining = iter(feeds)
    quantization.quantize_static(
        onnx.load_from_string(content),
        path,
        SimpleNamespace(get_next=lambda: next(remaining, None)),
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
        reduce_range=True,
    )
    return path.read_bytes()


def milliseconds(contents, feeds):
    sessions = [gpu.session(content, "cpu") for content in contents]

    def spent(session):
        return timeit.timeit(
            lambda: [session.run(None, feed) for feed in feeds], timer=time.process_time, number=1
        )

    rounds = [list(map(spent, sessions)) for _ in range(ROUNDS)]
    return [1000 * min(times) / len(feeds) for times in zip(*rounds, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("pipelines", nargs="*", metavar="PIPELINE", default=plugins.names("scenes"))
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    print(f"{'model':16}{'FP32 ms':>9}{'INT8 ms':>9}{'faster':>8}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.pipelines:
            with gpu.recording() as calls:
                pipeline = gpu.load({"type": name}, "cpu")
                calls.clear()
                for frame in gpu.frames_of(name, FRAMES):
                    pipeline.inspect(frame)
            for n, content in enumerate(dict(calls)):
                feeds = [feed for model, feed in calls if model is content]
                title = f"{name}-{n}" if n else name
                small = quantised(content, feeds, (options.keep or Path(scratch)) / f"{title}.onnx")
                wide, narrow = milliseconds((content, small), feeds)
                print(f"{title:16}{wide:9.2f}{narrow:9.2f}{wide / narrow:7.2f}×")


if __name__ == "__main__":
    main()
