"""Benchmark problems, generated on demand."""

from .dynamical import henon, mackey_glass, narma
from .flows import chen, chua, kuramoto_sivashinsky, lorenz, lorenz96, roessler
from .shapes import double_moon, two_spirals, xor
from .spikes import jittered_spikes

__all__ = [
    "chen",
    "chua",
    "double_moon",
    "henon",
    "jittered_spikes",
    "kuramoto_sivashinsky",
    "lorenz",
    "lorenz96",
    "mackey_glass",
    "narma",
    "roessler",
    "two_spirals",
    "xor",
]
