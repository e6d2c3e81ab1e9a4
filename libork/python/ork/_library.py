# SPDX-License-Identifier: MIT
"""libork.so.1, and the one context and pool of threads that a process has."""

import ctypes
import errno
import functools
import os
import threading
from typing import Any, NamedTuple

from . import _structures

REMEDY = "install the package libork1, or run 'sudo make install' in ork_npu's source"


class Error(OSError):
    """A failure of libork's. Its errno is one of those that the manual lists."""


@functools.cache
def library() -> ctypes.CDLL:
    try:
        found = ctypes.CDLL("libork.so.1")
    except OSError as error:
        raise Error(errno.ENOENT, f"{error}; {REMEDY}") from None
    if not hasattr(found, "ork_attention_run"):
        raise Error(errno.EPROTO, f"libork.so.1 is older than this package; {REMEDY}")
    return found


def call(name: str, *arguments: Any) -> None:
    """Calls a function whose last parameter is its error. ctypes releases the GIL meanwhile."""
    error = _structures.Error()
    if getattr(library(), name)(*arguments, ctypes.byref(error)):
        raise Error(-error.code, error.message.decode(errors="replace"))


class Device(NamedTuple):
    """Never closed, so that no layer can outlive it."""

    context: ctypes.c_void_p
    threads: ctypes.c_void_p


_device: Device | None = None
_lock = threading.Lock()


def device() -> Device:
    global _device
    with _lock:
        if not _device:
            new = Device(ctypes.c_void_p(), ctypes.c_void_p())
            call("ork_context_create", None, ctypes.byref(new.context))
            call("ork_threads_create", 0, ctypes.byref(new.threads))
            _device = new
        return _device


def _forget_device() -> None:
    global _device, _lock
    _device, _lock = None, threading.Lock()


os.register_at_fork(after_in_child=_forget_device)
