"""Fits the network that labels the golden board's faults, on faults planted in a train split.

    python -m benchmarks.diagnosis DATA

DATA holds `pcb-wacv`. Simulated boards add what photos lack: bared pads and true shadows.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from benchmarks.golden import NAMER, SETTINGS, photos
from benchmarks.planting import FAULTS, MORE_FAULTS, Planter, photographed
from inspectd.drivers.simulator.components.board import draw
from inspectd.drivers.simulator.components.camera import Camera
from inspectd.drivers.simulator.components.design import lay_out, misassembled
from inspectd.pipelines.components import boxes
from inspectd.pipelines.components.golden.board import Board
from inspectd.pipelines.components.golden.coverage import blind_cells
from inspectd.pipelines.components.golden.diagnosis import LABELS, WEIGHTS
from inspectd.pipelines.components.golden.faults import Search
from inspectd.pipelines.components.golden.photo import Photo
from inspectd.pipelines.components.golden.planes import corners, moved
from inspectd.pipelines.components.golden.teaching import taught
from inspectd.pipelines.components.inspection import listed_parts

KINDS = FAULTS | MORE_FAULTS
HIDDEN, DESIGNS, ROUNDS, APART_MM = 24, 40, 6, 4


def cases(board, frame, truths):
    """The signs and the true label of the strongest fault at each of `truths`, a label and its corners."""
    pose = board.aligner.find(photo := Photo(frame))
    if not (pose and (found := board.compare(photo, pose))):
        return
    faults = Search(board, found, photo, blind_cells(board.layout, found)).faults()
    reported = boxes.corners(fault.box for fault in faults)
    for label, points in truths:
        place = boxes.corners([cv2.boundingRect(moved(points, np.linalg.inv(pose.homography)))])
        hits = boxes.shared(place, reported)[0] > 0.3 * np.minimum(boxes.areas(place), boxes.areas(reported))
        if hits.any():
            yield faults[hits.argmax()].signs, LABELS.index(label)


def boards(photo, listed):
    """With the detector's parts, and as if it had missed them all."""
    return [Board(taught({"photo": photo}, parts), SETTINGS.tolerances, NAMER) for parts in (listed, [])]


def planted(photo, parts, listed, rounds, rng):
    pair, planter = boards(photo, listed), Planter(photo, parts, rng)
    for number in range(rounds):
        image, faults = planter.faulty(rng.permutation([*KINDS, "added"]).tolist())
        frame, homography = photographed(image, rng, rng.choice([rng.uniform(-5, 5), rng.uniform(0, 360)]))
        truths = [(KINDS[kind], moved(corners(box), homography)) for kind, box in faults]
        yield from cases(pair[number % 3 == 2], frame, truths)


def simulated(finder, rng):
    """One design, with each of the faults on each of a few boards."""
    design, scale = lay_out(rng, 50, 36), rng.uniform(11, 24)
    camera = Camera(width=int(58 * scale), height=int(44 * scale), belt=(70, 72, 76), blur_px=0.6, noise=2)

    def shot(parts):
        board = draw(design, parts, scale)
        pose = camera.pose(board, rng.uniform(-5, 5), rng.uniform(-10, 10, 2))
        return camera.photograph(board, pose, rng).pixels, pose

    pair = boards(good := shot(design.fitted)[0], listed_parts(finder, good))
    for _ in range(2):
        kept, changed, truths = design.fitted, [], []
        for label in [*LABELS, *LABELS[:1], *LABELS[2:]]:
            parts, site = misassembled(replace(design, fitted=kept), label, rng)
            if all(np.hypot(site.x - other.x, site.y - other.y) > APART_MM for _, other in truths):
                kept, changed = [p for p in parts if p in kept], changed + [p for p in parts if p not in kept]
                truths.append((label, site))
        frame, pose = shot(kept + changed)
        places = [(label, corners(box)) for label, site in truths if (box := camera.box(site, scale, pose))]
        for board in pair:
            yield from cases(board, frame, places)


def fitted(examples):
    """The weights, for signs as they are measured. Noise on the signs keeps it from leaning on any one."""
    signs, labels = (torch.tensor(np.array(column)) for column in zip(*examples, strict=True))
    mean, spread = signs.mean(0), signs.std(0).clamp(min=0.1)
    torch.manual_seed(0)
    first, last = torch.nn.Linear(len(mean), HIDDEN).double(), torch.nn.Linear(HIDDEN, len(LABELS)).double()
    network = torch.nn.Sequential(first, torch.nn.Tanh(), last)
    optimiser = torch.optim.Adam(network.parameters(), 0.02, weight_decay=1e-3)
    for _ in range(400):
        optimiser.zero_grad()
        noisy = (signs - mean) / spread + 0.2 * torch.randn(signs.shape)
        torch.nn.functional.cross_entropy(network(noisy), labels).backward()
        optimiser.step()
    layers = first.weight / spread, first.bias - first.weight @ (mean / spread), last.weight, last.bias
    return [layer.detach().numpy().round(3).tolist() for layer in layers]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    options = parser.parse_args()
    finder, rng = SETTINGS.part_finder(), np.random.default_rng(1)
    examples = [case for _ in range(DESIGNS) for case in simulated(finder, rng)]
    for photo, parts, _ in photos(options.data / "pcb-wacv", "train"):
        examples += planted(photo, parts, listed_parts(finder, photo), ROUNDS, rng)
    WEIGHTS.write_text(json.dumps(fitted(examples)) + "\n")
    print(f"Wrote {WEIGHTS}, from {len(examples)} faults.")


if __name__ == "__main__":
    main()
