"""The frames and the model, and how each contender is started on them at a given rate."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import numpy as np
import onnx

from benchmarks.trial import Line, from_camera
from tests.daemon.running import free_ports
from tests.genicam import replay

HERE = Path(__file__).parent
PEERS = HERE.parents[1] / "build/peers/bin"
SIDE, FRAMES = 1024, 8
# It averages every 32nd pixel each way, so that the plumbing is all there is to measure.
MODEL = """
<ir_version: 8, opset_import: ["": 17]>
trivial (uint8[1, 1, 1024, 1024] pixels) => (float[1, 2] scores)
<int64[2] from = {0, 0}, int64[2] to = {1024, 1024}, int64[2] axes = {2, 3}, int64[2] steps = {32, 32},
 float[1, 2] weights = {0.05, -0.05}> {
    sample = Slice(pixels, from, to, axes, steps)
    levels = Cast<to = 1>(sample)
    mean = ReduceMean<axes = [2, 3], keepdims = 0>(levels)
    logits = MatMul(mean, weights)
    scores = Softmax(logits)
}
"""


class Contenders:
    def __init__(self, folder: Path) -> None:
        frames = np.random.default_rng(0).integers(0, 256, (FRAMES, SIDE, SIDE), np.uint8)
        self._folder, self._model = folder, folder / "trivial.onnx"
        self._camera = replay.environment(folder, frames)
        onnx.save(onnx.parser.parse_model(MODEL), self._model)
        np.save(folder / "frames.npy", frames)
        for number, frame in enumerate(frames):
            frame.tofile(folder / f"{number}.raw")
        self._address = f"tcp://127.0.0.1:{free_ports(1)[0]}"

    def inspectd(self, fps: int) -> AbstractContextManager[Line]:
        pipeline = {"type": "onnx", "model": self._model, "task": "classifier", "labels": ["good", "bad"]}
        return from_camera(pipeline | {"harmless": ["good"], "device": "cpu"}, self._camera, fps)

    def harvesters(self, fps: int) -> AbstractContextManager[Line]:
        loop = [sys.executable, HERE / "harvesters_loop.py", self._model, self._address, replay.producer()]
        return self._started([loop], self._camera | {"REPLAY_FPS": str(fps)})

    def gstreamer(self, fps: int) -> AbstractContextManager[Line]:
        loop = [PEERS / "python", HERE / "gstreamer_loop.py", self._model, self._address]
        return self._started([[*loop, self._folder / "%d.raw", SIDE, fps]], {})

    def pvapy(self, fps: int) -> AbstractContextManager[Line]:
        server = [PEERS / "pvapy-ad-sim-server", "-if", self._folder / "frames.npy", "-fps", fps]
        server += ["-cn", "camera", "-std", 2, "-rp", 0, "-dc"]
        consumer = [PEERS / "pvapy-hpc-consumer", "-ic", "camera", "-sqs", 256, "-dc", "-pc", "Processor"]
        consumer += ["-pf", HERE / "pvapy_processor.py"]
        consumer += ["-pa", json.dumps({"model": str(self._model), "address": self._address})]
        loopback = dict.fromkeys(["EPICS_PVA_ADDR_LIST", "EPICS_PVAS_INTF_ADDR_LIST"], "127.0.0.1")
        loopback["EPICS_PVA_AUTO_ADDR_LIST"] = "NO"
        return self._started([server, consumer], loopback | {"PYTHONPATH": str(HERE)})

    @contextmanager
    def _started(self, commands: Sequence[Sequence[object]], env: dict[str, str]) -> Iterator[Line]:
        processes = [
            subprocess.Popen([*map(str, command)], env=os.environ | env, stdout=subprocess.DEVNULL)
            for command in commands
        ]
        try:
            yield Line(self._address, [process.pid for process in processes])
        finally:
            for process in processes:
                process.kill()
                process.wait()
