# SPDX-License-Identifier: MIT
"""The structures and constants of libork's headers. Class FooBar is struct ork_foo_bar."""

from ctypes import (
    Structure,
    c_char,
    c_float,
    c_int,
    c_size_t,
    c_ssize_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

PRECISIONS = {"fp16": 0, "int8": 1, "int4": 2}
FORMATS = {"float32": 0, "float16": 1}
I8 = 0
ATTENTION_CAUSAL = 1
BROADCAST_ROWS, BROADCAST_HEADS, BROADCAST_BATCHES = 1, 2, 4


def each(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Error(Structure):
    _fields_ = [("code", c_int), ("message", c_char * 508)]


class LinearSource(Structure):
    _fields_ = [
        *each(c_uint32, "precision k n group format"),
        ("data", c_void_p),
        *each(c_ssize_t, "k_stride n_stride"),
        *each(c_void_p, "read user input_scales input_mean_squares"),
        ("reserved", c_uint64 * 2),
    ]


class LinearInfo(Structure):
    _fields_ = [
        *each(c_uint32, "precision k n group k_slice space"),
        *each(c_uint64, "resident_bytes saved_bytes"),
        ("reserved", c_uint64 * 4),
    ]


class LinearOp(Structure):
    _fields_ = [
        ("layer", c_void_p),
        ("m", c_size_t),
        *each(c_void_p, "a a_fp16 c"),
        *each(c_size_t, "a_stride c_stride"),
        *each(c_void_p, "bias a_rows c_rows b"),
        ("reserved", c_uint64 * 3),
    ]


class WeightSource(Structure):
    _fields_ = [
        *each(c_uint32, "type k n group"),
        ("data", c_void_p),
        *each(c_ssize_t, "k_stride n_stride"),
        *each(c_void_p, "scales threads"),
        ("reserved", c_uint64 * 3),
    ]


class Op(Structure):
    _fields_ = [
        ("weight", c_void_p),
        *each(c_uint32, "m flags"),
        *each(c_void_p, "a c"),
        *each(c_size_t, "a_stride c_stride"),
        *each(c_void_p, "a_scales b_scales a_buffer c_buffer b"),
        ("reserved", c_uint64 * 3),
    ]


class Strides(Structure):
    _fields_ = each(c_ssize_t, "row head batch")


class Tensor(Structure):
    _fields_ = [
        ("data", c_void_p),
        *each(c_uint32, "format broadcast"),
        ("strides", Strides),
        *each(c_void_p, "widen user"),
        ("reserved", c_uint64 * 2),
    ]


class AttentionOp(Structure):
    _fields_ = [
        *each(c_uint32, "flags batches heads kv_heads tokens keys width value_width"),
        *each(Tensor, "q k v mask"),
        ("result", c_void_p),
        ("result_strides", Strides),
        ("past", c_uint32),
        *each(c_float, "scale softcap"),
        ("pad", c_uint32),
        *each(c_void_p, "slopes sinks"),
        ("reserved", c_uint64 * 4),
    ]
