"""An ONNX file as a function from arrays to arrays."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np
import onnxruntime

from hdst_tracker_ros.config import InferenceConfig
from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.inference import backends, runtime
from hdst_tracker_ros.inference.runtime import Inputs
from hdst_tracker_ros.inference.shapes import Lengths, Shapes

_LOG = logging.getLogger(__name__)
_RECORD: ContextVar[dict[Path, list[Inputs]] | None] = ContextVar("record", default=None)


@contextmanager
def recording() -> Iterator[dict[Path, list[Inputs]]]:
    """Collect, by file, the calls to the networks that are opened inside the block."""
    calls: dict[Path, list[Inputs]] = defaultdict(list)
    token = _RECORD.set(calls)
    try:
        yield calls
    finally:
        _RECORD.reset(token)


class Network:
    def __init__(self, path: Path, inference: InferenceConfig | None = None, lengths: Lengths | None = None) -> None:
        """Without `inference` it runs as it is, on the CPU."""
        try:
            session = runtime.open_session(path)
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise InputError(f"cannot load the network {path}: {_cause(error)}") from error
        self.path, self._inputs = path, [tensor.name for tensor in session.get_inputs()]
        self._run = self._plain = runtime.as_function(session)
        self._shapes, self._overflowed = Shapes(session, lengths or {}), False
        self.backend, self.precision = backends.PLAIN
        if (record := _RECORD.get()) is not None:
            self._run, self._calls = self._record, record[path]
        elif inference is not None:
            self._start_the_best(session, inference)
            _LOG.info("running %s", self)

    def __str__(self) -> str:
        return f"{self.path.parent.name}/{self.path.name} on {self.backend} in {self.precision}"

    @property
    def is_plain(self) -> bool:
        """Whether the file runs as it is. Otherwise it is best given few shapes, and nothing empty."""
        return self._run is self._plain

    def __call__(self, **inputs: np.ndarray) -> list[np.ndarray]:
        """The outputs in the graph's order, the caller's to keep. Inputs that it has no use for are ignored."""
        return self._run({name: inputs[name] for name in self._inputs})

    def _start_the_best(self, session: onnxruntime.InferenceSession, inference: InferenceConfig) -> None:
        engines, choices = Path(inference.engine_cache).expanduser(), backends.choices(inference)
        for choice in choices:
            self.backend, self.precision = choice
            if choice == backends.PLAIN:
                return
            try:
                self._chosen = backends.start(self.path, session, self._shapes, *choice, engines)
            except Exception as error:  # TensorRT's, Polygraphy's and the driver's share no base class either.
                problem = f"cannot run {self}: {_cause(error)}"
                if choice == choices[-1]:
                    raise InputError(problem) from error
                _LOG.warning(problem)
            else:
                self._run = self._guarded
                return

    def _guarded(self, inputs: Inputs) -> list[np.ndarray]:
        """The CPU takes a call that is too large or that overflows, and all calls once the back end has failed."""
        if self._shapes.admit(inputs):
            try:
                outputs = self._chosen(inputs)
            except Exception as error:
                outputs = self._plain(inputs)  # If the inputs are at fault, this raises too.
                _LOG.error("%s has failed, and the CPU takes over: %s", self, _cause(error))
                self._run, (self.backend, self.precision) = self._plain, backends.PLAIN
                return outputs
            if all(np.isfinite(output).all() for output in outputs):
                return outputs
            if not self._overflowed:
                _LOG.warning("%s overflowed; the CPU repeats such calls, and precision fp32 avoids them", self)
            self._overflowed = True
        return self._plain(inputs)

    def _record(self, inputs: Inputs) -> list[np.ndarray]:
        if self._shapes.admit(inputs):
            self._calls.append({name: array.copy() for name, array in inputs.items()})
        return self._plain(inputs)


def _cause(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"the package {error.name} is not installed (see docs/inference.md)"
    return str(error).strip().partition("\n")[0] or type(error).__name__
