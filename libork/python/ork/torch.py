# SPDX-License-Identifier: MIT
"""Moves a PyTorch model's inference to the NPU. Its parameters stay the truth."""

import errno
import functools
import gc
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd.forward_ad import unpack_dual
from torch.optim.optimizer import Optimizer, register_optimizer_step_post_hook
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from ._attention import attention
from ._library import Error
from ._linear import Linear, Precision

__all__ = ["accelerate"]

# Reading a weight to see whether it has changed takes as long as the CPU needs for a few rows.
LEAST_ROWS = 16
# Below this, the CPU is estimated to be faster.
LEAST_QUERIES = 128


class Copy(NamedTuple):
    layer: Linear | None  # None if the NPU does not take the weight
    precision: Precision
    identity: tuple[object, ...]
    sums: Tensor


# By weight, so that layers that are tied share one.
copies: Any = WeakIdKeyDictionary()
os.register_at_fork(after_in_child=copies.clear)


def forget(optimizer: Optimizer, *args: object) -> None:
    """PyTorch does not count the changes that its fused optimizers make."""
    for group in optimizer.param_groups:
        for weight in group["params"]:
            copies.pop(weight, None)


register_optimizer_step_post_hook(forget)


def is_plain(*tensors: Tensor | None) -> bool:
    """Whether nothing would notice that PyTorch did not compute with them."""
    if torch.is_autocast_enabled("cpu") or torch._C._is_tracing() or torch.compiler.is_compiling():
        return False
    # Inside an autograd Function, such as a checkpoint, whose results may get a gradient later.
    if not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled():
        return False
    return all(
        type(tensor) in (Tensor, nn.Parameter)
        and tensor.is_cpu
        and tensor.layout == torch.strided
        and not tensor.is_nested
        and tensor.dtype in (torch.float32, torch.float16, torch.bfloat16, torch.bool)
        and not (tensor.requires_grad and torch.is_grad_enabled())
        and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
        and unpack_dual(tensor).tangent is None  # type: ignore[no-untyped-call]
        for tensor in tensors
        if tensor is not None
    )


def to_numpy(tensor: Tensor) -> Any:
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)


def sums_of(weight: Tensor) -> Tensor:
    """Bits that show a change which PyTorch does not count, such as one through .data."""
    factors = torch.rand(weight.shape[1], generator=torch.Generator().manual_seed(1)) + 1
    return torch.mv(weight.detach(), factors.to(weight.dtype)).view(torch.uint8)


def pack(weight: Tensor, precision: Precision, again: bool = False) -> Linear | None:
    try:
        return Linear(to_numpy(weight), precision=precision)
    except Error as error:
        if error.errno in (errno.EDOM, errno.EINVAL, errno.E2BIG):
            return None
        if error.errno not in (errno.ENOMEM, errno.ENOSPC):
            raise
    # A module and its new forward refer to each other, so a deleted model may still hold room.
    return None if again or not gc.collect() else pack(weight, precision, True)


def layer_of(weight: Tensor, precision: Precision, frozen: bool) -> Linear | None:
    version = None if weight.is_inference() else weight._version
    identity = (version, weight.data_ptr(), weight.shape, weight.stride(), weight.dtype)
    copy: Copy | None = copies.get(weight)
    if copy and (copy.precision, copy.identity) == (precision, identity):
        if (frozen and version is not None) or torch.equal(copy.sums, sums_of(weight)):
            return copy.layer
    copies[weight] = copy = None  # to make room
    layer = pack(weight, precision)
    copies[weight] = Copy(layer, precision, identity, sums_of(weight))
    return layer


def linear(module: nn.Linear, precision: Precision, frozen: bool, input: Tensor) -> Tensor:
    weight, layer = module.weight, None
    if (
        is_plain(input, weight, module.bias)
        and isinstance(weight, nn.Parameter)
        and input.dtype == weight.dtype
        and input.shape[-1:] == weight.shape[1:]
        and (frozen or input.numel() >= LEAST_ROWS * weight.shape[1])
    ):
        layer = layer_of(weight, precision, frozen)
    if not layer:
        return nn.Linear.forward(module, input)
    output = torch.from_numpy(layer(to_numpy(input)))
    return (output if module.bias is None else output.add_(module.bias)).to(input.dtype)


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    **options: Any,
) -> Tensor | None:
    if dropout_p or not is_plain(query, key, value, attn_mask) or query.dim() < 2:
        return None
    if query.shape[-2] < LEAST_QUERIES or options.keys() - {"scale", "enable_gqa"}:
        return None
    q, k, v = map(to_numpy, (query, key, value))
    mask = None if attn_mask is None else to_numpy(attn_mask)
    try:
        output = attention(q, k, v, mask, 0, is_causal, **options)
    except ValueError:
        return None
    except Error as error:
        if error.errno not in (errno.EINVAL, errno.E2BIG, errno.ENOTSUP):
            raise
        return None
    return torch.from_numpy(output).to(query.dtype)


class Attending(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        ours = func is nn.functional.scaled_dot_product_attention
        output = attend(*args, **kwargs or {}) if ours else None
        return func(*args, **kwargs or {}) if output is None else output


def attending(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
    with Attending():
        return type(module).forward(module, *args, **kwargs)


def calls_sdpa(module: nn.Module) -> bool:
    """By the names that models use, since only a run could tell."""
    kind = getattr(getattr(module, "config", None), "_attn_implementation", "sdpa")
    return (
        type(module).__name__.endswith(("Attention", "Attn"))
        and kind == "sdpa"
        and not isinstance(module, nn.MultiheadAttention)
        and any(
            isinstance(child, nn.Linear) or not list(child.children()) and list(child.parameters())
            for child in module.children()
        )
    )


def do_nothing(*args: object) -> None:
    pass


def accelerate(model: nn.Module, precision: Precision = "int8", frozen: bool = False) -> list[str]:
    """Changes the model in place, and returns the names of the modules that now use the NPU.

    With frozen, you promise not to change weights through .data or NumPy. Then they are not read
    at each call, and single rows go to the NPU too.
    """
    # This one uses its layer's weight, and never the layer.
    bypassed = {m.out_proj for m in model.modules() if isinstance(m, nn.MultiheadAttention)}
    moved = []
    for name, module in model.named_modules():
        # Another library's replacement of forward stays.
        if getattr(vars(module).get("forward"), "func", None) not in (linear, attending):
            if "forward" in vars(module):
                continue
        if isinstance(module, nn.TransformerEncoderLayer):
            # With no hook, it would bypass its layers too.
            module.register_forward_pre_hook(do_nothing)
        if isinstance(module, nn.Linear) and type(module).forward is nn.Linear.forward:
            with torch.no_grad():
                weight = module.weight
                if module in bypassed or not isinstance(weight, nn.Parameter):
                    continue
                if not is_plain(weight) or not layer_of(weight, precision, frozen):
                    continue
            setattr(module, "forward", functools.partial(linear, module, precision, frozen))
        elif calls_sdpa(module):
            setattr(module, "forward", functools.partial(attending, module))
        else:
            continue
        moved.append(name)
    return moved
