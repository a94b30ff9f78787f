"""Finds the highest rate that each contender holds with no loss. Their trials take turns.

pvAccess searches the network, so this runs only in a network namespace that has loopback alone.
"""

import math
import socket
import sys
import tempfile
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.peers.contenders import Contenders
from benchmarks.trial import Trial, measure

NAMES = {"inspectd": "inspectd", "gstreamer": "GStreamer", "harvesters": "harvesters", "pvapy": "pvaPy"}
COMMON_FPS = 1000
ROUNDS = 7


def run(contenders: Contenders, name: str, fps: float) -> Trial:
    with getattr(contenders, name)(round(fps)) as line:
        trial = measure(line, round(fps))
    print(f"{name:10} {trial}", file=sys.stderr)
    return trial


def highest_held(contenders: Contenders) -> dict[str, Trial]:
    """The rate doubles until it is not held, and bisection then closes in on the limit."""
    bounds = {name: [0.0, math.inf] for name in NAMES}
    best: dict[str, Trial] = {}
    for _ in range(ROUNDS):
        for name, ends in bounds.items():
            trial = run(contenders, name, min(2 * ends[0] or 2 * COMMON_FPS, sum(ends) / 2))
            if not trial.held and trial.rate > 0.9 * trial.offered:  # A hiccup of the host gets a second try.
                trial = run(contenders, name, trial.offered)
            ends[not trial.held] = trial.offered
            if trial.held:
                best[name] = trial
    return best


def chart(best: dict[str, Trial], common: dict[str, Trial], path: Path) -> None:
    figure = Figure((11, 2.3), layout="constrained")
    panels = {
        "Frames/s held with no loss": [best[name].offered for name in NAMES],
        "CPU µs a frame, at that rate": [best[name].cpu_us for name in NAMES],
        f"p99 latency at {COMMON_FPS:,}/s, ms": [common[name].p99_ms for name in NAMES],
        "Memory, MB": [best[name].memory_mb for name in NAMES],
    }
    for axes, (title, values) in zip(figure.subplots(1, 4, sharey=True), panels.items(), strict=True):
        bars = axes.barh(list(NAMES.values()), values, color=["#1f6feb"] + 3 * ["#9aa4b2"])
        axes.bar_label(bars, [f"{v:,.0f}" if v >= 20 else f"{v:.1f}" for v in values], padding=3)
        axes.set_title(title, loc="left", fontsize=11)
        axes.set(xticks=[], xlim=(0, 1.25 * max(values)), ylim=(3.6, -0.6), frame_on=False)
        axes.tick_params(length=0)
    figure.savefig(path, dpi=100)


def main(picture: Path) -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("this needs a network namespace with loopback alone: run `make bench`")
    with tempfile.TemporaryDirectory() as folder:
        contenders = Contenders(Path(folder))
        best = highest_held(contenders)
        common = {name: run(contenders, name, COMMON_FPS) for name in NAMES}
    if failed := NAMES.keys() - best.keys():
        sys.exit(f"{', '.join(failed)} held no rate at all; is the machine busy?")
    print(f"| | frames/s held | our lead | CPU a frame | median, p99 there | at {COMMON_FPS:,}/s | memory |")
    print("|---" * 7 + "|")
    for name, title in NAMES.items():
        top, usual = best[name], common[name]
        print(
            f"| {title} | {top.offered:,.0f} | {best['inspectd'].offered / top.offered:.1f}× "
            f"| {top.cpu_us:.0f} µs | {top.median_ms:.1f}, {top.p99_ms:.1f} ms "
            f"| {usual.median_ms:.1f}, {usual.p99_ms:.1f} ms | {top.memory_mb:.0f} MB |"
        )
    chart(best, common, picture)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
