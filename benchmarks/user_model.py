"""What the `onnx` pipeline adds to a bare `session.run`, for each kind of model, on one core.

The models do next to nothing, so that the difference stands out.
"""

import tempfile
import timeit
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from tests.pipelines.user_model.models import constant, frame, loaded

RNG = np.random.default_rng(0)
MONO = frame(RNG.integers(0, 256, (1024, 1024), np.uint8))
COLOUR = frame(RNG.integers(0, 256, (1944, 2592, 3), np.uint8))
KINDS = {"labels": ["good", "crack", "pit"], "harmless": ["good"]}
IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}


def cases():
    scores = np.float32([[3, 0, 0]])
    classifier = {"task": "classifier", "activation": "softmax", **KINDS}
    yield "classifier, the frame's own bytes", MONO, "uint8[1,1,1024,1024]", scores, classifier
    yield "classifier, 224×224 floats", MONO, "float[1,3,224,224]", scores, classifier | IMAGENET

    heat = np.zeros((1, 1, 256, 256), np.float32)
    heat[..., 100:110, 100:110] = 9
    yield "anomaly map, 256×256 floats", MONO, "float[1,3,256,256]", heat, {"task": "anomaly", "threshold": 5}

    table = np.vstack([RNG.uniform(20, 600, (4, 8400)), RNG.uniform(0, 0.01, (80, 8400))]).astype(np.float32)
    table[4, :30] = 0.8
    detector = {"task": "detector", "labels": [f"class {n}" for n in range(80)]}
    for image in (MONO, COLOUR):
        yield "yolov8, 640×640 floats, 80 classes", image, "float[1,3,640,640]", table[None], detector


def microseconds(*calls):
    """The least of several interleaved rounds."""
    number = max(round(0.01 / timeit.timeit(calls[0], number=1)), 1)
    rounds = [[timeit.timeit(call, number=number) for call in calls] for _ in range(15)]
    return np.min(rounds, 0) / number * 1e6


def added(image, takes, output, keys):
    with tempfile.TemporaryDirectory() as folder:
        pipeline = loaded(path := constant(Path(folder), output, takes), **keys)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    inputs = {"x": np.ascontiguousarray(pipeline.reader.feed.batch(image.pixels, image.full_scale))}
    whole, bare = microseconds(lambda: pipeline.inspect(image), lambda: session.run(["y"], inputs))
    return whole - bare


if __name__ == "__main__":
    cv2.setNumThreads(1)
    print("| model | frame | added to `session.run` |\n|---|---|---|")
    for name, image, *model in cases():
        height, width, *colour = image.pixels.shape
        print(f"| {name} | {width}×{height} {'RGB' if colour else 'grey'} | {added(image, *model):,.1f} µs |")
