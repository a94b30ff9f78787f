"""False alarms of the default rail pipeline on a kilometre of each kind of simulated sound track.

python -m benchmarks.rail_false_alarms

Each frame is one new metre. The rail changes every 25 m, at a joint. The last columns raise the threshold.
"""

from dataclasses import replace

import numpy as np

from inspectd.drivers.simulator.rail.marks import ANY_DIRT
from inspectd.drivers.simulator.rail.steel import Steel
from inspectd.drivers.simulator.rail.surface import choose_marks, marked_head
from inspectd.drivers.simulator.rail.track import HEAD_WIDTH_M, RAIL_LENGTH_M
from inspectd.frame import Frame
from inspectd.pipelines.rail import RailSettings

HEAD_PX = 100
HIGHER = (0.6, 0.7)
ROUGH = {"grain": 0.1, "specks": 0.025, "speck_size": 1.4, "flecks": 0.5, "grime": 0.25}
KINDS = {  # What differs from typical steel, and the stains in a metre.
    "clean": ({}, 0),
    "stained": ({}, 1),
    "rough": (ROUGH, 0),
    "spattered": ({"spatter": 4}, 0),
}


def kilometre(roughness, stains):
    rng = np.random.default_rng(1000)
    for metre in range(1000):
        if is_joint := metre % RAIL_LENGTH_M == 0:
            steel = replace(Steel.typical(rng, HEAD_PX), **roughness)
        wanted = choose_marks(rng, 0, stains, is_joint, dirt=ANY_DIRT)
        head, _ = marked_head(rng, steel, round(HEAD_PX / HEAD_WIDTH_M), wanted, 190, 0)
        yield Frame(pixels=np.pad(head, ((0, 0), (HEAD_PX, HEAD_PX)), constant_values=4), full_scale=255)


def main():
    settings = RailSettings(device="cpu")
    pipeline = settings.load()
    print(f"{'track':12}{'refused':>8}{'default':>8}", *(f"{threshold:7}" for threshold in HIGHER))
    for name, kind in KINDS.items():
        scores, refused = [], 0
        for inspection in map(pipeline.inspect, kilometre(*kind)):
            scores += [finding.score for finding in inspection.findings if finding.fails]
            refused += inspection.verdict(settings.min_coverage) == "not_inspectable"
        fewer = (f"{sum(score >= threshold for score in scores):7}" for threshold in HIGHER)
        print(f"{name:12}{refused:8}{len(scores):8}", *fewer)


if __name__ == "__main__":
    main()
