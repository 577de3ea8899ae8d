"""Messages on standard error, reworded for people who give flags and not keywords."""

import re
import sys

from .arguments import FORMAT_SETTINGS

_FLAGS = {
    "columns": "--target",
    "target_col": "--target",
    "inputs": "--exog/--past",
    "id_col": "--id",
    "time_col": "--time",
    "n_windows": "--windows",
}
_MODEL = ("exog", "past", "holidays", "absent", "horizon", "start", "stride", "season", "lags")
_SAME = (*FORMAT_SETTINGS, "id", "encoding", "false_alarm_rate", *_MODEL)
_FLAGS |= {name: "--" + name.replace("_", "-") for name in _SAME}
# Quoted text comes from the user, and is matched only so that it is passed over.
_KEYWORD = re.compile(
    rf"""(?<!\w)(?:'[^']*'|"[^"]*")|(?<=\s)({"|".join(_FLAGS)})=('[^']*'|[-\w.]*)(?![\w/])"""
)


def with_flags(message: str) -> str:
    """Turn `date_order=` into `--date-order`, and `time='none'` into `--time none`."""

    def reword(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        value = re.sub(r"^'([\w.,/:-]+)'$|^True$", r"\1", found[2])
        return f"{_FLAGS[found[1]]} {value}".rstrip()

    return _KEYWORD.sub(reword, f" {message}".replace(" (exog=[])", ""))[1:]


def say(*lines: str) -> None:
    """Print lines in which no text from a file can move the cursor or start another line."""
    for line in lines:
        if sys.stderr is not None:
            print("".join(c if c.isprintable() else " " for c in line), file=sys.stderr)
