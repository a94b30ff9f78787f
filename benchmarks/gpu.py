"""Every shipped model and pipeline on CUDA: the CPU's findings, no node on the CPU, and the time it takes.

python -m benchmarks.gpu [--device cpu] [--frames N] [PIPELINE...]

With `--device cpu`, the CPU stands in for CUDA. That tries the checks, and measures no GPU.
"""

import argparse
import itertools
import json
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import msgspec
import numpy as np
import onnxruntime

import inspectd.pipelines
from inspectd import plugins
from inspectd.errors import InspectdError
from inspectd.pipelines.inference.runner import CPU, CUDA, CUDA_OPTIONS, Runner

SCORE, BOX_PX, COVERAGE = 0.005, 1, 0.001
"""How far a finding's score, each side of its box, and a frame's coverage may differ from the CPU's."""
OUTPUT = 1e-3
"""How far a model's outputs may differ, as a share of the largest."""
ROUNDS = 3
PROVIDERS = {"cpu": CPU, "cuda": (CUDA, CUDA_OPTIONS)}


def cases(names):
    """The settings of each method of each pipeline that has a device, and a scene to look at."""
    for name in names:
        kind = plugins.find("pipelines", name)
        fields = {field.name: field.type for field in msgspec.inspect.type_info(kind).fields}
        if "device" in fields and name not in plugins.names("scenes"):
            print(f"{name:28}has no scene to look at")
        elif "device" in fields:
            for method in getattr(fields.get("method"), "values", [None]):
                yield {"type": name, **({"method": method} if method else {})}


def load(table, device):
    return plugins.pipeline_settings({**table, "device": device}).load()


def frames_of(name, count):
    return [frame for frame, _ in itertools.islice(plugins.find("scenes", name)().examples(0), count)]


@contextmanager
def recording():
    """The calls to every session that is made meanwhile, each as its model's file and its input."""
    calls = []

    class Recorded(onnxruntime.InferenceSession):
        def __init__(self, content, *arguments, **keywords):
            super().__init__(content, *arguments, **keywords)
            self.content = content

        def run(self, outputs, feed):
            calls.append((self.content, {name: np.array(value) for name, value in feed.items()}))
            return super().run(outputs, feed)

    with mock.patch.object(onnxruntime, "InferenceSession", Recorded):
        yield calls


def differences(expected, found):
    """Between two inspections of one frame. A finding on only one side counts, however near its threshold."""
    if abs(expected.coverage - found.coverage) > COVERAGE or expected.reason != found.reason:
        yield f"coverage {found.coverage} ({found.reason}) for {expected.coverage} ({expected.reason})"
    others = list(found.findings)
    for finding in expected.findings:
        if match := next((other for other in others if _alike(finding, other)), None):
            others.remove(match)
        else:
            yield f"no {finding.label} {finding.score} at {finding.box}"
    yield from (f"an extra {other.label} {other.score} at {other.box}" for other in others)


def _alike(first, second):
    sides = [(x, y, x + width, y + height) for x, y, width, height in (first.box, second.box)]
    near = np.abs(np.subtract(*sides)).max() <= BOX_PX and abs(first.score - second.score) <= SCORE
    return near and (first.label, first.fails) == (second.label, second.fails)


def session(content, device, options=None):
    options = options or onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        content, options, providers=[PROVIDERS[device]], enable_fallback=False
    )


def placement(content, feed, device):
    """For each provider, how many nodes of each kind it ran, by ONNX Runtime's own profile."""
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        (profiled := session(content, device, options)).run(None, feed)
        records = json.loads(Path(profiled.end_profiling()).read_text())
    ran = {}
    for node in (record["args"] for record in records if "provider" in record.get("args", ())):
        ran.setdefault(node["provider"], Counter())[node["op_name"]] += 1
    return ran


