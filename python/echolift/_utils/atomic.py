"""Replace a file whole or not at all."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file whose contents replace `path` only if the block ends without error.

    Links are followed and an existing file keeps its permissions. Devices and pipes, which
    cannot be replaced, are written directly.
    """
    name = os.fspath(path)
    try:
        mode = os.stat(name).st_mode
    except FileNotFoundError:
        mode = None
    # /dev/stdout may lead to a regular file that the shell holds open, perhaps to append.
    descriptor = name in ("/dev/stdout", "/dev/stderr") or name.startswith("/dev/fd/")
    if descriptor or (mode is not None and not stat.S_ISREG(mode)):
        with open(name, "ab" if descriptor else "wb") as file:
            yield file
        return
    if mode is not None:
        os.close(os.open(name, os.O_WRONLY))  # A rename alone would ignore write protection.

    target = os.path.realpath(name)
    temporary = os.path.join(os.path.dirname(target), f".echolift-{secrets.token_hex(8)}.tmp")
    try:
        # Unlike mkstemp, open applies the umask.
        with open(temporary, "xb") as file:
            if mode is not None:
                os.chmod(temporary, stat.S_IMODE(mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError) and error.filename == temporary:
            raise OSError(error.errno, error.strerror, name) from None
        raise
