"""Benchmark problems, generated on demand."""

from .dynamical import (
    chen,
    chua,
    henon,
    kuramoto_sivashinsky,
    lorenz,
    lorenz96,
    mackey_glass,
    narma,
    roessler,
)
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
