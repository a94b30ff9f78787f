"""Every figure of docs/optics.md: detection beside a local signal-to-noise filter, and speed on one core.

python -m benchmarks.optics [speed] [simulated] [tiles] [growth] [real] [--data FOLDER]
"""

import argparse
import functools
import time
from collections import Counter
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks import local_snr
from benchmarks.yardsticks import optics_tiles, seconds
from inspectd.dataset import Sample
from inspectd.drivers.simulator.optics import OpticsScene, benchmark
from inspectd.drivers.simulator.optics.sites import plant
from inspectd.events import FrameRef
from inspectd.frame import Frame
from inspectd.pipelines import optics
from inspectd.pipelines.evaluation import Outcome, lies_on
from inspectd.pipelines.inference.classifier import Classifier, confusion
from inspectd.pipelines.inference.runner import Runner
from inspectd.pipelines.optics import OpticsSettings
from inspectd.pipelines.optics.scoring import EVALUATOR
from inspectd.pipelines.optics.training.tiles import labelled_tiles

TEST_SEED, TUNING_SEED = 1000, 1001
FALSE_SITES = 0.1
REAL = {"optics-darkfield-scratches": ("bright", 2), "laser-beam-frames": ("dark", 6)}
"""Each set's polarity, and how often each of its images is planted."""


def scenes(count, seed=TEST_SEED):
    return islice(OpticsScene(family="benchmark").examples(seed), count)


def finder(**keys):
    pipeline = OpticsSettings(device="cpu", **keys).load()
    return lambda frame: pipeline.inspect(frame).findings


def filter_finder(tuning, polarity="both"):
    return lambda frame: local_snr.candidates(frame.pixels, tuning, polarity)


def score(find, labelled):
    return [Outcome(truths=truths, findings=find(frame), rank=0) for frame, truths in labelled]


def at_budget(outcomes, false_sites=FALSE_SITES):
    threshold = EVALUATOR.threshold(outcomes, false_sites)
    return [outcome.above(threshold) for outcome in outcomes]


def show(columns):
    figures = {name: EVALUATOR.figures(outcomes) for name, outcomes in columns.items()}
    first = next(iter(figures.values()))
    print(
        f"{first['frames']} frames, {first['defects']} sites".ljust(36), *(f"{name:>12}" for name in columns)
    )
    for key in [*(key for key in first if key.startswith("recall_")), "false_findings_per_frame"]:
        print(f"{key:36}", *(f"{column[key]:12.3f}" for column in figures.values()))


@functools.cache
def tuned():
    """The filter's setting that finds the most faint sites, on scenes of its own."""
    labelled = list(scenes(60, TUNING_SEED))

    def recall(tuning):
        return EVALUATOR.figures(at_budget(score(filter_finder(tuning), labelled)))["recall_faint_site"]

    print(best := max(local_snr.TUNINGS, key=recall))
    return best


def simulated(_):
    """The detector keeps its shipped threshold. The filter gets the best one for these very scenes."""
    labelled = list(scenes(500))
    show(
        {"detector": score(finder(), labelled), "filter": at_budget(score(filter_finder(tuned()), labelled))}
    )


def tiles(_):
    classifier = Classifier(Runner(Path(optics.__file__).with_name("optics-tile-cnn.onnx"), "cpu"))
    rng, labelled = np.random.default_rng(0), list(scenes(150))
    images, labels = zip(*(pair for scene in labelled for pair in labelled_tiles(*scene, rng)), strict=True)
    counts = confusion(np.array(labels), classifier.scores(np.array(images)[:, None]).argmax(1), 2)
    errors = 1 - counts.diagonal() / counts.sum(1)
    print(
        f"tiles of background and sites {counts.sum(1)}, errors {errors.round(4)}, mean {errors.mean():.4f}"
    )
    show({"tile-cnn": score(finder(method="tile-cnn"), labelled)})


