"""What must be known of the process before the compiled core loads OpenMP into it."""

import ctypes
import os
import re
import sys
from pathlib import Path

import joblib
from threadpoolctl import ThreadpoolController

_FORKED = 0x40  # "forked without exec", among the flags in /proc/self/stat


def usable_cpus() -> int:
    """Return the CPUs that the process may use, and let this thread see all of them.

    Under OMP_PROC_BIND or OMP_PLACES, the first OpenMP library to load pins this thread to one CPU,
    and a second would find no others. The first still knows them, as its places.
    """
    if sys.platform == "linux" and {"OMP_PROC_BIND", "OMP_PLACES"} & set(os.environ):
        cpus = os.sched_getaffinity(0)
        for pool in ThreadpoolController().select(user_api="openmp").lib_controllers:
            for place in range(pool.dynlib.omp_get_num_places()):
                ids = (ctypes.c_int * pool.dynlib.omp_get_place_num_procs(place))()
                pool.dynlib.omp_get_place_proc_ids(place, ids)
                cpus |= set(ids)
        os.sched_setaffinity(0, cpus)
    return int(joblib.cpu_count())


def inherited_runtimes() -> set[bytes]:
    """Return the copies of libgomp in a forked child, which may count on its parent's threads."""
    try:
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
        maps = Path("/proc/self/maps").read_bytes() if int(fields[6]) & _FORKED else b""
    except OSError:
        return set()
    return set(re.findall(rb"/.*/libgomp[^/\n]*$", maps, re.M))  # A wheel's has a hash in its name.
