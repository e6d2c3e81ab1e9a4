# SPDX-License-Identifier: MIT
"""The NumPy interface, against float64."""

import copy
import ctypes
import errno
import gc
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import ork
import pytest
from ork import _structures

TOLERANCE = {"fp16": 0.001, "int8": 0.02, "int4": 0.2}


def error(got, want):
    assert got.shape == want.shape
    return np.linalg.norm(got - want) / np.linalg.norm(want)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


FORMS = {
    "plain": lambda x: x,
    "float16": lambda x: x.astype(np.float16),
    "float32": lambda x: x.astype(np.float32),
    "long": lambda x: x.astype(np.longdouble),
    "big-endian": lambda x: x.astype(">f4"),
    "big-endian-16": lambda x: x.astype(">f2"),
    "transposed": lambda x: np.asfortranarray(x, np.float32),
    "sliced": lambda x: np.repeat(x.astype(np.float32), 2, -1)[..., ::2],
    "reversed": lambda x: np.flip(np.flip(x).astype(np.float32, order="C")),
    "unaligned": lambda x: unaligned(x.astype(np.float32)),
    "list": lambda x: x.tolist(),
}


def reference(q, k, v, mask=0, scale=None):
    scores = q @ np.swapaxes(k, -1, -2) * (q.shape[-1] ** -0.5 if scale is None else scale) + mask
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ v


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_arrays_as_people_have_them(form, rng, sim):
    w, bias, x = rng.normal(size=(70, 100)), rng.normal(size=70), rng.normal(size=(2, 3, 100))
    y, jobs = sim.jobs(ork.Linear(form(w), form(bias), "fp16"), form(x))
    assert jobs and y.dtype == np.float32 and error(y, x @ w.T + bias) < 0.001
    assert error(ork.matmul(form(x), form(w.T)), x @ w.T) < 0.001
    q, k, v, mask = (rng.normal(size=(2, 24, 24)) for _ in range(4))
    assert error(ork.attention(*map(form, (q, k, v, mask))), reference(q, k, v, mask)) < 0.002


@pytest.mark.parametrize("precision", TOLERANCE)
def test_layers_save_and_load(precision, rng, tmp_path):
    w, bias, x = rng.normal(size=(65, 200)), rng.normal(size=65), rng.normal(size=(9, 200))
    layer = ork.Linear(w, bias, precision)
    assert error(layer(x), x @ w.T + bias) < TOLERANCE[precision]
    layer.save(tmp_path / "a layer")
    assert [path.name for path in tmp_path.iterdir()] == ["a layer"]
    loaded = ork.Linear.load(tmp_path / "a layer")
    for other in loaded, pickle.loads(pickle.dumps(layer)), copy.deepcopy(layer):
        assert other.precision == precision and np.array_equal(other(x), layer(x))


def test_saving_keeps_what_is_at_the_path(tmp_path):
    layer, private, pipe = ork.Linear(np.eye(4)), tmp_path / "private", tmp_path / "pipe"
    private.touch(0o600)
    layer.save(private)
    assert private.stat().st_mode & 0o777 == 0o600 and ork.Linear.load(private).precision == "int8"
    os.mkfifo(pipe)
    for path in pipe, tmp_path, private / "below":
        with pytest.raises(OSError) as raised:
            layer.save(path)
        assert raised.value.filename == str(path)
    assert pipe.is_fifo() and len(list(tmp_path.iterdir())) == 2


def test_grouped_heads_must_be_asked_for():
    with pytest.raises(ValueError, match="4 heads.*enable_gqa"):
        ork.attention(np.ones((4, 3, 8)), np.ones((2, 5, 8)), np.ones((2, 5, 8)))


