"""What `inspectd evaluate` adds to a report: a threshold for a wanted recall, and the pictures."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from inspectd.dataset import DatasetError
from inspectd.pipelines import plots
from inspectd.pipelines.curves import Curve, at_least
from inspectd.pipelines.evaluation import Figures, Report

PROPOSED = ("recall", "precision", "false_findings_per_frame", "harmless_frames_failed")


def figures_of(report: Report) -> Figures:
    area = {} if report.curve is None else {"average_precision": report.curve.average_precision}
    return {**report.figures, **area}


def proposal(recall: float, chosen_by: Report, score: Callable[[float], Report]) -> Figures:
    """The highest threshold that gives `recall` in one report, and what `score` then measures with it."""
    if chosen_by.curve is None:
        raise DatasetError(
            "--recall: the part that is to choose the threshold has no defect, or the evaluator has no curve"
        )
    threshold = chosen_by.curve.threshold_for(recall)
    if threshold is None:
        return {"threshold": None, "highest_recall": round(float(chosen_by.curve.recall.max(initial=0)), 4)}
    figures = score(threshold).figures
    proposed: Figures = {"threshold": threshold, **{key: figures[key] for key in PROPOSED if key in figures}}
    if isinstance(found := figures.get("defects_found"), int) and isinstance(of := figures["defects"], int):
        proposed["recall_at_least"] = at_least(found, of)
    return proposed


def draw(reports: Sequence[Report], proposed: Figures | None, title: str, folder: Path) -> list[Path]:
    """Write the first report's own pictures, those of a second as `against-*`, and the curves of both."""
    pictures: dict[str, tuple[plots.Plot, str]] = {}
    curves: dict[str, Curve] = {}
    points: dict[str, plots.Point] = {}
    for report, prefix in zip(reports, ("", "against-"), strict=False):
        model = str(report.figures.get("model", "model"))
        pictures |= {prefix + name: (plot, f"{model}: {title}") for name, plot in report.plots.items()}
        if report.curve is not None:
            model += " (against)" * (model in curves)
            curves[model] = report.curve
            points |= _point(model, report.figures)
    if proposed:
        points |= _point(f"proposed threshold {proposed['threshold']}", proposed)
    if curves:
        pictures["precision-recall"] = plots.precision_recall(curves, points), title
    folder.mkdir(parents=True, exist_ok=True)
    for name, (plot, heading) in pictures.items():
        plots.save(plot, heading, folder / f"{name}.png")
    return [folder / f"{name}.png" for name in pictures]


def _point(name: str, figures: Mapping[str, object]) -> dict[str, plots.Point]:
    recall, precision = figures.get("recall"), figures.get("precision")
    return {name: (recall, precision)} if isinstance(recall, float) and isinstance(precision, float) else {}
