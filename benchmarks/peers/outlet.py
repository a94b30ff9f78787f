"""What each peer does with a frame: run the model, and publish its score. No journal, and no metrics."""

import json

import numpy as np
import onnxruntime
import zmq


class Outlet:
    def __init__(self, model: str, address: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._socket = zmq.Context().socket(zmq.PUB)
        self._socket.sndhwm = 20_000
        self._socket.bind(address)

    def send(self, number: int, captured: float, pixels: np.ndarray) -> None:
        """`captured` is on the monotonic clock."""
        (scores,) = self._session.run(None, {"pixels": pixels[None, None]})
        result = {"frame": {"id": number}, "captured": captured, "score": float(scores[0, 1])}
        self._socket.send(b"result.", zmq.SNDMORE)
        self._socket.send(json.dumps(result).encode())