def test_damaged_files_are_named(rng, tmp_path):
    path = tmp_path / "layer"
    ork.Linear(rng.normal(size=(64, 64))).save(path)
    whole = path.read_bytes()
    for data in b"", b"text", whole[:-40], whole[:999] + b"junk" + whole[1003:]:
        path.write_bytes(data)
        with pytest.raises(ork.Error, match="no saved layer"):
            ork.Linear.load(path)
    with pytest.raises(FileNotFoundError, match="nowhere/layer"):
        ork.Linear([[1.0]]).save(tmp_path / "nowhere/layer")


SHAPES = [
    ((7,), (7,)),
    ((7,), (7, 5)),
    ((4, 7), (7,)),
    ((2, 4, 7), (7, 5)),
    ((7,), (3, 7, 5)),
    ((2, 1, 4, 7), (3, 7, 5)),
    ((0, 7), (7, 5)),
    ((4, 0), (0, 5)),
    ((4, 7), (7, 0)),
    ((33, 2100), (2100, 70)),
]


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_matmul_has_numpys_shapes(shapes, rng):
    a, b = (rng.integers(-128, 128, shape) for shape in shapes)
    for x, y in (a, b), (a.astype(np.int8), np.asfortranarray(b, np.int8)):
        got = ork.matmul(x, y)
        assert got.dtype == np.int32 and np.array_equal(got, a @ b)
    got = ork.matmul(a / 1, b)
    assert got.shape == np.shape(a @ b) and np.allclose(got, a @ b, 1e-5, 1)


def test_broadcast_operands_and_empty_inputs():
    ones = np.broadcast_to(np.float32(1), (40, 50))
    assert np.allclose(ork.Linear(ones)(ones), 50, 0.02)
    assert np.allclose(ork.matmul(ones, ones.T), 50)
    assert ork.Linear(ones)(np.empty((3, 0, 50))).shape == (3, 0, 40)
    assert ork.attention(ones[:0], ones, ones).shape == (0, 50)
    assert not ork.attention(ones, ones[:0], ones[:0]).any()


def test_attention_follows_pytorch(rng):
    q, k, v = (rng.normal(size=s) for s in ((2, 3, 4, 9, 16), (3, 2, 40, 16), (1, 2, 40, 24)))
    keys, values = np.repeat(k, 2, -3), np.repeat(v, 2, -3)
    seen = rng.random((3, 1, 1, 40)) < 0.7
    cases = [
        ({}, {}),
        ({"scale": 0.5}, {"scale": 0.5}),
        ({"scale": 0}, {"scale": 0}),
        ({"is_causal": True}, {"mask": np.where(np.tri(9, 40), 0, -np.inf)}),
        ({"attn_mask": seen}, {"mask": np.where(seen, 0, -np.inf)}),
        (
            {"attn_mask": np.where(seen, 0, np.finfo(float).min)},
            {"mask": np.where(seen, 0, -np.inf)},
        ),
        ({"attn_mask": np.ones((9, 1))}, {}),
    ]
    for ours, theirs in cases:
        got = ork.attention(q, k, v, enable_gqa=True, **ours)
        assert error(got, reference(q, keys, values, **theirs)) < 0.002


BAD = [
    (lambda: ork.Linear([1.0, 2.0]), ValueError, r"\[N\]\[K\]"),
    (lambda: ork.Linear([[np.nan]]), ork.Error, "NaN"),
    (lambda: ork.Linear([[1e300]]), ValueError, "range of float32"),
    (lambda: ork.Linear(np.empty((0, 4))), ork.Error, "N is 0"),
    (lambda: ork.Linear([[1]], [1, 2]), ValueError, "bias"),
    (lambda: ork.Linear([[1]], precision="int3"), ValueError, "int3"),
    (lambda: ork.Linear([[1]])([1, 2]), ValueError, r"\[\.\.\., 1\]"),
    (lambda: ork.Linear([[1]])([1j]), TypeError, "complex"),
    (lambda: ork.Linear([[1]])(np.ma.array([1], mask=True)), ValueError, "masked"),
    (lambda: ork.matmul([300], [1]), ValueError, "beyond int8"),
    (lambda: ork.matmul(["1"], [1]), TypeError, "real numbers"),
    (lambda: ork.matmul([1, 2], [1]), ValueError, "cannot be multiplied"),
    (lambda: ork.matmul(*np.full((2, 140000), -128)), ork.Error, "int32"),
    (lambda: ork.attention([[1]], [[1, 2]], [[1]]), ValueError, r"\(1, 2\)"),
    (lambda: ork.attention([[1]], [[1]], [[1]], [[1]]), TypeError, "make it bool"),
    (lambda: ork.attention([[1]], [[1]], [[1]], dropout_p=0.1), ValueError, "inference"),
    (
        lambda: ork.attention(np.ones((3, 1, 1)), *np.ones((2, 2, 1, 1)), enable_gqa=True),
        ork.Error,
        "heads",
    ),
]


