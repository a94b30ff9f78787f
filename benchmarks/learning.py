"""The whole loop on real rail: inspect, review through the console, export, fine-tune, reload and compare.

    python -m benchmarks.learning DATA/rsdds-type2 [--plots DIR] [--set KEY=VALUE]...

The set's own labels stand in for the operator. Only its train split is shown to the daemon.
"""

import argparse
import json
import shutil
import signal
import subprocess
import tempfile
import urllib.request
from pathlib import Path

from inspectd import dataset
from inspectd.pipelines.evaluation import lies_on
from tests.daemon.running import INSPECTD, LOOPBACK, Daemon, free_ports, until

SHOWN = ("model", "defective_frames_caught", "defects_found", "recall", "false_findings", "precision")


def inspectd(*arguments):
    return subprocess.run([INSPECTD, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def call(url, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    with LOOPBACK.open(request, timeout=60) as response:
        return json.load(response)


def review(findings, truths):
    """An operator confirms a finding on a defect, marks the defects that have none, and rejects the rest."""
    failing = [finding["box"] for finding in findings if finding["fails"]]
    right = [box for box in failing if any(lies_on(box, truth.box) for truth in truths)]
    missed = [truth for truth in truths if not any(lies_on(box, truth.box) for box in right)]
    calls = [
        *({"box": box, "decision": "confirmed"} for box in right),
        *({"box": truth.box, "decision": "missed", "label": truth.label} for truth in missed),
    ]
    # The rest includes what the model calls dirt, much of which lies on a defect.
    return {"calls": calls, "others": "rejected", "complete": True}


def loop(source, folder, assignments=(), plots=None):
    """What `evaluate` gives for the new model against the shipped one, and the models that the line named."""
    learnt = {sample.path.name: sample for sample in dataset.read(source) if sample.split != "test"}
    (incoming := folder / "incoming").mkdir()
    for sample in learnt.values():
        shutil.copy(sample.path, incoming)
    line = {"driver": {"type": "files", "path": incoming, "watch": True}, "pipeline": {"type": "rail"}}
    line["keep_every"] = 1
    console, new = f"127.0.0.1:{free_ports(1)[0]}", folder / "tuned.onnx"
    with Daemon(folder, {"line": line}, console={"bind": console}) as daemon:
        daemon.await_events("result", len(learnt), seconds=120)
        for frame in call(f"http://{console}/api/frames?review=unreviewed&limit=500")["frames"]:
            truths = learnt[Path(frame["frame"]["source"]).name].truths
            call(f"http://{console}/api/frames/{frame['name']}/review", review(frame["findings"], truths))

        # The strips are unrelated pictures, and the set has a test split of its own.
        inspectd(
            "export", folder / "reviewed", "--config", daemon.config, "--reach", "0", "--test-share", "0"
        )
        assert len(dataset.read(folder / "reviewed")) == len(learnt)
        keys = [f"--set={assignment}" for assignment in assignments]
        inspectd("train", "rail", folder / "reviewed", "--from", daemon.config, "--out", new, *keys)
        compare = ["--model", new, "--against", daemon.config, *(["--plots", plots] if plots else [])]
        figures = json.loads(inspectd("evaluate", "rail", source, *compare, "--json"))

        daemon.configure({"line": line | {"pipeline": {"type": "rail", "model": new}}})
        daemon.signal(signal.SIGHUP)
        until(lambda: daemon.station("line").model == figures["model"], 120)
        again = next(iter(learnt.values())).path
        shutil.copy(again, incoming / f"again{again.suffix}")
        results = daemon.await_events("result", len(learnt) + 1, seconds=120)
        assert daemon.stop() == 0
    return figures, list(dict.fromkeys(result["model"] for result in results))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--plots", type=Path)
    parser.add_argument("--set", action="append", default=[])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        new, named = loop(arguments.dataset, Path(folder), arguments.set, arguments.plots)
    print(f"The line ran {', then '.join(named)}.")
    print(f"Test split: {new['frames']} frames, with {new['defects']} defects.")
    for name in (*SHOWN, "average_precision"):
        print(f"  {name:24}  {new['against'][name]!s:20}  {new[name]}")


if __name__ == "__main__":
    main()
