# SPDX-License-Identifier: MIT
import os

import numpy as np
import pytest


class Simulator:
    """Through os, since the emulator serves only the plainest calls on its control file."""

    def stat(self, name):
        control = os.open("/dev/ork_sim", os.O_RDONLY)
        lines = os.read(control, 4096).decode().splitlines()
        os.close(control)
        return int(dict(line.split() for line in lines)[name])

    def command(self, text):
        control = os.open("/dev/ork_sim", os.O_WRONLY)
        os.write(control, text.encode())
        os.close(control)

    def jobs(self, function, *args, **kwargs):
        """What the function returns, and how many jobs it made."""
        before = self.stat("kicks")
        return function(*args, **kwargs), self.stat("kicks") - before


@pytest.fixture
def sim():
    import ork

    # The first open has jobs of its own.
    ork.matmul([1], [1])
    simulator = Simulator()
    yield simulator
    simulator.command("clear")


@pytest.fixture
def rng():
    return np.random.default_rng(1)
