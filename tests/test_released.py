"""Code that was written for an earlier release still runs, and a seed gives what it gave there."""

import functools
import json

import pytest
from numpy.testing import assert_allclose

import echolift
import released
from public_api import exports

SNAPSHOTS = {
    path.stem: json.loads(path.read_text(encoding="utf-8"))
    for path in sorted(released.FOLDER.glob("*.json"))
}
# The defaults that have changed on purpose, from a fixed value to an automatic choice.
AUTOMATIC = {
    ("ELMClassifier", "n_units"): "None",
    ("ELMRegressor", "n_units"): "None",
    ("backtest", "stride"): "None",  # still 1 in every call that the first release took
    ("ESNRegressor", "initial_state"): "'auto'",
    ("BPDC", "initial_state"): "'auto'",
    ("Stream", "guard"): "'auto'",
    ("Fleet", "guard"): "'auto'",
    # None draws the same weights as the number did.
    ("Reservoir", "input_scaling"): "None",
    ("ES2N", "input_scaling"): "None",
    ("IPReservoir", "input_scaling"): "None",
    ("ReservoirBank", "input_scaling"): "None",
}
# Its first row, whose lag is padding, is no longer learnt.
MENDED = {"ESNRegressor, NVAR"}
# Never documented: the snapshot took the name from the page on growing networks.
INTERNAL = {("AutoForecaster", "errors_")}


def cases(section, exempt=()):
    """Return a mark that runs a test on each entry of one section, in every snapshot."""
    entries = [
        pytest.param(case, expected, id=f"{release}: {case}")
        for release, snapshot in SNAPSHOTS.items()
        for case, expected in snapshot[section].items()
        if case not in exempt
    ]
    return pytest.mark.parametrize(("case", "expected"), entries)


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


def with_changed_defaults(name, old):
    """Return an old signature with the defaults of AUTOMATIC, so that all else is still held."""
    heads = [line.partition("=")[0] for line in old]
    defaults = [AUTOMATIC.get((name, head.split()[1])) for head in heads]
    return [
        line if default is None else f"{head}={default}"
        for line, head, default in zip(old, heads, defaults, strict=True)
    ]


def has_member(exported, name):
    """Tell whether a class has a member. One that ends in an underscore may need a fit."""
    owner, _, member = name.rpartition(".")
    if not isinstance(cls := exported.get(owner), type):
        return False
    if member in (*dir(cls), *getattr(cls, "__dataclass_fields__", ())):
        return True
    needs_fit = member.endswith("_") and owner in released.CASES
    return needs_fit and hasattr(released.fitted(owner)[0], member)


@pytest.mark.parametrize("release", SNAPSHOTS)
def test_names_and_signatures(release):
    exported, faults = exports(), {}
    for name, old in SNAPSHOTS[release]["names"].items():
        if name not in exported and not has_member(exported, name):
            faults[name] = "is gone"
        elif old is not None:
            new = released.signature(functools.reduce(getattr, name.split("."), echolift))
            faults[name] = incompatibilities(with_changed_defaults(name, old), new)
    assert {name: fault for name, fault in faults.items() if fault} == {}


@cases("attributes")
def test_documented_attributes(case, expected):
    model = released.fitted(case)[0]
    missing = [name for name in expected if not hasattr(model, name)]
    assert [name for name in missing if (case, name) not in INTERNAL] == []


@cases("flags")
def test_flags(case, expected):
    assert set(expected) - set(released.flags(case)) == set()


@cases("matrices")
def test_a_seeded_reservoir_keeps_its_matrices(case, expected):
    topology, n_units = case.split()
    # W is divided by its spectral radius, which an iteration finds to about eight digits.
    assert_allclose(released.matrices(topology, int(n_units)), expected, 1e-7)


@cases("predictions", exempt=MENDED)
def test_a_seeded_model_keeps_its_predictions(case, expected):
    assert_allclose(released.predictions(case), expected, 1e-7, 1e-8)