def model_faults(content, feed, device, provider):
    if provider not in (ran := placement(content, feed, device)):
        yield f"no node ran on {provider}"
    yield from (f"nodes ran on {other}: {dict(ran[other])}" for other in ran if other != provider)
    for expected, found in zip(
        *(session(content, on).run(None, feed) for on in ("cpu", device)), strict=True
    ):
        if not (error := np.abs(found - expected).max() / np.abs(expected).max(initial=1e-9)) <= OUTPUT:
            yield f"an output differs by {error:.2g} of its largest value"


def compare(table, frames, device):
    """The differences, an input for each model, the number of findings, and seconds beside plain sessions."""
    with recording() as calls:
        reference = load(table, "cpu")
        calls.clear()
        expected = [reference.inspect(frame) for frame in frames]
    if not calls:
        return None
    pipeline = load(table, device)
    faults = [
        f"frame {n}: {difference}"
        for n, frame in enumerate(frames)
        for difference in differences(expected[n], pipeline.inspect(frame))
    ]
    plain = {content: session(content, device) for content in dict(calls)}
    works = (
        lambda: [pipeline.inspect(frame) for frame in frames],
        lambda: [plain[content].run(None, feed) for content, feed in calls],
    )
    rounds = [[_seconds(work) / len(frames) for work in works] for _ in range(ROUNDS)]
    return faults, dict(calls), sum(len(each.findings) for each in expected), np.min(rounds, 0)


def _seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def shipped(names, device):
    """Each model's file, with noise for an input. The first load fails where the device does not work."""
    for path in sorted(Path(inspectd.pipelines.__file__).parent.rglob("*.onnx")):
        if names and not set(names) & set(path.parts):
            continue
        runner = Runner(path, device)
        shape = 1, runner.info.channels, runner.info.heights[0], runner.info.widths[0]
        noise = np.random.default_rng(0).integers(0, 256, shape).astype(runner.info.dtype)
        yield path.name, path.read_bytes(), {runner.inputs[0].name: noise}


def run(names, count, device):
    provider = CUDA if device == "cuda" else CPU
    models = {content: (name, feed) for name, content, feed in shipped(names, device)}
    faults = []
    print(f"{provider} beside {CPU}: scores within {SCORE}, boxes within {BOX_PX} px, {count} frames each")
    print(f"{'pipeline':28}{'findings':>9}{'differ':>8}{'pipeline ms':>13}{'session.run ms':>16}{'ratio':>7}")
    for name, tables in itertools.groupby(cases(names or plugins.names("pipelines")), lambda t: t["type"]):
        frames = frames_of(name, count)
        for table in tables:
            title = " ".join(table.values())
            if (compared := compare(table, frames, device)) is None:
                print(f"{title:28}ran no model")
                continue
            differ, feeds, findings, (ours, plain) = compared
            times = f"{1000 * ours:13.2f}{1000 * plain:16.2f}{ours / plain:7.2f}"
            print(f"{title:28}{findings:9}{len(differ):8}{times}")
            faults += (f"{title}, {difference}" for difference in differ)
            for content, feed in feeds.items():
                models[content] = models.get(content, (f"a network of {title}",))[0], feed
    for content, (name, feed) in models.items():
        found = [f"{name}: {fault}" for fault in model_faults(content, feed, device, provider)]
        print(f"{name:44}{'FAILS' if found else f'all nodes on {provider}, outputs within {OUTPUT:g}'}")
        faults += found
    return faults


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("pipelines", nargs="*", metavar="PIPELINE")
    parser.add_argument("--device", choices=PROVIDERS, default="cuda")
    parser.add_argument("--frames", type=int, default=20)
    options = parser.parse_args(arguments)
    try:
        faults = run(options.pipelines, options.frames, options.device)
    except InspectdError as error:
        sys.exit(f"error: nothing was measured: {error}")
    if faults:
        sys.exit("\n".join(f"error: {fault}" for fault in faults))


if __name__ == "__main__":
    main()
