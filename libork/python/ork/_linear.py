# SPDX-License-Identifier: MIT
"""Layers, whose weights stay on the NPU."""

import errno
import math
import os
import shutil
import weakref
import zipfile
from contextlib import suppress
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import floats, readable, steps
from ._library import Error, call, device, library
from ._structures import FORMATS, PRECISIONS, LinearInfo, LinearOp, LinearSource

Precision = Literal["int8", "fp16", "int4"]


def source_of(b: NDArray[Any], precision: Precision) -> LinearSource:
    """For a readable B of [K][N], which must outlive the result."""
    if precision not in PRECISIONS:
        raise ValueError(f"precision is {precision!r}; it must be one of {', '.join(PRECISIONS)}")
    source = LinearSource(PRECISIONS[precision], *b.shape, format=FORMATS[b.dtype.name])
    source.data = b.ctypes.data
    source.k_stride, source.n_stride = steps(b)
    return source


def op_of(a: NDArray[Any], c: NDArray[np.float32]) -> LinearOp:
    """For contiguous operands, which must outlive the result."""
    op = LinearOp(m=math.prod(a.shape[:-1]), c=c.ctypes.data)
    setattr(op, "a_fp16" if a.dtype == np.float16 else "a", a.ctypes.data)
    return op


class Linear:
    """y = x @ weight.T + bias, as in PyTorch. The layer keeps copies of both."""

    def __init__(
        self, weight: ArrayLike, bias: ArrayLike | None = None, precision: Precision = "int8"
    ) -> None:
        matrix = floats("weight", weight)
        if matrix.ndim != 2:
            raise ValueError(f"weight must be [N][K], but its shape is {matrix.shape}")
        matrix, handle = readable(matrix.T), c_void_p()
        source, (context, threads) = source_of(matrix, precision), device()
        call("ork_linear_pack", context, byref(source), c_size_t(1), threads, byref(handle))
        self._adopt(handle, bias)

    def _adopt(self, handle: c_void_p, bias: ArrayLike | None) -> None:
        # At exit another thread may still be using it, and the kernel frees it anyway.
        finalizer: Any = weakref.finalize(self, library().ork_linear_destroy, handle)
        finalizer.atexit = False
        self._handle, self._device, self._info = handle, device(), LinearInfo()
        library().ork_linear_describe(handle, byref(self._info))
        self.in_features: int = self._info.k
        self.out_features: int = self._info.n
        self.precision = next(k for k, v in PRECISIONS.items() if v == self._info.precision)
        self._bias = None if bias is None else floats("bias", bias, np.float32).copy()
        if self._bias is not None and self._bias.shape != (self.out_features,):
            raise ValueError(f"bias must be [{self.out_features}], not {self._bias.shape}")

    def __repr__(self) -> str:
        return f"<ork.Linear, {self.in_features} to {self.out_features}, {self.precision}>"

    def __call__(self, x: ArrayLike) -> NDArray[np.float32]:
        """From [..., K] to [..., N]."""
        a = np.require(floats("x", x), requirements="C")
        if a.shape[-1:] != (self.in_features,):
            raise ValueError(f"x must be [..., {self.in_features}], but its shape is {a.shape}")
        c = np.empty((*a.shape[:-1], self.out_features), np.float32)
        op, (context, threads) = op_of(a, c), self._device
        op.layer = self._handle
        op.bias = None if self._bias is None else self._bias.ctypes.data
        call("ork_linear_run", context, byref(op), c_size_t(1), threads, None)
        return c

    def __getstate__(self) -> dict[str, NDArray[Any]]:
        saved = np.empty(self._info.saved_bytes, np.uint8)
        call("ork_linear_save", self._handle, c_void_p(saved.ctypes.data), c_size_t(saved.size))
        return {"layer": saved} | ({} if self._bias is None else {"bias": self._bias})

    def __setstate__(self, state: dict[str, NDArray[Any]]) -> None:
        saved, handle, (context, threads) = (
            np.ascontiguousarray(state["layer"]),
            c_void_p(),
            device(),
        )
        data, size = byref(c_void_p(saved.ctypes.data)), byref(c_size_t(saved.nbytes))
        call("ork_linear_load_with", context, data, size, c_size_t(1), threads, byref(handle))
        self._adopt(handle, state.get("bias"))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a NumPy .npz file, whole or not at all."""
        target = Path(path).resolve()
        partial = target.with_name(f".ork-{os.urandom(8).hex()}")
        state: dict[str, Any] = self.__getstate__()
        try:
            if target.exists() and not target.is_file():
                raise OSError(errno.EINVAL, "Not a regular file")
            with partial.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, partial)
                np.savez(file, **state)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        finally:
            with suppress(OSError):
                partial.unlink()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Linear":
        with open(path, "rb") as file:
            try:
                with np.lib.npyio.NpzFile(file) as archive:
                    state = {"layer": archive["layer"]}
                    if "bias" in archive:
                        state["bias"] = archive["bias"]
            except (zipfile.BadZipFile, KeyError, ValueError, EOFError) as error:
                raise Error(errno.EBADMSG, f"{path} is no saved layer: {error}") from None
        layer = cls.__new__(cls)
        layer.__setstate__(state)
        return layer
