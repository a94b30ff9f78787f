"""Adds the paper's two signal-to-noise ratios to the usual figures, for each defect and method."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from inspectd.dataset import Sample
from inspectd.frame import Pixels
from inspectd.pipeline import PipelineSettings
from inspectd.pipelines.evaluation import Evaluator, Report
from inspectd.pipelines.thermography import blobs, contrast, measures, published
from inspectd.pipelines.thermography.cooling import Cooling, NotInspectable, find_cooling
from inspectd.pipelines.thermography.labels import DOUBTFUL
from inspectd.pipelines.thermography.normalisation import Departures, departures, mended_frames
from inspectd.pipelines.thermography.planes import pyramid

COMPARED_SHOTS = 10
"""Every method is run on this many of the shots that have defects."""
RATIOS = {"global_snr": measures.global_snr, "local_snr": measures.local_snr}


@dataclass(frozen=True, kw_only=True)
class SnrEvaluator(Evaluator):
    """Each SNR figure maps a method to its value."""

    def report(self, settings: PipelineSettings, samples: Iterable[Sample]) -> Report:
        defective: list[Sample] = []

        def noted(sample: Sample) -> Sample:
            if sample.truths:
                defective.append(sample)
            return sample

        report = super().report(settings, map(noted, samples))
        figures: dict[str, Any] = dict(report.figures)
        rows = [row for sample in defective[:COMPARED_SHOTS] for row in _rows(sample)]
        for ratio in RATIOS:
            pooled = defaultdict(list)
            for method, value in (pair for name, _, row in rows if name == ratio for pair in row.items()):
                pooled[method].append(value or 0)
            figures[f"median_{ratio}"] = {m: round(statistics.median(v), 2) for m, v in pooled.items()}
        figures |= {f"{ratio} {place}": row for ratio, place, row in rows}
        return replace(report, figures=figures)


def enhanced_images(cooling: Cooling, shot: Departures) -> dict[str, Pixels]:
    """Each method's chosen image. The published ones are as the paper has them, with their background.

    The detector's is made with no knowledge of the defects.
    """
    images = {"detector": contrast.enhanced(pyramid(shot)[1], shot.judged, [])}
    frames = mended_frames(cooling, shot)
    for name, method in published.METHODS.items():
        candidates = method(frames, shot.judged)
        images[name] = candidates[blobs.choose(published.unbent(candidates, name), shot.judged)[0]]
        images[f"{name}+blur"] = blobs.smoothed(images[name])
    return images


def _rows(sample: Sample) -> Iterator[tuple[str, str, dict[str, float | None]]]:
    try:
        shot = departures(cooling := find_cooling(sample.frame(shots=True)))
    except NotInspectable:
        return
    images = enhanced_images(cooling, shot)
    boxes = [truth.box for truth in sample.truths]
    sound = measures.sound_material(shot.judged, boxes)
    for name, ratio in RATIOS.items():
        for box in boxes:
            place = f"{sample.path.name} at {box[0]},{box[1]}"
            yield name, place, {method: ratio(image, box, sound) for method, image in images.items()}


EVALUATOR = SnrEvaluator(doubtful=DOUBTFUL)
