# SPDX-License-Identifier: MIT
"""Accelerated models, against themselves on the CPU."""

import copy
import errno
import gc
import io
import os
import subprocess
import wave
import weakref
from pathlib import Path

import numpy as np
import ork.torch
import pytest
import torch
import transformers
from ork.torch import accelerate
from torch import nn
from torch.utils.checkpoint import checkpoint

FAULTS = "fault random seed=1 rate=20 kinds=drop,hole,late,stall,noirq,corrupt,reset"


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(1)
    torch.set_num_threads(1)


def error(got, want):
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    return ((got.float() - want.float()).norm() / want.float().norm()).item()


def exact(layer, x):
    return nn.functional.linear(x, layer.weight, layer.bias)


CHANGES = {
    "load_state_dict": lambda m: m.load_state_dict(nn.Linear(64, 48).state_dict()),
    "assigning": lambda m: m.load_state_dict(nn.Linear(64, 48).state_dict(), assign=True),
    "in place": lambda m: m.weight.mul_(-1),
    "through data": lambda m: m.weight.data.mul_(-1),
    "one value": lambda m: m.weight.data[5, 7].fill_(9),
    "the bias": lambda m: m.bias.data.add_(1),
    "the type": lambda m: m.to(torch.bfloat16),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_parameters_stay_the_truth(change, mode, sim):
    with mode():
        layer, x = nn.Linear(64, 48), torch.randn(2, 20, 64)
        before = copy.deepcopy(layer.state_dict())
        assert accelerate(layer) == [""]
        torch.testing.assert_close(layer.state_dict(), before, rtol=0, atol=0)
        layer(x)
        change(layer)
        x = x.to(layer.weight.dtype)
        y, jobs = sim.jobs(layer, x)
        assert jobs and error(y, exact(layer, x)) < 0.03


@pytest.mark.parametrize("kind", [torch.optim.SGD, torch.optim.AdamW, torch.optim.Adagrad])
@pytest.mark.parametrize("way", ["foreach", "fused"])
def test_frozen_layers_see_optimizers(kind, way, sim):
    layer, x = nn.Linear(64, 48), torch.randn(20, 64)
    accelerate(layer, frozen=True)
    layer(x).square().sum().backward()
    with torch.no_grad():
        layer(x)
        kind(layer.parameters(), lr=0.1, **{way: True}).step()
        layer.zero_grad()
        y, jobs = sim.jobs(layer, x)
        assert jobs and error(y, exact(layer, x)) < 0.03


@torch.no_grad()
def test_a_deleted_model_makes_room(monkeypatch):
    def one_at_a_time(*args, **kwargs):
        if first() is not None:
            raise ork.Error(errno.ENOSPC, "no room")
        return ork.Linear(*args, **kwargs)

    gc.disable()
    try:
        layer = nn.Linear(64, 48)
        accelerate(layer)
        first = weakref.ref(ork.torch.copies[layer.weight].layer)
        del layer
        monkeypatch.setattr(ork.torch, "Linear", one_at_a_time)
        was_held = first() is not None
        assert was_held and accelerate(nn.Linear(64, 48)) == [""]
    finally:
        gc.enable()


@torch.no_grad()
def test_tied_layers_and_copies(sim):
    model, x = nn.Sequential(nn.Linear(64, 64), nn.Linear(64, 64)), torch.randn(1, 64)
    model[1].weight = model[0].weight
    assert accelerate(model, frozen=True) == accelerate(model, frozen=True) == ["0", "1"]
    file = io.BytesIO()
    torch.save(model, file)
    others = copy.deepcopy(model), torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    model[0].weight.mul_(2)
    for each in model, *others:
        y, jobs = sim.jobs(each, x)
        assert each[0].weight is each[1].weight and jobs == 2
        assert error(y, exact(each[1], exact(each[0], x))) < 0.03


@pytest.mark.filterwarnings("ignore:.*(jit|deprecated)")
def test_what_pytorch_must_see_runs_as_before(sim):
    layer, x = nn.Linear(64, 48), torch.randn(20, 64)
    plain = copy.deepcopy(layer)
    accelerate(layer)
    before = sim.stat("kicks")
    for each in layer, plain:
        each(x).square().sum().backward()
        checkpoint(each, x.clone().requires_grad_(), use_reentrant=True).square().sum().backward()
    assert torch.equal(layer.weight.grad, plain.weight.grad)
    with torch.no_grad():
        assert torch.equal(torch.jit.trace(layer, x, check_trace=False)(-x), plain(-x))
        assert error(torch.vmap(layer)(x[None])[0], plain(x)) < 1e-6
        with torch.autocast("cpu"):
            assert torch.equal(layer(x), plain(x))
        layer.weight[0, 0] = torch.inf
        assert torch.equal(layer(x), exact(layer, x))
    assert sim.stat("kicks") == before


@pytest.mark.filterwarnings("ignore:.*fork")
@torch.no_grad()
def test_a_child_packs_for_itself(sim):
    layer, x = nn.Linear(64, 48), torch.randn(20, 64)
    accelerate(layer)
    if not os.fork():
        status = 1
        try:
            status = not 1e-4 < error(layer(x), exact(layer, x)) < 0.03
        finally:
            os._exit(status)
    assert os.wait()[1] == 0 and sim.jobs(layer, x)[1] == 1


@torch.no_grad()
def test_only_what_moves_is_listed(sim):
    model = nn.TransformerEncoderLayer(64, 4, 96, batch_first=True).eval()
    x = torch.randn(1, 20, 64)
    want = model(x)
    assert accelerate(model) == ["linear1", "linear2"]
    got, jobs = sim.jobs(model, x)
    assert jobs == 2 and error(got, want) < 0.02


@torch.no_grad()
def test_sentence_embeddings(sim):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    prose = Path("/usr/share/games/fortunes/literature").read_text()
    texts = ["The cat sat on the mat.", prose[:300], prose[1000:1700]]
    inputs = transformers.AutoTokenizer.from_pretrained(name)(
        texts, padding=True, return_tensors="pt"
    )
    model = transformers.AutoModel.from_pretrained(name)

    def embed():
        return (model(**inputs).last_hidden_state * inputs.attention_mask[..., None]).sum(1)

    want = embed()
    assert len(accelerate(model)) >= 6 * 7
    for faults in "clear", FAULTS:
        sim.command(faults)
        got, jobs = sim.jobs(embed)
        cosine = torch.cosine_similarity(got, want).min().item()
        print(f"MiniLM: cosine {cosine:.5f}, in {jobs} jobs")
        # Six layers, with six matmuls and two products of attention.
        assert cosine >= 0.999 and jobs >= 6 * 8
    assert sim.stat("faults_fired") > 5


@torch.no_grad()
def test_whisper_transcribes(sim, tmp_path):
    name, path = "openai/whisper-tiny", str(tmp_path / "speech.wav")
    text = "The quick brown fox jumps over the lazy dog."
    subprocess.run(["flite", "-voice", "slt", "-t", text, path], check=True)
    with wave.open(path) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
    processor = transformers.WhisperProcessor.from_pretrained(name)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    features = processor(samples, sampling_rate=16000, return_tensors="pt").input_features

    def transcribe():
        return processor.batch_decode(
            model.generate(features, language="en"), skip_special_tokens=True
        )

    want = transcribe()
    assert "lazy dog" in want[0]
    accelerate(model)
    sim.command(FAULTS)
    fired = sim.stat("faults_fired")
    got, jobs = sim.jobs(transcribe)
    assert got == want and jobs >= 4 * 8 and sim.stat("faults_fired") > fired + 5
