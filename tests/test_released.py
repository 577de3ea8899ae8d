"""Code that was written for version 0.1.0 still runs, and a seed gives what it gave there."""

import functools
import json

import pytest
from numpy.testing import assert_allclose

import echolift
import released
from public_api import exports

SNAPSHOT = json.loads(released.SNAPSHOT.read_text(encoding="utf-8"))
# Defaults that were a number, and are now chosen from the data.
AUTOMATIC = {("ELMClassifier", "n_units"), ("ELMRegressor", "n_units")}
AUTOMATIC |= {("backtest", "stride")}  # still 1 in every call that 0.1.0 took
AUTOMATIC |= {("ESNRegressor", "initial_state"), ("BPDC", "initial_state")}
AUTOMATIC |= {("Reservoir", "input_scaling")}  # None draws the same weights
# Its first row, whose lag is padding, no longer teaches.
MENDED = {"ESNRegressor, NVAR"}


def incompatibilities(old, new):
    """Return the parameters for which a call that suits `old` fails or differs under `new`."""

    def read(lines):
        words = [line.split(" ", 1) for line in lines]
        return {text.partition("=")[0]: (kind, text.partition("=")[2]) for kind, text in words}

    before, after = read(old), read(new)
    wrong = [
        name
        for name, (kind, default) in after.items()
        if name not in before and not default and not kind.startswith("var_")
    ]
    for place, (name, (kind, default)) in enumerate(before.items()):
        new_kind, new_default = after.get(name, (None, None))
        widened = new_kind == "positional_or_keyword" and not kind.startswith("var_")
        moved = kind.startswith("positional") and list(after)[place : place + 1] != [name]
        if moved or not (new_kind == kind or widened) or default not in ("", new_default):
            wrong.append(name)
    return wrong


@pytest.mark.parametrize(
    ("new", "wrong"),
    [
        (lambda a, b=1, *, c=2: 0, []),
        (lambda a=0, b=1, c=2, *, d=3, **more: 0, []),
        (lambda a, d=0, b=1, *, c=2: 0, ["b"]),
        (lambda a, *, b=1, c=2: 0, ["b"]),
        (lambda a, b=1, *, c=3: 0, ["c"]),
        (lambda a, b=1, *, c: 0, ["c"]),
        (lambda a, b=1: 0, ["c"]),
        (lambda a, /, b=1, *, c=2, d: 0, ["d", "a"]),
    ],
)
def test_the_comparison_of_signatures(new, wrong):
    old = released.signature(lambda a, b=1, *, c=2: 0)
    assert incompatibilities(old, released.signature(new)) == wrong


def test_names_and_signatures():
    exported, faults = exports(), {}
    for name, old in SNAPSHOT["names"].items():
        owner, _, member = name.rpartition(".")
        if name not in exported and not (
            isinstance(cls := exported.get(owner), type)
            and member in (*dir(cls), *getattr(cls, "__dataclass_fields__", ()))
        ):
            faults[name] = "is gone"
        elif old is not None:
            new = released.signature(functools.reduce(getattr, name.split("."), echolift))
            faults[name] = [p for p in incompatibilities(old, new) if (name, p) not in AUTOMATIC]
    assert {name: fault for name, fault in faults.items() if fault} == {}


@pytest.mark.parametrize("case", SNAPSHOT["attributes"])
def test_documented_attributes(case):
    model = released.fitted(case)[0]
    assert [name for name in SNAPSHOT["attributes"][case] if not hasattr(model, name)] == []


@pytest.mark.parametrize("command", SNAPSHOT["flags"])
def test_flags(command):
    assert set(SNAPSHOT["flags"][command]) - set(released.flags(command)) == set()


@pytest.mark.parametrize("case", SNAPSHOT["matrices"])
def test_a_seeded_reservoir_keeps_its_matrices(case):
    topology, n_units = case.split()
    # W is divided by its spectral radius, which an iteration finds to about eight digits.
    assert_allclose(released.matrices(topology, int(n_units)), SNAPSHOT["matrices"][case], 1e-7)


@pytest.mark.parametrize("case", sorted(set(SNAPSHOT["predictions"]) - MENDED))
def test_a_seeded_model_keeps_its_predictions(case):
    assert_allclose(released.predictions(case), SNAPSHOT["predictions"][case], 1e-7, 1e-8)
