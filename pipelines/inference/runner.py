"""One ONNX Runtime session, on a provider that has been seen to work."""

import base64
import hashlib
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import onnxruntime

from inspectd.errors import InspectdError
from inspectd.frame import Pixels
from inspectd.pipelines.inference.metadata import FIRST_STAGE, KEY, ModelInfo

Device = Literal["auto", "cpu", "cuda"]

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
# Timing every convolution algorithm is slow to start, and may pick another one on each run. TF32 keeps
# only 10 bits of mantissa, which moves scores away from those that the thresholds were chosen on.
CUDA_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"}
FIX = 'install inspectd[cuda] and a current NVIDIA driver, or set device = "cpu"'
FATAL = 4  # ONNX Runtime's log level. Its errors also reach us as exceptions.
EXTERNAL_FILE = re.compile(rb"\x6a[\x80-\xff]?[\0-\x7f]\x0a\x08location\x12([\x80-\xff]?[\0-\x7f])")
"""A tensor's `external_data` entry in protobuf, up to the length of the file's name."""


class ModelError(InspectdError):
    """A model cannot be loaded, or cannot run where it was asked to."""


def has_nvidia_device() -> bool:
    """Looks for the driver's device file, or the one that WSL or a Jetson has in its place."""
    return any(
        Path(path).exists() for path in ("/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so", "/dev/nvmap")
    )


class Session:
    """Any ONNX model of one input. Once it is warm, any number of threads may call `run` at once."""

    def __init__(self, path: Path, threads: int = 1, content: bytes | None = None) -> None:
        """With `content`, that is the model, and `path` only names it."""
        self.path, self.provider, self._threads = path, CPU, threads
        self.fallback: str | None = None
        self._files = _read(path) if content is None else {"": content}
        digest = hashlib.sha256()
        for file in self._files.values():
            digest.update(file)
        self.name = f"{path.stem}@{digest.hexdigest()[:12]}"
        # The CPU goes first, so that a bad file is never blamed on CUDA.
        with self._loading():
            self._session = _session(self._files, threads, CPU)
            self.inputs, self.outputs = self._session.get_inputs(), self._session.get_outputs()
            self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
            self._input: str = self.inputs[0].name
        self._outputs: list[str] = [output.name for output in self.outputs]

    def warm(self, device: Device, batches: Iterable[Pixels]) -> None:
        """Move to `device`. CUDA is given each of the `batches`, one for each shape that it will see."""
        if device == "cuda" or (device == "auto" and has_nvidia_device()):
            try:
                self._move_to_cuda(batches)
            except Exception as error:
                problem = f"CUDA does not work ({' '.join(str(error).split())}); {FIX}"
                if device == "cuda":
                    raise ModelError(problem) from None
                self.fallback = problem
        self._files = {}

    def run(self, batch: Pixels) -> list[Pixels]:
        """The model's outputs for this input. A failure raises, and never changes the provider."""
        batch = np.ascontiguousarray(batch)
        if self.provider == CUDA:
            return self.run_bound(self._session, batch, "cuda")
        outputs: list[Pixels] = self._session.run(self._outputs, {self._input: batch})
        return outputs

    def run_bound(self, session: Any, batch: Pixels, device: str) -> list[Pixels]:
        """Upload the input, run with every buffer on `device`, and download the outputs."""
        binding = session.io_binding()  # One for each call: threads can share a session, but not a binding.
        binding.bind_cpu_input(self._input, batch)
        for name in self._outputs:
            binding.bind_output(name, device)
        session.run_with_iobinding(binding)
        outputs: list[Pixels] = binding.copy_outputs_to_cpu()
        return outputs

    def _move_to_cuda(self, batches: Iterable[Pixels]) -> None:
        if CUDA not in onnxruntime.get_available_providers():
            raise ModelError("this onnxruntime has no CUDA provider: keep only onnxruntime-gpu installed")
        if not has_nvidia_device():
            raise ModelError("this host has no NVIDIA device")
        # It reports missing libraries with print, which would corrupt --json output.
        with redirect_stdout(io.StringIO()) as complaints:
            onnxruntime.preload_dlls()
        session = _session(self._files, self._threads, (CUDA, CUDA_OPTIONS))
        # When the provider's library does not load, the session is made all the same, on the CPU.
        if session.get_providers()[0] != CUDA:
            raise ModelError(complaints.getvalue().partition("\n")[0] or "its provider did not load")
        # Each new shape stalls cuDNN, and some of its libraries load only at the first convolution.
        for batch in batches:
            self.run_bound(session, batch, "cuda")
        self._session, self.provider = session, CUDA

    @contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # ONNX Runtime's exceptions share no other base class.
            raise ModelError(f"model {self.path}: cannot be loaded: {error}") from None


class Runner(Session):
    """A model from `inspectd train`, loaded and warm. It takes N×C×H×W integers."""

    def __init__(
        self, path: Path, device: Device = "auto", threads: int = 1, content: bytes | None = None
    ) -> None:
        super().__init__(path, threads, content)
        with self._loading():
            self.info = info = _info(self.metadata)
            self.run(self._blank(info.heights[0], info.widths[0]))
        self.warm(device, itertools.starmap(self._blank, itertools.product(info.heights, info.widths)))

    def first_stage(self) -> bytes:
        """The ONNX file of the network that runs before this one. Empty if it carries none."""
        return base64.b64decode(self.metadata.get(FIRST_STAGE, ""))

    def _blank(self, height: int, width: int) -> Pixels:
        return np.zeros((1, self.info.channels, height, width), self.info.dtype)


def _read(path: Path) -> dict[str, bytes]:
    """The model, then each file of weights that it names. What is hashed is thus just what runs."""
    file = path
    try:
        files = {"": path.read_bytes()}
        for match in EXTERNAL_FILE.finditer(files[""]):
            size = match[1][0] if len(match[1]) == 1 else match[1][0] - 128 + 128 * match[1][1]
            if (name := files[""][match.end() : match.end() + size].decode(errors="replace")) not in files:
                if Path(name).is_absolute() or ".." in Path(name).parts:
                    raise ModelError(f"model {path}: its weights, `{name}`, must lie in or below its folder")
                files[name] = (file := path.parent / name).read_bytes()
    except OSError as error:
        part = "" if file == path else f"its weights, {file}: "
        raise ModelError(f"model {path}: {part}{error.strerror}") from None
    return files


def _session(files: dict[str, bytes], threads: int, provider: str | tuple[str, dict[str, str]]) -> Any:
    options = onnxruntime.SessionOptions()
    (_, *names), (content, *weights) = files, files.values()
    if names:
        options.add_external_initializers_from_files_in_memory(names, weights, list(map(len, weights)))
    options.intra_op_num_threads = threads
    options.log_severity_level = FATAL
    # Threads that spin between frames take the cores of other stations.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Left on, a provider's error at start or in a later run rebuilds the session on the CPU.
    return onnxruntime.InferenceSession(content, options, providers=[provider], enable_fallback=False)


def _info(metadata: dict[str, str]) -> ModelInfo:
    if KEY not in metadata:
        raise ModelError(f"it has no `{KEY}` metadata, so it was not written by `inspectd train`")
    return msgspec.json.decode(metadata[KEY], type=ModelInfo)
