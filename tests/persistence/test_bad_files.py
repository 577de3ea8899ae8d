"""Damaged, foreign, old and new files."""

import io
import json
import pickle
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from echolift import load, save
from echolift.persistence import archive, objects
from echolift.tables import Step


def rewrite(path, change, compression=zipfile.ZIP_STORED):
    """Let `change` edit the document, the model's state and the members of a saved file."""
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()}
    document = json.loads(members["model.json"])
    change(document, document["model"]["state"], members)
    members["model.json"] = json.dumps(document)
    with zipfile.ZipFile(path, "w", compression) as new:
        for name, data in members.items():
            new.writestr(name, data)


def npy(values):
    buffer = io.BytesIO()
    np.save(buffer, values)
    return buffer.getvalue()


@pytest.fixture
def saved(toy, path):
    save(toy().fit(), path)
    return path


def test_every_truncation_is_refused(saved):
    whole = saved.read_bytes()
    for length in range(0, len(whole), 13):
        saved.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="truncated"):
            load(saved)


def test_a_flipped_bit_is_refused_or_harmless(saved, rng):
    whole = saved.read_bytes()
    for position in rng.choice(len(whole), 300, replace=False):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << rng.integers(8)
        saved.write_bytes(damaged)
        try:
            model = load(saved)
        except ValueError as error:
            assert saved.name in str(error)
        else:
            save(model, saved)
            assert saved.read_bytes() == whole


def test_foreign_files(path):
    with pytest.raises(FileNotFoundError):
        load(path)
    other_zip = io.BytesIO()
    np.savez(other_zip, a=np.ones(2))
    for data in (pickle.dumps([1]), b"a,b\n1,2\n", other_zip.getvalue()):
        path.write_bytes(data)
        with pytest.raises(ValueError, match="not an echolift file"):
            load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d, s, m: d.update(version=99), "newer format version 99.*upgrade"),
        (lambda d, s, m: d.update(version="1"), "version, '1', is not valid"),
        (lambda d, s, m: d.update(format="other"), "not an echolift file"),
        (lambda d, s, m: d.update(model=[1]), "no estimator"),
        (lambda d, s, m: d["model"].update({"class": "Path"}), "'Path' is unknown"),
        (lambda d, s, m: s.update(size={"type": "new"}), "model.size.*'new' is unknown"),
        (lambda d, s, m: s.update(fit=1), "fit is part of the class"),
        (lambda d, s, m: s.pop("coef_"), "coef_ is missing"),
        (lambda d, s, m: s.update(edges_=s["coef_"]), "named twice"),
        (lambda d, s, m: m.pop("arrays/0.npy"), "model.coef_.*no item"),
    ],
)
def test_bad_documents(saved, change, message):
    rewrite(saved, change)
    with pytest.raises(ValueError, match=message):
        load(saved)


def test_compressed_members_are_refused(saved):
    rewrite(saved, lambda *parts: None, zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="compressed"):
        load(saved)


@pytest.mark.parametrize(
    ("member", "data", "message"),
    [
        (0, npy(np.ones((4, 2))), r"coef_.*shape \[4, 2\]"),
        (0, npy(np.full((3, 2), "a")), "coef_.*dtype U1"),
        (0, npy(np.full((3, 2), np.nan)), "coef_.*NaN"),
        (0, npy(np.full((3, 2), None)), "pickled"),
        (
            0,
            npy(np.ones((3, 2))).replace(b"(3, 2), }" + b" " * 12, b"(3000000000000, 2), }"),
            "claims",
        ),
        (2, npy(np.int32([0, 1, 3])), "weights_.*out of range"),
        (2, npy(np.int32([0, -1, 2])), "weights_.*out of range"),
        (3, npy(np.int32([0, 9, 2, 3])), "weights_.*pointers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arrays(saved, member, data, message):
    rewrite(saved, lambda d, s, members: members.update({f"arrays/{member}.npy": data}))
    with pytest.raises(ValueError, match=message):
        load(saved)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("n_features_in_", 5, r"coef_ has shape \(3, 2\), but n_features_in_ is 5"),
        ("n_features_in_", "2", "must be an integer"),
        ("coef_", np.ones(3), "must be 2-dimensional"),
        ("coef_", 1.0, "must be an array"),
        ("coef_", np.full((3, 2), np.inf), "coef_ holds NaN or infinity"),
        ("coef_", np.full((3, 2), "1"), "not numbers"),
        ("weights_", np.ones((3, 4)), r"weights_ has shape \(3, 4\), but coef_ has"),
        ("edges_", np.zeros((1, 3), int), "must be 2 long"),
        ("edges_", np.array([[0, 3]]), "an edge leads nowhere"),
        ("part_", Step("month"), "part_.coef_ is missing"),
    ],
)
def test_attributes_that_disagree(toy, path, name, value, message):
    model = toy().fit()
    setattr(model, name, value)
    save(toy(model), path)
    with pytest.raises(ValueError, match=f"in model.payload, .*{message}"):
        load(path)


def test_a_parameter_newer_than_the_file_takes_its_default(toy, path):
    save(toy(size=9).fit(), path)
    rewrite(path, lambda d, state, m: state.pop("size"))
    assert load(path).size == 3
    save(Step("month"), path)
    rewrite(path, lambda d, state, m: state.pop("unit"))
    with pytest.raises(ValueError, match="unit is missing"):
        load(path)


def test_migrations_bring_old_files_up_to_date(saved, monkeypatch):
    current = objects.VERSION
    for module in (archive, objects):
        monkeypatch.setattr(module, "VERSION", current + 1)
    monkeypatch.setitem(
        objects.MIGRATIONS, current, lambda name, state: (name, state | {"new_": 1})
    )
    assert load(saved).new_ == 1
    save(load(saved).set_params(size=4), saved)
    rewrite(saved, lambda d, state, m: state.update(new_=2))
    assert load(saved).new_ == 2


KILLED_WHILE_SAVING = """
import os, signal, sys
import numpy as np
from echolift import save
from echolift.tables import Step

write = np.save
def write_and_die(*arguments, **options):
    write(*arguments, **options)
    os.kill(os.getpid(), signal.SIGKILL)
np.save = write_and_die
save(Step("number", [np.ones(100_000), np.ones(5)]), sys.argv[1])
"""


def test_a_process_killed_during_save_leaves_the_old_file(saved):
    old = saved.read_bytes()
    child = subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, saved], check=False)
    assert child.returncode == -signal.SIGKILL
    assert saved.read_bytes() == old
    (partial,) = set(saved.parent.iterdir()) - {saved}
    assert partial.stat().st_size > 700_000
