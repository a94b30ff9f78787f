"""Writes a trained network as ONNX, and only if ONNX Runtime agrees with torch."""

import base64
import io
import tempfile
import warnings
from pathlib import Path

import msgspec
import numpy as np
import onnx
import torch
from torch import nn

from inspectd.frame import Pixels
from inspectd.pipelines.inference.metadata import FIRST_STAGE, KEY, ModelInfo
from inspectd.pipelines.inference.runner import ModelError, Runner

TOLERANCE = 2e-3


def export(network: nn.Module, info: ModelInfo, example: Pixels, out: Path, first_stage: bytes = b"") -> None:
    """`example` is a batch of real input, on which the two are compared."""
    inputs = torch.from_numpy(example)
    sides = {2: ("height", info.heights), 3: ("width", info.widths)}
    free = {0: "batch"} | {axis: name for axis, (name, sizes) in sides.items() if len(sizes) > 1}
    graph = io.BytesIO()
    with warnings.catch_warnings():
        # The exporter that replaces this one needs onnxscript, and gains nothing on plain convolutions.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            network.eval(),
            (inputs,),
            graph,  # type: ignore[arg-type]
            input_names=["pixels"],
            dynamic_axes={"pixels": free},
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(graph.getvalue())
    carried = {FIRST_STAGE: base64.b64encode(first_stage).decode()} if first_stage else {}
    onnx.helper.set_model_props(model, {KEY: msgspec.json.encode(info).decode(), **carried})

    # A station may be reading `out`, so it is replaced whole or not at all.
    with tempfile.TemporaryDirectory(dir=out.parent) as folder:
        draft = Path(folder, out.name)
        draft.write_bytes(model.SerializeToString())
        if gap := difference(network, draft, example):
            raise ModelError(f"the exported model differs from torch by {gap:.3g}")
        draft.replace(out)


def difference(network: nn.Module, path: Path, example: Pixels) -> float:
    """The most by which the file's output differs from the network's, or 0 if that is within tolerance."""
    with torch.no_grad():
        expected = network(torch.from_numpy(example)).numpy()
    actual = Runner(path, "cpu").run(example)[0]
    if actual.shape != expected.shape:
        return np.inf
    is_close = np.allclose(actual, expected, rtol=TOLERANCE, atol=TOLERANCE)
    return 0 if is_close else float(np.abs(actual - expected).max())