@pytest.mark.parametrize("function, kind, text", BAD)
def test_bad_input_is_named(function, kind, text):
    with pytest.raises(kind, match=text):
        function()


def test_threads_share_layers_which_free_themselves(rng, sim):
    w, xs = rng.normal(size=(2048, 512)), rng.normal(size=(12, 40, 512))
    layer = ork.Linear(w)
    with ThreadPoolExecutor(4) as pool:
        assert error(np.array(list(pool.map(layer, xs))), xs @ w.T) < 0.02
    held, layer.cycle = sim.stat("mapped_bytes"), layer
    del layer
    gc.collect()
    assert sim.stat("mapped_bytes") <= held - w.size


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_needs_layers_of_its_own():
    layer = ork.Linear([[2.0]], precision="fp16")
    if not os.fork():
        status = 1
        try:
            layer([1])
        except ork.Error as failure:
            del layer
            status = failure.errno != errno.ECHILD or ork.Linear([[3.0]], None, "fp16")([1]) != 3
        finally:
            os._exit(int(np.any(status)))
    assert os.wait()[1] == 0 and layer([1]) == 2


@pytest.mark.parametrize("lacking, remedy", [("LD_PRELOAD", "ork-emulate"), ("LD_", "libork1")])
def test_what_is_missing_is_named(lacking, remedy):
    environment = {name: x for name, x in os.environ.items() if not name.startswith(lacking)}
    command = [sys.executable, "-c", "import ork; ork.matmul([1], [1])"]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert ended.returncode == 1 and remedy in ended.stderr.splitlines()[-1]


def test_structures_are_the_headers():
    facts = [f"ORK_PRECISION_{k.upper()} == {v}" for k, v in _structures.PRECISIONS.items()]
    facts += [f"ORK_{k.upper()} == {v}" for k, v in _structures.FORMATS.items()]
    for name, value in vars(_structures).items():
        if isinstance(value, int):
            facts.append(f"ORK_{name} == {value}")
        elif isinstance(value, type) and value.__module__ == _structures.__name__:
            tag = "struct ork" + "".join(f"_{c.lower()}" if c.isupper() else c for c in name)
            facts.append(f"sizeof({tag}) == {ctypes.sizeof(value)}")
            for field, kind in (x for x in value._fields_ if x[0] != "reserved"):
                member = f"(({tag} *)0)->{field}"
                facts.append(f"offsetof({tag}, {field}) == {getattr(value, field).offset}")
                facts.append(f"sizeof({member}) == {ctypes.sizeof(kind)}")
                facts.append(
                    f"_Generic({member}, float: 1, default: 0) == {int(kind is ctypes.c_float)}"
                )
    assert len(facts) > 200
    source = "#include <ork/attention.h>\n" + "".join(f'_Static_assert({x}, "");\n' for x in facts)
    include = Path(__file__).parents[2] / "libork/include"
    subprocess.run(
        ["cc", "-fsyntax-only", f"-I{include}", "-xc", "-"], input=source, text=True, check=True
    )
