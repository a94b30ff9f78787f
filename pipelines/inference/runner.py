"""One ONNX Runtime session, on a provider that has been seen to work."""

import hashlib
import io
import itertools
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import onnxruntime

from inspectd.errors import InspectdError
from inspectd.frame import Pixels
from inspectd.pipelines.inference.metadata import KEY, ModelInfo

Device = Literal["auto", "cpu", "cuda"]

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
# Timing every convolution algorithm is slow to start, and may pick another one on each run. TF32 keeps
# only 10 bits of mantissa, which moves scores away from those that the thresholds were chosen on.
CUDA_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"}
FIX = 'install inspectd[cuda] and a current NVIDIA driver, or set device = "cpu"'
FATAL = 4  # ONNX Runtime's log level. Its errors also reach us as exceptions.


class ModelError(InspectdError):
    """A model cannot be loaded, or cannot run where it was asked to."""


def has_nvidia_device() -> bool:
    """Looks for the driver's device file, or the one that WSL or a Jetson has in its place."""
    return any(
        Path(path).exists() for path in ("/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so", "/dev/nvmap")
    )


class Runner:
    """A model that is loaded and warm. Any number of threads may call `run` at once."""

    def __init__(self, path: Path, device: Device = "auto", threads: int = 1) -> None:
        try:
            content = path.read_bytes()
        except OSError as error:
            raise ModelError(f"model {path}: {error.strerror}") from None
        self.path = path
        self.name = f"{path.stem}@{hashlib.sha256(content).hexdigest()[:12]}"
        self.provider = CPU
        self.fallback: str | None = None

        # The CPU goes first, so that a bad file is never blamed on CUDA.
        try:
            self._session = _session(content, threads, CPU)
            self.info = _info(self._session)
            self._input: str = self._session.get_inputs()[0].name
            self._outputs: list[str] = [output.name for output in self._session.get_outputs()]
            self._session.run(None, {self._input: self._blank(self.info.heights[0], self.info.widths[0])})
        except Exception as error:  # ONNX Runtime's exceptions share no other base class.
            raise ModelError(f"model {path}: cannot be loaded: {error}") from None

        if device == "cuda" or (device == "auto" and has_nvidia_device()):
            try:
                self._move_to_cuda(content, threads)
            except Exception as error:
                problem = f"CUDA does not work ({' '.join(str(error).split())}); {FIX}"
                if device == "cuda":
                    raise ModelError(problem) from None
                self.fallback = problem

    def run(self, batch: Pixels) -> list[Pixels]:
        """The model's outputs for N×C×H×W integers. A failure raises, and never changes the provider."""
        batch = np.ascontiguousarray(batch)
        if self.provider == CUDA:
            return self.run_bound(self._session, batch, "cuda")
        outputs: list[Pixels] = self._session.run(self._outputs, {self._input: batch})
        return outputs

    def run_bound(self, session: Any, batch: Pixels, device: str) -> list[Pixels]:
        """Upload the integers, run with every buffer on `device`, and download the outputs."""
        binding = session.io_binding()  # One for each call: threads can share a session, but not a binding.
        binding.bind_cpu_input(self._input, batch)
        for name in self._outputs:
            binding.bind_output(name, device)
        session.run_with_iobinding(binding)
        outputs: list[Pixels] = binding.copy_outputs_to_cpu()
        return outputs

    def _move_to_cuda(self, content: bytes, threads: int) -> None:
        if CUDA not in onnxruntime.get_available_providers():
            raise ModelError("this onnxruntime has no CUDA provider: keep only onnxruntime-gpu installed")
        if not has_nvidia_device():
            raise ModelError("this host has no NVIDIA device")
        # It reports missing libraries with print, which would corrupt --json output.
        with redirect_stdout(io.StringIO()) as complaints:
            onnxruntime.preload_dlls()
        session = _session(content, threads, (CUDA, CUDA_OPTIONS))
        # When the provider's library does not load, the session is made all the same, on the CPU.
        if session.get_providers()[0] != CUDA:
            raise ModelError(complaints.getvalue().partition("\n")[0] or "its provider did not load")
        # Each new shape stalls cuDNN, and some of its libraries load only at the first convolution.
        for height, width in itertools.product(self.info.heights, self.info.widths):
            self.run_bound(session, self._blank(height, width), "cuda")
        self._session, self.provider = session, CUDA

    def _blank(self, height: int, width: int) -> Pixels:
        return np.zeros((1, self.info.channels, height, width), self.info.dtype)


def _session(content: bytes, threads: int, provider: str | tuple[str, dict[str, str]]) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = FATAL
    # Threads that spin between frames take the cores of other stations.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Left on, a provider's error at start or in a later run rebuilds the session on the CPU.
    return onnxruntime.InferenceSession(content, options, providers=[provider], enable_fallback=False)


def _info(session: Any) -> ModelInfo:
    metadata = session.get_modelmeta().custom_metadata_map
    if KEY not in metadata:
        raise ModelError(f"it has no `{KEY}` metadata, so it was not written by `inspectd train`")
    return msgspec.json.decode(metadata[KEY], type=ModelInfo)
