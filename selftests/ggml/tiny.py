# SPDX-License-Identifier: MIT
"""Writes small models with random weights and a vocabulary of bytes.

Usage: tiny.py FOLDER
"""

import sys
from pathlib import Path

import gguf
import numpy as np

WIDTH, HIDDEN, LAYERS, HEADS, TOKENS = 256, 512, 2, 4, 259


class Model:
    def __init__(self, path: Path, architecture: str) -> None:
        self.writer = gguf.GGUFWriter(path, architecture)
        self.random = np.random.default_rng(1)

    def matrix(self, name: str, *shape: int, gain: float = 1, half: bool = True) -> None:
        values = self.random.standard_normal(shape, np.float32) * gain / shape[-1] ** 0.5
        self.writer.add_tensor(f"{name}.weight", values.astype(np.float16 if half else np.float32))

    def fill(self, name: str, *shape: int, value: float = 1) -> None:
        self.writer.add_tensor(name, np.full(shape, value, np.float32))

    def attention(self, prefix: str, output: str, gain: float = 1) -> None:
        self.matrix(f"{prefix}_q", WIDTH, WIDTH, gain=gain)
        for name in "k", "v", output:
            self.matrix(f"{prefix}_{name}", WIDTH, WIDTH)

    def feed_forward(self, block: str, experts: int = 0) -> None:
        outer, suffix = ((experts,), "_exps") if experts else ((), "")
        self.fill(f"{block}.ffn_norm.weight", WIDTH)
        self.matrix(f"{block}.ffn_gate{suffix}", *outer, HIDDEN, WIDTH)
        self.matrix(f"{block}.ffn_up{suffix}", *outer, HIDDEN, WIDTH)
        self.matrix(f"{block}.ffn_down{suffix}", *outer, WIDTH, HIDDEN)

    def language(self, heads: int, *norms: str) -> None:
        writer = self.writer
        writer.add_context_length(4096)
        writer.add_embedding_length(WIDTH)
        writer.add_block_count(LAYERS)
        writer.add_feed_forward_length(HIDDEN if heads else 0)
        writer.add_head_count(heads)
        writer.add_layer_norm_rms_eps(1e-5)
        writer.add_tokenizer_model("llama")
        writer.add_token_list(["<unk>", "<s>", "</s>"] + [f"<0x{i:02X}>" for i in range(256)])
        writer.add_token_scores([0.0] * TOKENS)
        kind = gguf.TokenType
        writer.add_token_types([kind.UNKNOWN] + [kind.CONTROL] * 2 + [kind.BYTE] * 256)
        self.matrix("token_embd", TOKENS, WIDTH, gain=WIDTH**0.5)
        self.matrix("output", TOKENS, WIDTH)
        for name in norms:
            self.fill(f"{name}.weight", WIDTH)

    def write(self) -> None:
        self.writer.write_header_to_file()
        self.writer.write_kv_data_to_file()
        self.writer.write_tensors_to_file()
        self.writer.close()


def llama(path: Path, experts: int = 0, used: int = 0) -> None:
    model = Model(path, "llama")
    model.language(HEADS, "output_norm")
    if experts:
        model.writer.add_expert_count(experts)
        model.writer.add_expert_used_count(used)
    for block in (f"blk.{i}" for i in range(LAYERS)):
        model.fill(f"{block}.attn_norm.weight", WIDTH)
        model.attention(f"{block}.attn", "output")
        model.feed_forward(block, experts)
        if experts:
            model.matrix(f"{block}.ffn_gate_inp", experts, WIDTH, half=False)
    model.write()


def mamba(path: Path) -> None:
    state, rank, taps = 16, 32, 4
    model = Model(path, "mamba")
    model.language(0, "output_norm")
    model.writer.add_ssm_conv_kernel(taps)
    model.writer.add_ssm_inner_size(HIDDEN)
    model.writer.add_ssm_state_size(state)
    model.writer.add_ssm_time_step_rank(rank)
    for block in (f"blk.{i}" for i in range(LAYERS)):
        model.fill(f"{block}.attn_norm.weight", WIDTH)
        model.matrix(f"{block}.ssm_in", 2 * HIDDEN, WIDTH)
        model.matrix(f"{block}.ssm_conv1d", HIDDEN, taps, half=False)
        model.fill(f"{block}.ssm_conv1d.bias", HIDDEN, value=0)
        model.matrix(f"{block}.ssm_x", rank + 2 * state, HIDDEN)
        model.matrix(f"{block}.ssm_dt", HIDDEN, rank)
        model.fill(f"{block}.ssm_dt.bias", HIDDEN, value=-1)
        model.fill(f"{block}.ssm_a", HIDDEN, state, value=-1)
        model.fill(f"{block}.ssm_d", HIDDEN)
        model.matrix(f"{block}.ssm_out", WIDTH, HIDDEN)
    model.write()


def t5(path: Path) -> None:
    # T5 leaves the scaling of the scores to the weights.
    gain, buckets = (WIDTH / HEADS) ** -0.5, 32
    model = Model(path, "t5")
    model.language(HEADS, "enc.output_norm", "dec.output_norm")
    model.writer.add_relative_attn_buckets_count(buckets)
    for block in (f"{side}.blk.{i}" for side in ("enc", "dec") for i in range(LAYERS)):
        for kind in ("attn", "cross_attn") if block.startswith("dec") else ("attn",):
            model.fill(f"{block}.{kind}_norm.weight", WIDTH)
            model.attention(f"{block}.{kind}", "o", gain)
        model.matrix(f"{block}.attn_rel_b", buckets, HEADS, half=False)
        model.feed_forward(block)
    model.write()


def projector(path: Path) -> None:
    side, patch = 128, 8
    model = Model(path, "clip")
    writer = model.writer
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type("gemma3")
    writer.add_vision_image_size(side)
    writer.add_vision_patch_size(patch)
    writer.add_vision_embedding_length(WIDTH)
    writer.add_vision_feed_forward_length(HIDDEN)
    writer.add_vision_projection_dim(WIDTH)
    writer.add_vision_block_count(LAYERS)
    writer.add_vision_head_count(HEADS)
    writer.add_vision_attention_layernorm_eps(1e-5)
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    model.matrix("v.patch_embd", WIDTH, 3, patch, patch, gain=0.2)
    model.matrix("v.position_embd", (side // patch) ** 2, WIDTH, half=False)
    model.fill("mm.soft_emb_norm.weight", WIDTH)
    model.matrix("mm.input_projection", WIDTH, WIDTH)
    for block in (f"v.blk.{i}" for i in range(LAYERS)):
        model.fill(f"{block}.ln1.weight", WIDTH)
        model.fill(f"{block}.ln2.weight", WIDTH)
        model.attention(f"{block}.attn", "out")
        model.matrix(f"{block}.ffn_up", HIDDEN, WIDTH)
        model.matrix(f"{block}.ffn_down", WIDTH, HIDDEN)
    model.write()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    llama(folder / "dense.gguf")
    # All are used, since the least rounding could choose others.
    llama(folder / "experts.gguf", experts=4, used=4)
    llama(folder / "many-experts.gguf", experts=200, used=2)
    mamba(folder / "recurrent.gguf")
    t5(folder / "encoder-decoder.gguf")
    projector(folder / "projector.gguf")
