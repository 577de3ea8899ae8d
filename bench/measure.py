"""Timing, memory and tables for the suites."""

import multiprocessing
import re
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_info

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def threads() -> int:
    """Return the threads that the run is limited to, for peers that must be told."""
    return int(min(pool["num_threads"] for pool in threadpool_info()))


def best_times(work: Mapping[str, Callable[[], object]], repeats: int = 3) -> dict[str, float]:
    """Return each contender's best seconds. They take turns, so that noise hits them alike."""
    best = dict.fromkeys(work, float("inf"))
    for _ in range(repeats):
        for name, function in work.items():
            time.sleep(0.15)  # lets the previous contender's idle threads stop spinning
            start = time.perf_counter()
            function()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def _allocated() -> int:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(r"RssAnon:\s*(\d+)", status)[0]) * 1024


def cost_of(function: Callable[[], object]) -> tuple[float, float]:
    """Return the seconds and the peak megabytes that a call adds, not counting mapped files."""
    before = peak = _allocated()
    done = threading.Event()

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.01):
            peak = max(peak, _allocated())

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    try:
        function()
    finally:
        seconds = time.perf_counter() - start
        done.set()
        watcher.join()
    return seconds, (peak - before) / 1e6


def in_fresh_process(function: Callable[..., Any], *arguments: object) -> Any:
    """Call a module-level function where no freed memory is waiting to be used again."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def table(title: str, *columns: str) -> None:
    """Start a Markdown table."""
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    """Print one row, with floats to three digits."""
    texts = (f"{float(f'{cell:.3g}'):g}" if isinstance(cell, float) else cell for cell in cells)
    print("|", " | ".join(map(str, texts)), "|", flush=True)
