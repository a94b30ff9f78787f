"""The golden board on real photos: planted faults found, good boards failed, and the time of a 5 MP board.

    python -m benchmarks.golden DATA [--split test] [--rounds 4] [--only planted|repeated|speed]

DATA holds `pcb-wacv` and `pcb-modules`. With --labels, four fifths of the labelled boxes stand in for the
detector, and with --unlisted the reference lists no part at all.
"""

import argparse
import time
import timeit
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.planting import FAULTS, MORE_FAULTS, NOT_PARTS, Planter, photographed
from inspectd import dataset
from inspectd.events import Finding
from inspectd.frame import Frame
from inspectd.pipelines.components import ComponentsSettings, boxes
from inspectd.pipelines.components.golden.board import Board
from inspectd.pipelines.components.golden.judgement import judge
from inspectd.pipelines.components.golden.planes import corners, moved
from inspectd.pipelines.components.golden.teaching import checked, taught
from inspectd.pipelines.components.inspection import Components, listed_parts

SETTINGS = ComponentsSettings()
NAMER = SETTINGS.namer()
FRAME = (2592, 1944)
FILLED = 0.92


def photos(folder, split):
    """Each photo, shrunk to fit a 5 MP frame if it is larger, with its parts and its board's name."""
    for sample in dataset.read(folder):
        if sample.split == split:
            photo = sample.frame().pixels
            scale = min(1, *(FILLED * np.divide(FRAME, photo.shape[1::-1])))
            parts = [dataset.Truth(t.label, tuple(int(v * scale) for v in t.box)) for t in sample.truths]
            yield (
                cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA),
                parts,
                sample.group,
            )


class Score:
    def __init__(self):
        self.good, self.faulty, self.kinds, self.stray = Counter(), Counter(), defaultdict(Counter), 0

    def add(self, inspection, planted=(), homography=None):
        verdict = inspection.verdict(SETTINGS.min_coverage)
        (self.faulty if planted else self.good)[
            inspection.reason if verdict == "not_inspectable" else verdict
        ] += 1
        if not planted:
            return
        found = [finding for finding in inspection.findings if finding.fails]
        homography = np.eye(3) if homography is None else homography
        places = boxes.corners(cv2.boundingRect(moved(corners(box), homography)) for _, box in planted)
        reported = boxes.corners(finding.box for finding in found)
        hits = boxes.shared(places, reported) > 0.3 * np.minimum(
            boxes.areas(places)[:, None], boxes.areas(reported)
        )
        self.stray += np.count_nonzero(~hits.any(0))
        for (kind, _), row in zip(planted, hits, strict=True):
            labels = {found[n].label for n in np.flatnonzero(row)}
            self.kinds[kind].update(
                planted=1, found=int(row.any()), named=int((FAULTS | MORE_FAULTS)[kind] in labels)
            )

    def show(self, title):
        print(f"{title}\n  good boards: {dict(self.good)}\n  faulty boards: {dict(self.faulty)}")
        # A part of the same kind and size is often the very same part, and then no fault at all.
        others = sum((n for kind, n in self.kinds.items() if kind != "look-alike"), Counter())
        for kind, n in [*sorted(self.kinds.items()), ("all but look-alike", others)]:
            found, named = (f"{n[key] / max(n['planted'], 1):6.1%}" for key in ("found", "named"))
            print(f"  {kind:18} {n['found']:4} of {n['planted']:4} found ({found}), {named} rightly named")
        print(f"  {self.stray} findings on faulty boards lay elsewhere", flush=True)


def planted(shots, lister, rounds, rng, varied=False):
    """One photo teaches. Each frame is that photo in fresh pose and light, good or with four faults."""
    score = Score()
    for photo, parts, _ in shots:
        board = Board(taught({"photo": photo}, lister(photo, parts)), SETTINGS.tolerances, NAMER)
        original = Planter(photo, parts, rng)
        for _ in range(rounds):
            planter = original.another() if varied else original
            score.add(judge(board, photographed(planter.photo, rng)[0]))
            image, faults = planter.faulty(rng.permutation(list(FAULTS))[:4].tolist())
            frame, homography = photographed(image, rng)
            score.add(judge(board, frame), faults, homography)
    return score


