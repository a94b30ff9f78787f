"""Small models of each kind, written as ONNX text."""

import numpy as np
import onnx

from inspectd import plugins
from inspectd.frame import Frame


def written(folder, graph, metadata=None, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> model {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, name) for name, v in weights.items())
    onnx.helper.set_model_props(model, metadata or {})
    onnx.save(model, path := folder / "own.onnx")
    return path


def constant(folder, output, takes="float[1,3,64,64]", metadata=None, **others):
    """A model that gives these outputs, whatever it sees."""
    arrays = {"y": np.asarray(output, getattr(output, "dtype", np.float32)), **others}
    kinds = {name: onnx.helper.np_dtype_to_tensor_dtype(array.dtype) for name, array in arrays.items()}
    outputs = ", ".join(
        f"{onnx.TensorProto.DataType.Name(kinds[name]).lower()}{list(array.shape)} {name}"
        for name, array in arrays.items()
    )
    nodes = " ".join(f"{name} = Identity({name}_value)" for name in arrays)
    values = {f"{name}_value": array for name, array in arrays.items()}
    return written(folder, f"({takes} x) => ({outputs}) {{ {nodes} }}", metadata, **values)


def echo(folder, takes):
    """A model whose output is its input, as floats."""
    return written(folder, f"({takes} x) => (float{takes[takes.index('[') :]} y) {{ y = Cast<to=1>(x) }}")


def brightness(folder):
    """A classifier whose one score is the mean of its input."""
    return written(folder, "(float[1,1,8,8] x) => (float[1,1,1,1] y) { y = GlobalAveragePool(x) }")


def loaded(model, **keys):
    return plugins.pipeline_settings({"type": "onnx", "model": model, "device": "cpu", **keys}).load()


def frame(pixels, full_scale=255):
    return Frame(pixels=pixels, full_scale=full_scale)


def blank(width=64, height=64):
    return frame(np.zeros((height, width), np.uint8))
