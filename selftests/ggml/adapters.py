# SPDX-License-Identifier: MIT
"""Writes a LoRA adapter for tiny.py's dense model, or compares two importance matrices and
prints the largest relative difference.

Usage: adapters.py [IMATRIX IMATRIX]
"""

import sys
from pathlib import Path

import gguf
import numpy as np
from tiny import HIDDEN, LAYERS, WIDTH, Model

RANK = 16


def lora(path: Path) -> None:
    model = Model(path, "llama")
    model.writer.add_type(gguf.GGUFType.ADAPTER)
    model.writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    model.writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, RANK)
    # Each block has layers with an adapter and without.
    for name, n, k in (
        ("0.attn_q", WIDTH, WIDTH),
        ("0.attn_v", WIDTH, WIDTH),
        ("0.ffn_gate", HIDDEN, WIDTH),
        ("1.attn_output", WIDTH, WIDTH),
        ("1.ffn_down", WIDTH, HIDDEN),
    ):
        for part, shape in ("a", (RANK, k)), ("b", (n, RANK)):
            values = model.random.standard_normal(shape, np.float32) / shape[1] ** 0.5
            model.writer.add_tensor(f"blk.{name}.weight.lora_{part}", values.astype(np.float32))
    model.write()


def difference(paths: list[str]) -> float:
    one, other = ({t.name: t.data for t in gguf.GGUFReader(path).tensors} for path in paths)
    assert one.keys() == other.keys() and len(one) >= 2 * 7 * LAYERS
    errors = [np.linalg.norm(one[name] - other[name]) / np.linalg.norm(one[name]) for name in one]
    return float(np.max(errors))


if __name__ == "__main__":
    if sys.argv[1:]:
        print(f"{difference(sys.argv[1:]):.6f}")
    else:
        lora(Path("lora.gguf"))
