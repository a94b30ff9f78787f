"""The whole rail pipeline beside the paper's front end alone, and beside its own bare model, on one core.

python -m benchmarks.rail [IMAGE...]

Each image is timed at its own size and at 960×720. Without any, simulated frames are timed.
"""

import sys
from pathlib import Path

import cv2

from benchmarks.yardsticks import rail_front_end, seconds
from inspectd.drivers.simulator.rail import RailScene
from inspectd.frame import Frame
from inspectd.pipelines.inference.runner import Runner
from inspectd.pipelines.rail import SHIPPED, RailSettings
from inspectd.pipelines.rail.strip import planes, with_roughness

ROUNDS = 5


def pictures(paths):
    for path in paths:
        grey = cv2.imread(path, cv2.IMREAD_GRAYSCALE)
        yield Path(path).name, cv2.resize(grey, (960, 720), interpolation=cv2.INTER_AREA)
        yield Path(path).name, grey
    if not paths:
        for background, width, height in (("ballast", 960, 720), ("dark", 960, 720), ("dark", 2048, 2000)):
            frame, _ = next(RailScene(background=background, width=width, height=height).frames(0))
            yield f"simulated, {background}", frame.pixels


def compare(pipeline, runner, grey):
    """Milliseconds for the paper, the pipeline and the model: the best of rounds in which they take turns."""
    frame = Frame(pixels=grey, full_scale=255)
    batch = with_roughness(planes(pipeline.inspect(frame).images["strip"]()))[None]
    ours = (lambda: pipeline.inspect(frame), lambda: runner.run(batch))
    rounds = [(rail_front_end(grey), *(seconds(work, 30) for work in ours)) for _ in range(ROUNDS)]
    return [1000 * min(times) for times in zip(*rounds, strict=True)]


def main():
    pipeline, runner = RailSettings(device="cpu").load(), Runner(SHIPPED, "cpu")
    print(f"{'frame':24}{'size':>10}{'paper ms':>10}{'rail ms':>10}{'model ms':>10}{'faster':>8}")
    for name, grey in pictures(sys.argv[1:]):
        paper, rail, model = compare(pipeline, runner, grey)
        size = f"{grey.shape[1]}×{grey.shape[0]}"
        print(f"{name:24}{size:>10}{paper:10.1f}{rail:10.2f}{model:10.2f}{paper / rail:7.1f}×")


if __name__ == "__main__":
    main()
