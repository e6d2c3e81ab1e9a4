# SPDX-License-Identifier: MIT
"""Turns arrays, as people have them, into what libork reads."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

# What the structures' dimensions hold. libork names its own lower limits.
MOST = 2**32 - 1


def real(name: str, values: ArrayLike) -> NDArray[Any]:
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values; fill them in first")
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    if max(array.shape, default=0) > MOST:
        raise ValueError(f"{name} is too large: its shape is {array.shape}")
    return array


def floats(name: str, values: ArrayLike, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """In native order and aligned, with any strides: as @dtype, or else float16 or float32."""
    array = real(name, values)
    if dtype is None:
        dtype = np.float16 if array.dtype.type is np.float16 else np.float32
    try:
        with np.errstate(over="raise"):
            return np.require(array, dtype, "A")
    except FloatingPointError:
        raise ValueError(f"{name} has values beyond the range of {np.dtype(dtype)}") from None


def steps(array: NDArray[Any]) -> list[int]:
    """The strides, in elements."""
    return [stride // array.itemsize for stride in array.strides]


def readable(matrix: NDArray[Any]) -> NDArray[Any]:
    """libork takes any strides of a B, but reads two of zero as dense."""
    return matrix if any(steps(matrix)) else matrix.copy()
