"""Seconds that the published methods take on one core, written literally with OpenCV and ONNX Runtime.

These are the fixed baselines of the speed targets. Importing this module pins the process to one core.
"""

import os
import timeit

import cv2
import numpy as np

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
cv2.setNumThreads(1)


def seconds(work, repeats=5):
    return min(timeit.repeat(work, number=1, repeat=repeats))


def optics_tiles():
    """433 tiles through the 20- and 50-map network. Weights do not change its time."""
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    shapes = {"c1": (20, 1, 6, 6), "c2": (50, 20, 6, 6), "f1": (1250, 500), "f2": (500, 2)}
    weights = [
        numpy_helper.from_array(np.random.default_rng(0).normal(0, 0.05, shape).astype("f"), name)
        for name, shape in shapes.items()
    ]
    pool = ("MaxPool", [], {"kernel_shape": [2, 2], "strides": [2, 2]})
    tanh = ("Tanh", [], {})
    steps = [("Conv", ["c1"], {}), tanh, pool, ("Conv", ["c2"], {}), tanh, pool, ("Flatten", [], {})]
    steps += [("MatMul", ["f1"], {}), ("Sigmoid", [], {}), ("MatMul", ["f2"], {}), ("Softmax", [], {})]
    nodes = [
        helper.make_node(operator, [f"t{n}", *inputs], [f"t{n + 1}"], **attributes)
        for n, (operator, inputs, attributes) in enumerate(steps)
    ]
    first = helper.make_tensor_value_info("t0", TensorProto.FLOAT, [433, 1, 35, 35])
    last = helper.make_tensor_value_info("t11", TensorProto.FLOAT, [433, 2])
    graph = helper.make_graph(nodes, "tiles", [first], [last], weights)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    tiles = np.random.default_rng(0).random((433, 1, 35, 35), "f")
    return seconds(lambda: session.run(None, {"t0": tiles}))


def rail_front_end(grey):
    """Finding the rail alone, on the whole frame, before any network runs."""

    def work():
        mean, deviation = cv2.meanStdDev(grey)
        mask = cv2.threshold(grey, mean.item() + 3 * deviation.item(), 255, cv2.THRESH_BINARY)[1]
        gradient = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((3, 3)))
        cv2.HoughLinesP(gradient, 1, np.pi / 180, 80, minLineLength=200, maxLineGap=20)
        edges = cv2.Canny(cv2.bilateralFilter(cv2.medianBlur(grey, 5), 9, 50, 50), 50, 150)
        return edges.sum(0), edges.std(0)

    return seconds(work)


def component_features(rgb):
    """The three feature planes of a whole frame, before any network runs."""

    def work():
        log = np.log1p(rgb.max(2).astype("f"))
        value = np.exp(log - cv2.GaussianBlur(log, (0, 0), 15))
        pixels = rgb.reshape(-1, 3).astype("f")
        first = (pixels @ np.linalg.eigh(np.cov(pixels.T))[1][:, -1].astype("f")).reshape(log.shape)
        kernels = [cv2.getGaborKernel((21, 21), 4, turn * np.pi / 4, 10, 0.5) for turn in range(4)]
        return value, [cv2.filter2D(first, -1, kernel) for kernel in kernels]

    return seconds(work, 3)
