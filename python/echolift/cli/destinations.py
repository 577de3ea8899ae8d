"""The files that a command writes, checked before any work is done."""

import argparse
import errno
import os
from typing import Any

from .._utils.atomic import atomic_write
from .._utils.extras import import_extra
from ..tables.files.writing import check_format

_PICTURES = ("png", "svg", "pdf", "jpg", "jpeg")


def check_destinations(options: argparse.Namespace) -> None:
    sources = {"the input file": options.file, "--model": options.model}
    taken = {role: path for role, path in sources.items() if path and path != "-"}
    for flag in ("output", "plot", "save"):
        path = getattr(options, flag)
        if path is None or (flag, path) == ("output", "-"):
            continue
        if path in ("", "-"):
            raise ValueError(f"--{flag} needs the name of a file, not {path!r}")
        for role, other in taken.items():
            if _same_file(path, other):
                raise ValueError(f"--{flag} {path} is also {role}; choose another name")
        _require_writable(path)
        taken[f"--{flag}"] = path
    if options.command == "update":
        _require_writable(options.model)
    if options.output:
        check_format(options.output)
    if options.plot:
        if _picture_format(options.plot) not in _PICTURES:
            raise ValueError(f"--plot {options.plot} must end in .png, .svg, .pdf or .jpg")
        import_extra("matplotlib", "plot").use("agg")


def write_picture(axes: Any, path: str) -> None:
    figure = axes.flat[0].figure if hasattr(axes, "flat") else axes.figure
    with atomic_write(path) as file:
        figure.savefig(file, format=_picture_format(path), dpi=130)
    import_extra("matplotlib.pyplot", "plot").close(figure)


def _picture_format(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


def _same_file(path: str, other: str) -> bool:
    if os.path.exists(path) and os.path.exists(other):
        return os.path.isfile(path) and os.path.samefile(path, other)
    return os.path.realpath(path) == os.path.realpath(other)


def _require_writable(path: str) -> None:
    def refuse(code: int) -> OSError:
        return OSError(code, f"cannot write here: {os.strerror(code)}", path)

    if os.path.isdir(path) or path.endswith(os.sep):
        raise refuse(errno.EISDIR)
    if os.path.exists(path):
        if not os.access(path, os.W_OK):
            raise refuse(errno.EACCES)
        if not os.path.isfile(path) or path.startswith("/dev/"):
            return
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise refuse(errno.ENOENT)
    if not os.access(folder, os.W_OK | os.X_OK):
        raise refuse(errno.EACCES)
