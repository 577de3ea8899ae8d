"""What this installation runs on."""

from importlib.metadata import version

from threadpoolctl import threadpool_info

from . import _core
from ._core import runtime
from ._version import __version__


def show_config() -> None:
    """Print the versions, the instruction set in use, the threads and the BLAS."""
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    blas = dict.fromkeys(f"{pool['internal_api']} {pool['version']}" for pool in pools)
    lines = {
        "echolift": __version__,
        "instruction set": f"{_core.isa} (available: {', '.join(_core.available)})",
        "threads": f"{runtime.max_threads()}{'' if runtime.openmp else ' (built without OpenMP)'}",
        "compiler": runtime.compiler,
        "Eigen": runtime.eigen,
        "BLAS": ", ".join(blas) or "SciPy's",
        **{name: version(name) for name in ("numpy", "scipy", "scikit-learn", "pandas")},
    }
    for name, value in lines.items():
        print(f"{name + ':':17}{value}")
