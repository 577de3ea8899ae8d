"""The `echolift` command."""

import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from .arguments import parse
from .flags import say, with_flags

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    options = parse(sys.argv[1:] if arguments is None else arguments)
    try:
        # Imported only now, so that --help and a bad flag do not wait for scikit-learn.
        from .commands import COMMANDS
        from .destinations import check_destinations

        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            check_destinations(options)
            COMMANDS[options.command](options)
    except KeyboardInterrupt:
        say("echolift: interrupted")
        return 128 + signal.SIGINT
    except BrokenPipeError:
        _drop_output()
        return 128 + signal.SIGPIPE
    except OSError as error:
        place = "" if error.filename is None else f"{error.filename}: "
        say(f"echolift: error: {place}{error.strerror or error}")
        if error.filename is None and not options.output:
            _drop_output()
        return 1
    except (ValueError, MemoryError, ImportError, OverflowError) as error:
        say(f"echolift: error: {with_flags(str(error)) or 'out of memory'}")
        return 1
    return 0


def _show_warning(message: Any, *where: Any, **more: Any) -> None:
    say(f"echolift: warning: {with_flags(str(message))}")


def _drop_output() -> None:
    """Python flushes standard output as it exits, and would report the same failure again."""
    if sys.stdout is sys.__stdout__ and sys.stdout is not None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
