"""The file: a zip of one JSON document and the arrays that it names."""

import json
import math
import os
import warnings
import zipfile
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from .._utils.atomic import atomic_write
from .._utils.estimator import Saveable
from .._utils.typing import Array
from .._version import __version__
from .migrations import VERSION, notice_for
from .tree import TreeDecoder, TreeEncoder

_DOCUMENT = "model.json"


def save(model: Saveable, path: str | os.PathLike[str]) -> None:
    """Write an echolift estimator or stream, fitted or not, to `path`.

    The file is replaced whole or not at all. A model that holds something outside the format,
    such as a function, raises a TypeError that names the attribute.

    Parameters
    ----------
    model : estimator or Stream
        What to save.
    path : str or path-like
        The file to write.
    """
    if not isinstance(model, Saveable):
        raise TypeError(
            f"save(model, path) takes an echolift estimator or stream; got {type(model).__name__}"
        )
    encoder = TreeEncoder()
    tree = encoder.encode(model, type(model).__name__)
    document = {"format": "echolift", "version": VERSION, "written_by": __version__, "model": tree}
    text = json.dumps(document, allow_nan=False)
    # A bare ZipInfo has a fixed date, so equal models give equal files.
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text)
        for name, values in encoder.arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.save(member, values, allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Any:
    """Return the estimator or stream that `save` wrote to `path`. No code in the file is run.

    A truncated, corrupt, foreign or newer file raises a ValueError.

    An `AutoForecaster` in a file of format version 2 keeps its rows, labels, inputs and settings,
    but learns its weights again from all those rows, with a warning. Its forecasts then differ.

    Parameters
    ----------
    path : str or path-like
        The file to read.

    Returns
    -------
    model : estimator or Stream
        The saved object, ready to predict or to go on learning.
    """
    name = os.fspath(path)
    with open(name, "rb") as file:
        try:
            model, version = _read(file)
        except MemoryError:
            raise
        except Exception as error:
            # zipfile, json, NumPy, SciPy and pandas each have their own ways to refuse bad data.
            reason = error if isinstance(error, ValueError) else f"it is corrupt ({error!r})"
            raise ValueError(f"cannot load {name!r}: {reason}") from error
    if notice := notice_for(model, version):
        warnings.warn(f"{name!r} {notice}", stacklevel=2)
    return model


def _read(file: BinaryIO) -> tuple[Saveable, int]:
    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile:
        raise ValueError("it is truncated, or is not an echolift file") from None
    with archive:
        if _DOCUMENT not in archive.namelist():
            raise ValueError(f"it is not an echolift file, as it has no {_DOCUMENT}")
        # Together these bound the memory that loading takes by the size of the file.
        if any(info.compress_type != zipfile.ZIP_STORED for info in archive.infolist()):
            raise ValueError("its members are compressed, which echolift never does")
        if sum(info.file_size for info in archive.infolist()) > os.fstat(file.fileno()).st_size:
            raise ValueError("its members claim more bytes than the file holds")

        try:
            document = json.loads(archive.read(_DOCUMENT))
        except ValueError as error:
            raise ValueError(f"its {_DOCUMENT} is corrupt ({error})") from None
        version = _version_of(document)
        decoder = TreeDecoder(lambda name: _read_array(archive, name), version)
        model = decoder.decode(document["model"], "model")
    if not isinstance(model, Saveable):
        raise ValueError("it holds no estimator or stream")
    return model, version


def _version_of(document: Any) -> int:
    if not isinstance(document, dict) or document.get("format") != "echolift":
        raise ValueError("it is not an echolift file")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise ValueError(f"its format version, {version!r}, is not valid")
    if version > VERSION:
        raise ValueError(
            f"it has the newer format version {version}, from echolift "
            f"{document.get('written_by')}, and echolift {__version__} reads up to version "
            f"{VERSION}; upgrade echolift"
        )
    return version


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        short = npy.read_magic(member) == (1, 0)
        read_header = npy.read_array_header_1_0 if short else npy.read_array_header_2_0
        shape, _, dtype = read_header(member)
        if dtype.hasobject:
            raise ValueError(f"{name} holds pickled objects")
        claimed = math.prod(shape) * dtype.itemsize
        held = archive.getinfo(name).file_size - member.tell()
        if claimed != held:
            raise ValueError(f"the header of {name} claims {claimed:,} bytes, but it has {held:,}")
        member.seek(0)
        values = npy.read_array(member, allow_pickle=False)
    return values.astype(dtype.newbyteorder("="), copy=False)
