"""A simulated run from a video file, at changing speed, with a stop and a reversal, through `inspectd run`.

    python -m benchmarks.rail_run [KILOMETRES]

The camera is mounted upside down, which the configuration does not say, and the odometer logs at 5 Hz.
"""

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import av
import numpy as np

from inspectd.drivers.simulator.rail.track import Track
from tests.daemon.running import INSPECTD, Daemon

FPS, WIDTH, HEIGHT, HEAD = 25, 400, 960, 72
START_M = 12_000
SAME_DEFECT_M = 0.15


def chainages(metres: float) -> np.ndarray:
    """Up to 19 m/s, at which frames still overlap by a fifth. Each 40 s the car stops and backs up."""
    seconds = np.arange(int(metres / 4 * FPS)) / FPS
    speed = np.interp(
        seconds % 40, (0, 8, 16, 24, 33, 35, 36, 37, 38, 40), (0, 19, 11, 18, 0, 0, -2, -2, 0, 0)
    )
    travelled = np.cumsum(speed) / FPS
    return START_M + travelled[: np.argmax(travelled > metres)]


def record(folder: Path, track: Track, places: np.ndarray) -> list[tuple[float, float]]:
    """Writes the video and the odometer's log. Returns each defect's chainage and half its length."""
    defects = set()
    with av.open(folder / "run.mp4", "w") as video:
        stream = video.add_stream("libx264", FPS, {"preset": "ultrafast", "crf": "20"})
        stream.width, stream.height = WIDTH, HEIGHT
        for place in places:
            pixels = track.view(place, HEIGHT)[0].pixels[::-1]
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "gray")))
            for mark in track.metre(int(place)).marks:
                _, top, _, rows = np.array(mark.box) / track.rows_per_m
                defects |= {(int(place) + top + rows / 2, rows / 2)} if mark.label == "defect" else set()
        video.mux(stream.encode())
    rows = [f"{n / FPS:.2f},{places[n]:.3f}\n" for n in sorted({*range(0, len(places), 5), len(places) - 1})]
    (folder / "odometer.csv").write_text("time_s,chainage_m\n" + "".join(rows))
    return sorted(defects)


def main(kilometres: float) -> None:
    places = chainages(1000 * kilometres)
    with tempfile.TemporaryDirectory() as scratch:
        truths = record(Path(scratch), Track(7, WIDTH, HEAD, 105, defects_per_m=0.05), places)
        driver = {"type": "track-car", "path": "run.mp4", "odometer": "odometer.csv"}
        daemon = Daemon(scratch, {"left": {"driver": driver, "pipeline": {"type": "rail"}}})
        subprocess.run([INSPECTD, "run", daemon.config], check=True)
        results, stretches = daemon.events("result"), daemon.events("uninspected")
        reported = [event["finding"]["measures"]["chainage_m"] for event in daemon.events("defect")]

    centres = np.array([centre for centre, _ in truths])
    nearest = [int(np.abs(centres - place).argmin()) for place in reported]
    errors = np.abs(centres[nearest] - reported)
    true = errors < SAME_DEFECT_M
    events = Counter(np.array(nearest)[true].tolist())
    sightings = sum(finding["fails"] for result in results for finding in result["findings"])
    print(f"{kilometres:g} km in {len(results):,} frames: {dict(Counter(r['verdict'] for r in results))}")
    print(f"{len(truths)} defects, {len(events)} seen; {sightings} sightings gave {len(reported)} events")
    print(f"defects with more than one event: {sum(count > 1 for count in events.values())}")
    median_cm, most_cm = 100 * np.percentile(errors[true], (50, 100))
    print(f"error of place: median {median_cm:.1f} cm, most {most_cm:.1f} cm")
    strays = int(((errors >= SAME_DEFECT_M) & (errors < 1)).sum())
    print(f"events within a metre of a defect, and not on it: {strays}")
    print(f"false events: {(~true).sum()}, or {(~true).sum() / kilometres:.1f} a kilometre")
    print(f"uninspected: {[(s['reason'], s['from_m'], s['to_m']) for s in stretches]}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 5)
