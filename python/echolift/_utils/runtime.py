"""Threads, memory limits, warnings and progress bars."""

import atexit
import ctypes
import functools
import itertools
import math
import os
import resource
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from .typing import Array, Report

T = TypeVar("T")
_WORKER = "echolift-lapack"
_NO_REPORT = nullcontext()
# BLAS's limit belongs to the process, so the first thread to hold it lowers it for all.
_lock = threading.Lock()
_holders: list[int] = []
_lowered: list[tuple[Any, Any, int]] = []

# Features reach a readout in blocks of about this size, whatever the number of rows.
BLOCK_BYTES = 32 << 20
# A call into LAPACK that is longer than this would keep Ctrl-C waiting.
LONG_FLOPS = 1e10


def block_rows(n_columns: int, itemsize: int = 8) -> int:
    """Return the number of rows that fill one block."""
    return max(1, BLOCK_BYTES // (max(n_columns, 1) * itemsize))


def row_slices(n_rows: int, step: int) -> Iterator[slice]:
    """Cut `n_rows` rows into slices of `step`."""
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


@functools.cache
def _blas_limits() -> tuple[list[Any], list[Any]]:
    """Return the getter and setter of each limit on the process, and setters for one thread.

    The libraries are called directly: threadpoolctl lets only one thread set OpenBLAS's limit, and
    would then ignore the user's. A BLAS whose limit is OpenMP's own is left alone, as that would
    hold our kernels too. FlexiBLAS is reached through its backend.
    """
    shared, local = [], []
    for pool in ThreadpoolController().select(user_api="blas").lib_controllers:
        if pool.internal_api == "mkl":
            local.append(pool.dynlib.MKL_Set_Num_Threads_Local)
        elif pool.internal_api == "blis":
            shared.append((pool.get_num_threads, pool.set_num_threads))
        elif pool.internal_api == "openblas" and pool.threading_layer != "openmp":
            for prefix, suffix in itertools.product(["", "scipy_"], ["", "64_", "_64"]):
                names = [f"{prefix}openblas_{verb}_num_threads{suffix}" for verb in ("get", "set")]
                if hasattr(pool.dynlib, names[0]):
                    shared.append(tuple(getattr(pool.dynlib, name) for name in names))
    return shared, local


def _restore_blas_if_free() -> None:
    while _lowered and not _holders:
        read, write, limit = _lowered.pop()
        if read() == 1:  # Otherwise the user has set another limit since.
            write(limit)


def _forget_other_holders() -> None:
    _holders[:] = [thread for thread in _holders if thread == threading.get_ident()]
    _restore_blas_if_free()
    _lock.release()


os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_forget_other_holders
)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread around compiled code that calls it from its own threads."""
    shared, local = _blas_limits()
    before = [(write, write(1)) for write in local]
    with _lock:
        _holders.append(thread := threading.get_ident())
        for read, write in () if _holders[1:] else shared:
            if (limit := read()) != 1:
                _lowered.append((read, write, limit))
                write(1)
    try:
        yield
    finally:
        for write, limit in before:
            write(limit)
        with _lock:
            _holders.remove(thread)
            _restore_blas_if_free()


def interruptible(function: Callable[[], T], *, flops: float) -> T:
    """Call `function`, on another thread if it is long, since LAPACK does not heed Ctrl-C."""
    if flops < LONG_FLOPS:
        return function()
    result: Future[T] = Future()

    def work() -> None:
        try:
            result.set_result(function())
        except BaseException as error:
            result.set_exception(error)

    worker = threading.Thread(target=work, name=_WORKER, daemon=True)
    worker.start()
    value = result.result()
    worker.join()
    return value


def run_lapack(work: Callable[[], None], alone: bool, flops: float) -> None:
    """Run a factorisation for compiled code: see cpp/echolift/core/lapack.hpp."""
    with one_blas_thread() if alone else nullcontext():
        interruptible(work, flops=flops)


@atexit.register
def _leave_workers() -> None:
    """OpenBLAS hangs if it is unloaded while at work, so end before that, or else wait for it."""
    for worker in threading.enumerate():
        if worker.name == _WORKER:
            libc = ctypes.CDLL(None)
            if hasattr(libc, "on_exit"):
                libc.fflush(None)
                libc.on_exit(libc._exit, None)  # which passes the exit status on
                return
            worker.join()


@functools.cache
def memory_limit(root: Path = Path("/")) -> int:
    """Return the bytes of memory that this machine has, or any control group around the process."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    places = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}  # v2, v1
    for line in _text_of(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        for mount, name in (places[c] for c in controllers.split(",") if c in places):
            # Inside a container the group's own folder may be the mount itself.
            for folder in (own := Path(group.lstrip("/")), *own.parents):
                text = _text_of(root / "sys/fs/cgroup" / mount / folder / name).strip()
                limits += [int(text)] if text.isdigit() else []
    return min(limits)


def _text_of(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


class TooLargeError(MemoryError, ValueError):
    """A request that cannot fit in memory, refused before any of it is allocated."""


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Refuse `what` if it needs more memory than there is."""
    room = memory_limit()
    if n_bytes <= min(room, BLOCK_BYTES):
        return
    if (
        allowed := resource.getrlimit(resource.RLIMIT_AS)[0]
    ) != resource.RLIM_INFINITY:  # ulimit -v
        pages = _text_of(Path("/proc/self/statm")).partition(" ")[0] or 0
        room = min(room, allowed - int(pages) * resource.getpagesize())
    if n_bytes > room:
        raise TooLargeError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB of memory, but only {room / 1e9:,.1f} GB can be "
            f"had; {advice}"
        )


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into this package, however deep the call has gone."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("echolift."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


class Progress:
    """Counts finished work, and shows it if there is a bar."""

    def __init__(self, bar: Any = None) -> None:
        self._bar = bar

    def advance(self, count: int) -> None:
        if self._bar is not None:
            self._bar.update(count)

    @property
    def of_passes(self) -> Report:
        """The callback for compiled passes, each of which counts all the work from 0."""
        return None if self._bar is None else self._reach

    def _reach(self, done: int) -> None:
        if done < self._bar.n:
            self._bar.reset()
        self._bar.update(done - self._bar.n)

    def part(self, count: int, repeats: int = 1) -> AbstractContextManager[Report]:
        """Give the callback for a compiled call that does `count` units, each `repeats` times."""
        return _NO_REPORT if self._bar is None else self._reporting(count, repeats)

    @contextmanager
    def _reporting(self, count: int, repeats: int) -> Iterator[Report]:
        bar, start = self._bar, self._bar.n
        yield lambda done: bar.update(start + min(done // repeats, count) - bar.n)
        bar.update(start + count - bar.n)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()


def progress_bar(verbose: bool, total: int, label: str, unit: str = "row") -> Progress:
    """Return a counter for a `with` statement, which draws a bar on standard error if `verbose`."""
    if not verbose:
        return Progress()
    return Progress(tqdm(total=total, desc=label, unit=unit, unit_scale=total > 9999))


def aligned_zeros(*shape: int, dtype: Any = np.float64) -> Array:
    """Return zeros that start on a cache line, where wide vector loads are fastest."""
    size, itemsize = math.prod(shape), np.dtype(dtype).itemsize
    padded = np.zeros(size + 64 // itemsize, dtype)
    start = -padded.ctypes.data % 64 // itemsize
    return padded[start : start + size].reshape(shape)
