# SPDX-License-Identifier: MIT
"""PyTorch's scaled_dot_product_attention, for NumPy."""

from ctypes import byref
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import floats, real
from ._library import call, device
from ._structures import (
    ATTENTION_CAUSAL,
    BROADCAST_BATCHES,
    BROADCAST_HEADS,
    BROADCAST_ROWS,
    FORMATS,
    AttentionOp,
    Strides,
    Tensor,
)


def spread(array: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """Broadcast to @shape, with dense rows. Nothing but a row is ever repeated in memory."""
    array = np.broadcast_to(array, shape)
    array = array[tuple(slice(None) if stride else slice(1) for stride in array.strides[:-1])]
    if array.strides[-1] != array.itemsize or min(array.strides) < 0:
        array = array.copy()
    return np.broadcast_to(array, shape)


def tensor_of(array: NDArray[Any]) -> Tensor:
    """For a spread array of four dimensions."""
    strides = array.strides[2::-1]
    flags = zip((BROADCAST_ROWS, BROADCAST_HEADS, BROADCAST_BATCHES), strides)
    broadcast = sum(flag for flag, stride in flags if not stride)
    return Tensor(array.ctypes.data, FORMATS[array.dtype.name], broadcast, Strides(*strides))


def additive(mask: ArrayLike) -> NDArray[Any]:
    array = real("attn_mask", mask)
    if array.dtype.kind in "iu":
        raise TypeError("attn_mask has integers; make it bool to hide keys, or float to be added")
    if array.dtype.kind == "b":
        array = array[tuple(slice(None) if stride else slice(1) for stride in array.strides)]
        return np.where(array, np.float16(0), np.float16(-np.inf))
    # Some hide a key with the lowest float64.
    return floats(
        "attn_mask",
        np.where(array < np.finfo(np.float32).min, -np.inf, array) if array.itemsize > 4 else array,
    )


def attention(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    attn_mask: ArrayLike | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> NDArray[np.float32]:
    """From [..., heads, L, E], [..., heads, S, E] and [..., heads, S, Ev] to [..., heads, L, Ev]."""
    if dropout_p:
        raise ValueError("dropout_p must be 0: this is for inference")
    arrays = floats("q", q), floats("k", k), floats("v", v)
    shapes = [array.shape for array in arrays]
    if (
        min(map(len, shapes)) < 2
        or shapes[0][-1] != shapes[1][-1]
        or shapes[1][-2] != shapes[2][-2]
    ):
        raise ValueError(
            "q, k and v must be [..., L, E], [..., S, E] and [..., S, Ev], not "
            + ", ".join(map(str, shapes))
        )
    query, key, value = (array[(None,) * (4 - array.ndim)] for array in arrays)
    outer = np.broadcast_shapes(query.shape[:-3], key.shape[:-3], value.shape[:-3])
    (kv_heads,) = np.broadcast_shapes(key.shape[-3:-2], value.shape[-3:-2])
    heads = query.shape[-3] if enable_gqa or query.shape[-3] != 1 else kv_heads
    if not enable_gqa and kv_heads not in (1, heads):
        raise ValueError(f"q has {heads} heads, but k and v have {kv_heads}; set enable_gqa=True")
    (tokens, width), (keys, value_width) = query.shape[-2:], value.shape[-2:]

    inputs = {
        "q": spread(query * 0 if scale == 0 else query, (*outer, heads, tokens, width)),
        "k": spread(key, (*outer, kv_heads, keys, width)),
        "v": spread(value, (*outer, kv_heads, keys, value_width)),
    }
    if attn_mask is not None:
        inputs["mask"] = spread(additive(attn_mask), (*outer, heads, tokens, keys))
    result = np.zeros((*outer, heads, tokens, value_width), np.float32)
    if result.size and keys:
        op = AttentionOp(
            ATTENTION_CAUSAL if is_causal else 0,
            outer[-1],
            heads,
            kv_heads,
            tokens,
            keys,
            width,
            value_width,
            scale=scale or 0,
        )
        context, threads = device()
        for index in np.ndindex(outer[:-1]):
            for name, array in inputs.items():
                setattr(op, name, tensor_of(array[index]))
            op.result = result[index].ctypes.data
            call("ork_attention_run", context, byref(op), threads, None)
    return result.reshape(result.shape[-max(map(len, shapes)) :])
