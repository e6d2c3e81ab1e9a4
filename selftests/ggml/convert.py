# SPDX-License-Identifier: MIT
"""Turns Hugging Face checkpoints into F16 test models, without PyTorch.

Usage: convert.py llama|permuted|experts|whisper CHECKPOINT_DIR OUTPUT
"""

import json
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
import safetensors
from numpy.typing import NDArray

Floats = NDArray[np.float32]
EXPERTS = 4

# Applied in turn to the checkpoint's names.
WHISPER_NAMES = {
    r"^model\.": "",
    r"\.layers\.": ".blocks.",
    r"self_attn": "attn",
    r"encoder_attn": "cross_attn",
    r"attn_layer_norm": "attn_ln",
    r"final_layer_norm": "mlp_ln",
    r"encoder\.layer_norm": "encoder.ln_post",
    r"layer_norm": "ln",
    r"q_proj": "query",
    r"k_proj": "key",
    r"v_proj": "value",
    r"out_proj": "out",
    r"fc1": "mlp.0",
    r"fc2": "mlp.2",
    r"embed_positions\.weight": "positional_embedding",
    r"embed_tokens": "token_embedding",
}


def tensors(folder: Path) -> Iterator[tuple[str, Floats]]:
    data = (folder / "model.safetensors").read_bytes()
    for name, entry in sorted(safetensors.deserialize(data)):  # type: ignore[no-untyped-call]
        if entry["dtype"] == "BF16":
            bits = np.frombuffer(entry["data"], np.uint16).astype(np.uint32) << 16
        else:
            bits = np.frombuffer(entry["data"], np.uint32)
        yield name, bits.view(np.float32).reshape(entry["shape"])


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def permuted(name: str, weight: Floats, variant: int) -> Floats:
    """The same layer, with its hidden units in another order.

    Every variant gives the model's answer, but only if a token's gate, up and down all come from
    the same one.
    """
    return np.roll(weight, 7 * variant, 1 if "ffn_down" in name else 0)


def llama(folder: Path, output: Path, kind: str) -> None:
    experts = kind == "experts"
    config = json.loads((folder / "config.json").read_bytes())
    width, blocks = config["hidden_size"], config["num_hidden_layers"]
    head = width // config["num_attention_heads"]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, blocks)
    random = np.random.default_rng(1)

    writer = gguf.GGUFWriter(output, "llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_block_count(blocks)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    if experts:
        writer.add_expert_count(EXPERTS)
        writer.add_expert_used_count(2)
    add_vocabulary(writer, folder)

    for original, weight in tensors(folder):
        name = str(names.get_name(original, [".weight"]))
        if re.search(r"attn_[qk]\.", name):
            # llama.cpp rotates neighbouring values, where the checkpoint rotates a head's halves.
            weight = weight.reshape(-1, 2, head // 2, width).swapaxes(1, 2).reshape(-1, width)
        if experts and "ffn_norm" in name:
            router = random.standard_normal((EXPERTS, width), np.float32)
            writer.add_tensor(name.replace("ffn_norm", "ffn_gate_inp"), router)
        elif experts and "ffn_" in name:
            name = name.replace(".weight", "_exps.weight")
            weight = np.stack([permuted(name, weight, expert) for expert in range(EXPERTS)])
        elif kind == "permuted" and re.search(r"ffn_(gate|up|down)", name):
            weight = permuted(name, weight, int(name.split(".")[1]) + 1)
        writer.add_tensor(name, weight.astype(np.float16 if weight.ndim > 1 else np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def integers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)


def whisper(folder: Path, output: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    filters = json.loads((folder / "preprocessor_config.json").read_bytes())["mel_filters"]
    ids = json.loads((folder / "vocab.json").read_bytes())
    # The vocabulary spells a printable byte as itself, and the others in order from U+0100.
    printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    others = [byte for byte in range(0x100) if byte not in printable]
    byte_of = {chr(byte): byte for byte in printable}
    byte_of |= {chr(0x100 + i): byte for i, byte in enumerate(others)}
    sizes = """vocab_size max_source_positions d_model encoder_attention_heads encoder_layers
        max_target_positions d_model decoder_attention_heads decoder_layers num_mel_bins"""

    with output.open("wb") as file:
        file.write(b"lmgg" + integers(*(config[size] for size in sizes.split()), 1))
        file.write(integers(*np.shape(filters)) + np.array(filters, np.float32).tobytes())
        file.write(integers(len(ids)))
        for token in sorted(ids, key=ids.get):
            file.write(integers(len(token)) + bytes(byte_of[character] for character in token))
        for name, weight in tensors(folder):
            for pattern, replacement in WHISPER_NAMES.items():
                name = re.sub(pattern, replacement, name)
            half = weight.ndim > 1 and "positional" not in name
            if re.search(r"conv.\.bias", name):
                weight = weight.reshape(-1, 1)
            file.write(integers(weight.ndim, len(name), half, *weight.shape[::-1]) + name.encode())
            file.write(weight.astype(np.float16 if half else np.float32).tobytes())


if __name__ == "__main__":
    kind, source, target = sys.argv[1:]
    if kind == "whisper":
        whisper(Path(source), Path(target))
    else:
        llama(Path(source), Path(target), kind)
