"""Writes a trained network as ONNX, and only if ONNX Runtime agrees with torch."""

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
from inspectd.pipelines.inference.metadata import KEY, ModelInfo
from inspectd.pipelines.inference.runner import ModelError, Runner

TOLERANCE = 2e-3


def export(network: nn.Module, info: ModelInfo, example: Pixels, out: Path) -> None:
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
    onnx.helper.set_model_props(model, {KEY: msgspec.json.encode(info).decode()})

    # A station may be reading `out`, so it is replaced whole or not at all.
    with tempfile.TemporaryDirectory(dir=out.parent) as folder:
        draft = Path(folder, out.name)
        draft.write_bytes(model.SerializeToString())
        with torch.no_grad():
            expected = network(inputs).numpy()
        actual = Runner(draft, "cpu").run(example)[0]
        if not np.allclose(actual, expected, rtol=TOLERANCE, atol=TOLERANCE):
            raise ModelError(
                f"the exported model differs from torch by {np.abs(actual - expected).max():.3g}"
            )
        draft.replace(out)