def planted(frame, polarity, rng):
    """Sites in a real frame, where its light is at least a third of the most."""
    image = frame.pixels.astype(np.float32)
    image = image.mean(2) if image.ndim == 3 else image
    calm = cv2.medianBlur(image, 5)
    smooth = cv2.GaussianBlur(calm, (0, 0), 6)
    smooth += cv2.GaussianBlur(calm - smooth, (0, 0), 6)
    lit = smooth > smooth.max() / 3 if polarity == "dark" else smooth > 0
    unclipped = cv2.dilate(calm, np.ones((9, 9))) < frame.full_scale
    truths = plant(rng, image, smooth, lit & unclipped, benchmark.sites(rng, 4, polarity == "dark"))
    pixels = (
        (image + rng.uniform(-0.5, 0.5, image.shape) * (image % 1 > 0.01)).round().clip(0, frame.full_scale)
    )
    return Frame(pixels=pixels.astype(frame.pixels.dtype), full_scale=frame.full_scale), truths


def real(data):
    """Nothing in these frames is labelled, so whatever was not planted counts as false, real specks too."""
    rng = np.random.default_rng(TEST_SEED)
    for name, (polarity, repeats) in REAL.items():
        paths = sorted((data / name / "images").iterdir())
        frames = [Sample(path=path, truths=(), group="", split=None).frame() for path in paths]
        labelled = [planted(frame, polarity, rng) for frame in frames for _ in range(repeats)]
        ours = score(finder(polarity=polarity), labelled)
        budget = max(EVALUATOR.figures(ours)["false_findings_per_frame"], FALSE_SITES)
        tunings = [tuning._replace(inset=0, cut=0.05) for tuning in local_snr.TUNINGS[::2]]
        rivals = (at_budget(score(filter_finder(t, polarity), labelled), budget) for t in tunings)
        print(name, "(the filter gets its best setting for this set, at as many false sites)")
        show(
            {
                "detector": ours,
                "filter": max(rivals, key=lambda outcomes: EVALUATOR.figures(outcomes)["recall"]),
            }
        )
        for keys in ({"polarity": polarity}, {"polarity": "both"}):
            print(
                keys, "sites in the untouched frames:", [len(found) for found in map(finder(**keys), frames)]
            )


def growth(_):
    """Events of optics that are shot again and again, with sites that stay as they are, or grow."""
    pipeline = OpticsSettings(device="cpu").load()
    for rate, optics_, shots in ((0, 4, 150), (0.03, 4, 40)):
        changes = Counter()
        for seed in range(TEST_SEED, TEST_SEED + optics_):
            history, scene = pipeline.tracker(None), OpticsScene(shots_per_site=1, growth=rate, jitter_px=5)
            for shot, (frame, truths) in enumerate(islice(scene.frames(seed), shots)):
                for seen in history.see(FrameRef(acquisition=0, id=shot), frame, pipeline.inspect(frame)):
                    site = next((n for n, t in enumerate(truths) if lies_on(seen.finding.box, t.box)), None)
                    kind = "no site" if site is None else "growing" if rate and site % 3 == 0 else "stable"
                    changes[kind, seen.finding.measures["change"]] += 1
        print(f"{optics_} optics of 16 sites, {shots} shots, growth {rate}:", dict(changes))


def speed(_):
    pipeline, frames = OpticsSettings(device="cpu").load(), [frame for frame, _ in scenes(20)]

    def ours():
        return np.mean([seconds(functools.partial(pipeline.inspect, frame)) for frame in frames])

    paper, detector = np.min([(optics_tiles(), ours()) for _ in range(5)], 0) * 1000
    print(f"600×600: tiles {paper:.1f} ms, pipeline {detector:.2f} ms, {paper / detector:.1f}× faster")
    large = Frame(pixels=np.tile(frames[0].pixels[100:500, 100:500], (11, 11))[:4096, :4096], full_scale=4095)
    start = time.process_time()
    count = len(pipeline.inspect(large).findings)
    print(f"4096×4096 with {count} sites: {1000 * (time.process_time() - start):.0f} ms")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, simulated, tiles, growth, real)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts)[:-1], help=", ".join(parts))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.data)
