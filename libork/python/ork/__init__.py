# SPDX-License-Identifier: MIT
"""Matrix multiplication and attention on the RK3588's NPU, with every result checked."""

from ._attention import attention
from ._library import Error
from ._linear import Linear
from ._matmul import matmul

__all__ = ["Error", "Linear", "attention", "matmul"]
