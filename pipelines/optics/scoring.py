"""Scores sites against a labelled set, also by label and by diameter: faint and small ones matter most."""

import bisect
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from inspectd.pipelines.evaluation import Evaluator, Figures, Outcome, lies_on, share

DIAMETERS = ("under_10_px", "10_to_20_px", "over_20_px")


@dataclass(frozen=True, kw_only=True)
class SiteEvaluator(Evaluator):
    def figures(self, outcomes: Sequence[Outcome]) -> Figures:
        found: dict[str, list[bool]] = defaultdict(list)
        for outcome in outcomes:
            for truth in outcome.truths:
                if truth.label not in self.harmless | self.doubtful:
                    hit = any(f.fails and lies_on(f.box, truth.box) for f in outcome.findings)
                    size = DIAMETERS[bisect.bisect((9.5, 20.5), math.sqrt(truth.box[2] * truth.box[3]))]
                    found[truth.label].append(hit)
                    found[f"{truth.label}_{size}"].append(hit)
        recalls = {f"recall_{kind}": share(sum(hits), len(hits)) for kind, hits in sorted(found.items())}
        return super().figures(outcomes) | recalls

    def threshold(self, outcomes: Sequence[Outcome], false_per_frame: float) -> float:
        """The lowest that keeps to this many false sites."""
        scores = sorted(
            finding.score
            for outcome in outcomes
            for finding in outcome.findings
            if not any(lies_on(finding.box, t.box) for t in outcome.truths if t.label not in self.harmless)
        )
        allowed = int(false_per_frame * len(outcomes))
        return round(scores[-1 - allowed] + 1e-4, 4) if len(scores) > allowed else 0


# Below this `faintest`, a frame has hundreds of sites that are noise.
EVALUATOR = SiteEvaluator(
    faintest=0.1, harmless=frozenset({"dust", "scratch", "ghost"}), doubtful=frozenset({"doubtful"})
)
