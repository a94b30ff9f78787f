"""Scores metal loss as any pipeline's defects are scored, and adds the accuracy by frame and the welds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from inspectd.dataset import Truth
from inspectd.pipelines.curves import Curve
from inspectd.pipelines.evaluation import Evaluator, Figures, Outcome, lies_on, share
from inspectd.pipelines.mfl.labels import (
    DEFECT,
    FITTING,
    FITTING_NAMES,
    PLAIN_NAMES,
    WELD_WINDOW,
    WELDS,
    meaning,
)


@dataclass(frozen=True, kw_only=True)
class MflEvaluator(Evaluator):
    def figures(self, outcomes: Sequence[Outcome]) -> Figures:
        figures = super().figures([_whole(outcome) for outcome in outcomes])
        defective, caught, harmless, alarms = (
            int(figures[f"{kind}_frames{part}"] or 0)
            for kind in ("defective", "harmless")
            for part in ("", "_failed")
        )
        figures["accuracy"] = share(caught + harmless - alarms, defective + harmless)
        for label in WELDS:
            true = found = false = 0
            for outcome in outcomes:
                boxes = [truth.box for truth in outcome.truths if meaning(truth.label) == label]
                excused = boxes + [truth.box for truth in outcome.truths if meaning(truth.label) == FITTING]
                seen = [finding.box for finding in outcome.findings if finding.label == label]
                true += len(boxes)
                found += sum(any(lies_on(finding, box) for finding in seen) for box in boxes)
                false += sum(not any(lies_on(finding, box) for box in excused) for finding in seen)
            figures |= {f"{label}s": true, f"{label}s_found": found, f"{label}s_unlabelled": false}
        return figures

    def curve(self, outcomes: Sequence[Outcome]) -> Curve | None:
        return super().curve([_whole(outcome) for outcome in outcomes])


def _whole(outcome: Outcome) -> Outcome:
    """A defect across 12 o'clock has two boxes, of the same length. Only one counts: one that was found."""

    def is_found(truth: Truth) -> bool:
        return any(finding.fails and lies_on(finding.box, truth.box) for finding in outcome.findings)

    truths = list(outcome.truths)
    for upper in [truth for truth in truths if truth.box[1] == 0 and meaning(truth.label) == DEFECT]:
        for lower in truths:
            if lower.box[1] and (lower.label, lower.box[::2]) == (upper.label, upper.box[::2]):
                truths.remove(lower if is_found(upper) else upper)
                break
    return replace(outcome, truths=truths)


EVALUATOR = MflEvaluator(harmless=PLAIN_NAMES | set(WELDS), doubtful=FITTING_NAMES | {WELD_WINDOW})
