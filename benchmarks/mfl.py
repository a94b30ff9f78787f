"""Flux leakage: speed beside PNG decoding, memory by the run's length, and the paper's comparison of kernels.

python -m benchmarks.mfl speed [PNG...]
python -m benchmarks.mfl memory
python -m benchmarks.mfl kernels [SEEDS [STEPS]]
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import cv2
import numpy as np

from inspectd.dataset import Sample
from inspectd.drivers.simulator.mfl import MflScene
from inspectd.frame import Frame
from inspectd.pipelines.mfl import SHIPPED, MflSettings
from inspectd.pipelines.mfl.labels import DEFECT
from inspectd.pipelines.mfl.leakage import leakage

WINDOWS, HELD_BACK = 1200, 400


def cpu_seconds(work):
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=3))


def simulated_run(sensors, samples):
    frames = MflScene(sensors=sensors, pipe="spiral", dead_sensors=0).frames(0)
    return np.hstack([frame.pixels for frame, _ in itertools.islice(frames, samples // 512 + 1)])[:, :samples]


def speed(*paths):
    cv2.setNumThreads(1)
    run = simulated_run(240, 5000).astype(np.float32)
    colours = cv2.applyColorMap(
        cv2.convertScaleAbs(run - run.mean(1, keepdims=True) + 256, alpha=0.5), cv2.COLORMAP_JET
    )
    files = {Path(path).name: np.fromfile(path, np.uint8) for path in paths}
    for name, kind in (("repeated rows", cv2.INTER_NEAREST), ("blended rows", cv2.INTER_LINEAR)):
        files[f"simulated, {name}"] = cv2.imencode(
            ".png", cv2.resize(colours, (5000, 2400), interpolation=kind)
        )[1]
    pipeline = MflSettings(device="cpu").load()
    print(f"{'5000×2400':28}{'decode ms':>10}{'inspect ms':>12}{'ratio':>7}")
    for name, data in files.items():
        frame = Frame(pixels=cv2.imdecode(data, cv2.IMREAD_COLOR_RGB), full_scale=255)
        decoding = cpu_seconds(lambda data=data: cv2.imdecode(data, cv2.IMREAD_COLOR))
        inspecting = cpu_seconds(lambda frame=frame: pipeline.inspect(frame))
        print(f"{name:28}{1000 * decoding:10.0f}{1000 * inspecting:12.0f}{inspecting / decoding:7.1f}")
    for method, samples in itertools.product(SHIPPED, (64, 2048)):
        pipeline = MflSettings(device="cpu", method=method).load()
        frame = Frame(pixels=simulated_run(64, samples), full_scale=4095)
        spent = cpu_seconds(lambda pipeline=pipeline, frame=frame: pipeline.inspect(frame))
        print(f"{method}, 64 sensors × {samples} samples: {1000 * spent:.1f} ms")


def memory():
    """The peak resident memory and the CPU time of the whole command."""
    stretch = simulated_run(64, 8192)
    lines = "".join(",".join(map(str, sample)) + "\n" for sample in stretch.T.tolist())
    with tempfile.TemporaryDirectory() as folder:
        for suffix, repeats in itertools.product(("npy", "csv", "png"), (2, 20)):
            (run := Path(folder, f"{suffix}{repeats}")).mkdir()
            if suffix == "npy":
                np.save(run / "run.npy", np.tile(stretch, repeats))
            elif suffix == "csv":
                with (run / "run.csv").open("w") as file:
                    file.writelines([lines] * repeats)
            for n in range(repeats if suffix == "png" else 0):
                cv2.imwrite(run / f"{n}.png", stretch)
            command = [Path(sys.executable).with_name("inspectd"), "inspect", "mfl", "--sequence", run]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
                _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            spent = usage.ru_utime + usage.ru_stime
            print(f"{suffix} {8192 * repeats:7} samples {usage.ru_maxrss / 1024:5.0f} MiB {spent:5.1f} s")


def contrast(first, records):
    """The mean response in a defect's box over that outside it, for the kernel that does best on it."""
    import torch

    from inspectd.pipelines.mfl.tiles import pseudo_colour
    from inspectd.pipelines.mfl.training.entropy_cnn import normalised

    ratios = []
    for sample, leak in records:
        image = torch.from_numpy(normalised(pseudo_colour(leak.signal)))
        maps = torch.nn.functional.conv2d(image, first.weights.view(-1, 3, 5, 5), stride=2).numpy()
        maps = abs(maps - np.median(maps, (1, 2), keepdims=True))
        target = np.zeros(leak.signal.shape, np.uint8)
        for x, y, width, height in (truth.box for truth in sample.truths):
            target[y : y + height, x : x + width] = 1
        target = cv2.resize(target, maps.shape[:0:-1], interpolation=cv2.INTER_NEAREST) > 0
        if target.any():
            ratios.append((maps[:, target].mean(1) / maps[:, ~target].mean(1)).max())
    return np.median(ratios)


def kernels(seeds=3, steps=80):
    from inspectd.pipelines.mfl.training import MflTraining, entropy_cnn

    drawn = itertools.islice(MflScene().examples(7), WINDOWS)
    records = [(Sample(path=Path(), truths=t, group="", split=None), leakage(frame)) for frame, t in drawn]
    training, held = (entropy_cnn.labelled_tiles(part) for part in (records[HELD_BACK:], records[:HELD_BACK]))
    defects = [record for record in records[:HELD_BACK] if {t.label for t in record[0].truths} == {DEFECT}]
    print(f"{'first layer':12}", *(f"{name:>16}" for name in ("spread", "pairs", "contrast", "accuracy")))
    for start in ("random", "autoencoder", "constrained"):
        rows = []
        for seed in range(int(seeds)):
            first, figures = entropy_cnn.first_layer(training.images, start, seed)
            accuracy = np.nan
            if start != "autoencoder":
                settings = MflTraining(steps=int(steps), seed=seed, threads=1, device="cpu")
                with tempfile.TemporaryDirectory() as folder:
                    scores = entropy_cnn.train(training, held, first, settings, Path(folder, "model.onnx"))
                accuracy = np.mean([value for key, value in scores.items() if key.startswith("recall")])
            rows.append([*figures.values(), contrast(first, defects[:60]), accuracy])
        cells = (
            f"{mean:8.3f} ±{off:6.3f}"
            for mean, off in zip(np.mean(rows, 0), np.std(rows, 0, ddof=1), strict=True)
        )
        print(f"{start:12}", *cells, flush=True)


if __name__ == "__main__":
    name, *arguments = sys.argv[1:] or ["speed"]
    {"speed": speed, "memory": memory, "kernels": kernels}[name](*arguments)
