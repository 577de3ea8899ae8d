"""The compiled core: loads the best build for this CPU and offers its topics as submodules."""

import importlib
import importlib.util
import os
import sys
from typing import Any

from . import _cpu, _openmp


def _module_name(isa: str) -> str:
    return f"{__name__}._{isa.replace('-', '_')}"


available: list[str] = [
    isa for isa in _cpu.supported.split() if importlib.util.find_spec(_module_name(isa))
]
if not available:
    raise ImportError("this build of echolift has no module for this CPU; install it again")
# A tool that imports every module must get an ImportError for these, and no illegal instruction.
for _other in {"x86-64-v4", "x86-64-v3"} - set(available):
    sys.modules[_module_name(_other)] = None  # type: ignore[assignment]
isa: str = os.environ.get("ECHOLIFT_ISA") or available[0]
if isa not in available:
    raise ImportError(f"ECHOLIFT_ISA={isa!r} cannot run here; choose from {', '.join(available)}")

_cpus, _inherited = _openmp.usable_cpus(), _openmp.inherited_runtimes()  # before OpenMP is loaded
_topics: dict[str, Any] = importlib.import_module(_module_name(isa)).topics
globals().update(_topics)
sys.modules.update({f"{__name__}.{name}": topic for name, topic in _topics.items()})

_blas, _lapack = (importlib.import_module(f"scipy.linalg.cython_{of}") for of in ("blas", "lapack"))
_topics["runtime"].use_routines(_blas.__pyx_capi__ | _lapack.__pyx_capi__)
if not os.environ.get("OMP_NUM_THREADS"):
    _topics["runtime"].set_cpu_quota(_cpus)
if _inherited and _inherited == _openmp.inherited_runtimes():  # So ours is one of them.
    _topics["runtime"].assume_forked()