def repeated(shots, lister, rounds, rng, count):
    """`count` photos teach. Each other real photo is judged as it is, and again with one part changed."""
    score = Score()
    for group in sorted({group for *_, group in shots}):
        own = [shot for shot in shots if shot[2] == group]
        firsts = rng.permutation(len(own))[:rounds]
        for first in firsts:
            order = [first, *rng.permutation([n for n in range(len(own)) if n != first])]
            reference = taught({str(n): own[n][0] for n in order[:count]}, lister(*own[first][:2]))
            board = Board(checked(reference, SETTINGS.tolerances, NAMER)[0], SETTINGS.tolerances, NAMER)
            for photo, parts, _ in (own[n] for n in order[count:]):
                score.add(judge(board, photo))
                image, faults = Planter(photo, parts, rng).faulty([str(rng.choice(list(FAULTS)[:6]))])
                if faults:
                    score.add(judge(board, image), faults)
    return score


def speed(shots, rng):
    """The boards that fill a 5 MP frame, from Bayer pixels to the verdict."""
    from benchmarks import yardsticks  # pins the process to one core

    finder, rows = SETTINGS.part_finder(), []
    for photo, parts, _ in [shot for shot in shots if shot[0].size > 9e6][:5]:
        board = Board(taught({"photo": photo}, listed_parts(finder, photo)), SETTINGS.tolerances, NAMER)
        row = []
        for image in (photo, Planter(photo, parts, rng).faulty(["inpainted"])[0]):
            rgb = photographed(image, rng, degrees=1, size=FRAME)[0]
            bayer = rgb[..., 1].copy()
            bayer[::2, ::2], bayer[1::2, 1::2] = rgb[::2, ::2, 0], rgb[1::2, 1::2, 2]
            row.append(cpu_seconds(partial(from_bayer, Components(finder, board), bayer)))
        row.append(cpu_seconds(partial(from_bayer, Components(finder, board, detects=True), bayer), 1))
        rows.append(row)
    yardsticks.seconds = cpu_seconds
    yardstick = yardsticks.component_features(rgb)
    print(f"the paper's whole-frame features: {1e3 * yardstick:.0f} ms of CPU")
    names = "good board", "faulty board", "with detect_parts"
    for name, column in zip(names, np.transpose(rows), strict=True):
        middle, slowest = np.median(column), column.max() / yardstick
        print(f"  {name:26} {1e3 * middle:4.0f} ms, {middle / yardstick:.2f} of it (slowest {slowest:.2f})")


def from_bayer(pipeline, bayer):
    pipeline.inspect(Frame(pixels=cv2.cvtColor(bayer, cv2.COLOR_BayerRGGB2RGB), full_scale=255))


def cpu_seconds(work, repeats=3):
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=repeats))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["planted", "repeated", "speed"])
    parser.add_argument("--labels", action="store_true")
    parser.add_argument("--unlisted", action="store_true")
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    finder = None if options.labels or options.unlisted else SETTINGS.part_finder()

    def lister(rgb, truths):
        if finder:
            return listed_parts(finder, rgb)
        kept = [t for t in truths if options.labels and t.label not in NOT_PARTS and rng.random() < 0.8]
        return [Finding(label=t.label, score=1, box=t.box, fails=False) for t in kept]

    modules = list(photos(options.data / "pcb-modules", options.split))
    wacv = [] if options.only == "repeated" else list(photos(options.data / "pcb-wacv", options.split))
    if options.only in (None, "planted"):
        planted(wacv, lister, options.rounds, rng).show("pcb-wacv, one photo in fresh pose and light")
        planted(wacv, lister, options.rounds, rng, varied=True).show(
            "the same, with every part placed afresh"
        )
        planted(modules, lister, options.rounds, rng).show("pcb-modules, one photo in fresh pose and light")
    if options.only in (None, "repeated"):
        for count in (1, 3, 5):
            repeated(modules, lister, options.rounds, rng, count).show(
                f"pcb-modules, real repeats, {count} taught"
            )
    if options.only in (None, "speed"):
        speed(wacv, rng)


if __name__ == "__main__":
    main()
