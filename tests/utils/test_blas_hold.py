"""Holding BLAS to one thread leaves every other limit as it was."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from threadpoolctl import ThreadpoolController, threadpool_limits

from echolift._core import runtime as core
from echolift._utils import runtime
from echolift._utils.runtime import one_blas_thread

POOLS = ThreadpoolController().select(internal_api="openblas").lib_controllers
pthreads = pytest.mark.skipif(
    {pool.threading_layer for pool in POOLS} != {"pthreads"}, reason="needs OpenBLAS's own threads"
)


def limits():
    return {pool.get_num_threads() for pool in POOLS}


def on(thread, function, *args):
    return thread.submit(function, *args).result()


@pytest.fixture
def other():
    with ThreadPoolExecutor(1) as thread:
        yield thread


@pthreads
def test_holds_that_overlap_restore_the_limit(other):
    with threadpool_limits(3, "blas"):
        late = one_blas_thread()
        with one_blas_thread():
            on(other, late.__enter__)
        assert limits() == {1}
        on(other, late.__exit__, None, None, None)
        assert limits() == {3}


@pthreads
def test_a_hold_on_another_thread_leaves_the_user_in_control(other):
    on(other, one_blas_thread()(limits))
    with threadpool_limits(3, "blas"):
        assert limits() == {3}
        assert on(other, one_blas_thread()(limits)) == {1}
        assert limits() == {3}


@pthreads
def test_a_limit_that_ends_during_a_hold_is_not_brought_back(other):
    for inner in 1, 2:
        with threadpool_limits(3, "blas"):
            with threadpool_limits(inner, "blas"):
                on(other, (hold := one_blas_thread()).__enter__)
            on(other, hold.__exit__, None, None, None)
            assert limits() == {3}


@pthreads
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_is_not_held_by_its_parents_threads(other):
    with threadpool_limits(3, "blas"):
        on(other, (hold := one_blas_thread()).__enter__)
        if not (child := os.fork()):
            os._exit(max(limits()))
        on(other, hold.__exit__, None, None, None)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3


@pytest.fixture
def only_blas(monkeypatch):
    def install(**pool):
        found = SimpleNamespace(lib_controllers=[SimpleNamespace(**pool)])
        controller = SimpleNamespace(select=lambda **_: found)
        monkeypatch.setattr(runtime, "ThreadpoolController", lambda: controller)
        monkeypatch.setattr(runtime, "_blas_limits", runtime._blas_limits.__wrapped__)

    return install


def test_a_blas_that_shares_openmps_limit_is_left_alone(only_blas):
    def set_limit(count):
        threadpool_limits(count, "openmp")

    calls = {"get_num_threads": core.max_threads, "set_num_threads": set_limit}
    library = SimpleNamespace(**{f"openblas_{name}": call for name, call in calls.items()})
    only_blas(internal_api="openblas", threading_layer="openmp", dynlib=library, **calls)
    with threadpool_limits(2, "openmp"):
        before = core.max_threads()
        with one_blas_thread():
            assert core.max_threads() == before


def test_each_thread_gets_its_own_limit_back_from_mkl(only_blas, other):
    own = {threading.get_ident(): 4}

    def set_local(count):
        before, own[threading.get_ident()] = own.get(threading.get_ident(), 0), count
        return before

    only_blas(internal_api="mkl", dynlib=SimpleNamespace(MKL_Set_Num_Threads_Local=set_local))
    with one_blas_thread():
        on(other, (hold := one_blas_thread()).__enter__)
        assert list(own.values()) == [1, 1]
    on(other, hold.__exit__, None, None, None)
    assert list(own.values()) == [4, 0]
