import os
import tracemalloc

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import echolift
from echolift import ESNRegressor, Reservoir, Ridge, _core
from echolift._core import runtime
from processes import python


def test_show_config_names_the_best_instruction_set(capsys):
    echolift.show_config()
    assert (os.environ.get("ECHOLIFT_ISA") or _core.available[0]) == _core.isa
    assert f"instruction set: {_core.isa}" in capsys.readouterr().out


def test_an_unknown_instruction_set_is_refused():
    output = python("from echolift import Ridge", ECHOLIFT_ISA="z80").communicate(timeout=300)[0]
    assert "ECHOLIFT_ISA='z80' cannot run here" in output


def test_threads_follow_threadpoolctl():
    with threadpool_limits(1):
        assert runtime.max_threads() == 1


def test_a_forked_child_finishes_with_the_same_result():
    code = """
        import multiprocessing, numpy as np, echolift
        X = np.random.default_rng(0).normal(size=(5000, 1))
        def work():
            model = echolift.ESNRegressor(echolift.Reservoir(100), random_state=0)
            return model.fit(X, X**2).predict(X)
        parent = work()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print("same", np.array_equal(parent, pool.apply_async(work).get(120)))
    """
    assert "same True" in python(code, OMP_NUM_THREADS="2").communicate(timeout=300)[0]


def test_ctrl_c_stops_a_long_compiled_loop():
    code = """
        import signal, threading, os, numpy as np, echolift
        X = np.sin(np.arange(300.0))[:, None]
        model = echolift.ESNRegressor(echolift.Reservoir(1000, density=1.0), random_state=0)
        model.fit(X[:-1], X[1:])
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        model.generate(4_000_000)
    """
    process = python(code)
    try:
        assert "KeyboardInterrupt" in process.communicate(timeout=120)[0]
    finally:
        process.kill()


def test_verbose_draws_a_bar(rng, capsys):
    X = rng.normal(size=(3000, 1))
    ESNRegressor(Reservoir(20), verbose=True).fit(X, X)
    assert "3000/3000" in capsys.readouterr().err


class OnDisk:
    """Slices like zarr or h5py, and refuses to be read whole."""

    def __init__(self, values):
        self.values, self.shape, self.dtype = values, values.shape, values.dtype

    def __getitem__(self, rows):
        part = self.values[rows]
        assert len(part) < len(self.values)
        return part.copy()

    def __len__(self):
        return len(self.values)


@pytest.mark.parametrize(
    "model", [ESNRegressor(Reservoir(40), Ridge(1.0), random_state=0), Ridge()]
)
def test_arrays_on_disk_are_read_in_blocks(rng, monkeypatch, model):
    monkeypatch.setattr(echolift._utils.runtime, "BLOCK_BYTES", 1 << 18)
    X = rng.normal(size=(600_000, 2))
    y = X[:, 0] * X[:, 1]
    tracemalloc.start()
    model.fit(OnDisk(X), OnDisk(y))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    found = model.predict(OnDisk(X))
    np.testing.assert_array_equal(found, model.fit(X, y).predict(X))


def test_many_sequences_on_disk_are_not_read_whole(rng):
    X, y = rng.normal(size=(50, 30, 2)), rng.normal(size=(50, 30))
    model = ESNRegressor(Reservoir(10), random_state=0)
    found = model.fit(OnDisk(X), OnDisk(y)).predict(OnDisk(X))
    np.testing.assert_array_equal(found, model.fit(X, y).predict(X))
