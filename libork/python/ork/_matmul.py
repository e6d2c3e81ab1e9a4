# SPDX-License-Identifier: MIT
"""Products whose operands both come with the call."""

from ctypes import addressof, byref, c_size_t
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import floats, readable, real, steps
from ._library import call, device
from ._linear import Precision, op_of, source_of
from ._structures import I8, Op, WeightSource


def as_int8(name: str, array: NDArray[Any]) -> NDArray[np.int8]:
    if array.dtype != np.int8 and array.size and (array.min() < -128 or array.max() > 127):
        raise ValueError(f"{name} has integers beyond int8; make it float for a rounded product")
    return array.astype(np.int8, copy=False)


def multiply(a: NDArray[Any], b: NDArray[Any], c: NDArray[Any], precision: Precision) -> None:
    context, threads = device()
    a, b = np.ascontiguousarray(a), readable(b)
    if a.dtype == np.int8:
        weight = WeightSource(I8, *b.shape, 0, b.ctypes.data, *steps(b))
        exact = Op(m=len(a), a=a.ctypes.data, c=c.ctypes.data, b=addressof(weight))
        call("ork_matmul_with", context, byref(exact), c_size_t(1), None, threads, None, None)
    else:
        source, op = source_of(b, precision), op_of(a, c)
        op.b = addressof(source)
        call("ork_linear_run", context, byref(op), c_size_t(1), threads, None)


def matmul(a: ArrayLike, b: ArrayLike, precision: Precision = "fp16") -> NDArray[Any]:
    """As numpy.matmul. Integers of 8 bits give an exact int32, and anything else float32."""
    x, y = real("a", a), real("b", b)
    exact = x.dtype.kind != "f" and y.dtype.kind != "f"
    x, y = (as_int8("a", x), as_int8("b", y)) if exact else (floats("a", x), floats("b", y))
    if not x.ndim or not y.ndim or x.shape[-1] != y.shape[-2:][0]:
        raise ValueError(f"shapes {x.shape} and {y.shape} cannot be multiplied")
    batch = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    c = np.zeros(batch + x.shape[-2:-1] + y.shape[1:][-1:], np.int32 if exact else np.float32)
    if not c.size or not x.size:
        return c
    y = y[:, None] if y.ndim == 1 else y
    k, n = y.shape[-2:]
    if y.ndim == 2:
        multiply(real("a", x.reshape(-1, k)), y, c, precision)
        return c
    x = np.broadcast_to(np.atleast_2d(x), (*batch, *np.atleast_2d(x).shape[-2:]))
    y, results = np.broadcast_to(y, (*batch, k, n)), c.reshape(*batch, -1, n)
    for index in np.ndindex(batch):
        multiply(x[index], y[index], results[index], precision)
    return c
