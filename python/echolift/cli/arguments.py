"""The commands' flags."""

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from .._version import __version__

TRENDS = ("none", "local", "difference", "seasonal")
# Any of these flags asks for an ESNForecaster.
NETWORK_SETTINGS = ("strategy", "lags", "trend", "log", "channels", "units")
_TEXT_SETTINGS = ("na_values", "sep", "decimal", "date_order")
FORMAT_SETTINGS = ("time", "timezone", "across", "every", "sheet", *_TEXT_SETTINGS)
_READING = ("target", "exog", "past", "id", *FORMAT_SETTINGS)
_EXAMPLES = """examples:
  echolift demo
  echolift forecast sales.csv --horizon 12 --level 0.9 --output next.csv
  echolift forecast shops.parquet --id shop --target sales --horizon 28 -o next.parquet
  echolift backtest sales.csv --horizon 12 --plot errors.png
  echolift update shops.model today.csv
  echolift monitor pump.csv --train 5000 -o events.csv --plot events.png"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"echolift: error: {message} (see {self.prog} --help)\n")


def _whole(least: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not re.fullmatch(r"\+?\d{1,18}", text) or int(text) < least:
            raise argparse.ArgumentTypeError(
                f"needs a whole number of at least {least}, not {text!r}"
            )
        return int(text)

    return convert


def _level(text: str) -> float:
    if re.fullmatch(r"0?\.\d+", text) and 0 < float(text) < 1:
        return float(text)
    if re.fullmatch(r"[1-9]\d(\.\d+)?%?", text):
        return float(text.rstrip("%")) / 100
    raise argparse.ArgumentTypeError(f"needs a share such as 0.9, or 90, not {text!r}")


def _start(text: str) -> int | float | str:
    if re.fullmatch(r"-?\d+", text):
        return int(text)
    if re.fullmatch(r"\d*\.\d+", text):
        return float(text)
    # pandas would read 01/03/2020 month first, whatever the file's order.
    if re.match(r"\d{4}-\d\d", text):
        return text
    raise argparse.ArgumentTypeError(
        f"needs a position, a share such as 0.8, or a date such as 2024-01-31, not {text!r}"
    )


def _seasons(text: str) -> list[int]:
    return list(map(_whole(1), text.split(",")))


def _markers(text: str) -> list[str]:
    """Split a list, but not a number with a decimal comma."""
    return [text] if re.fullmatch(r"-?\d+,\d+", text) else text.split(",")


def _add_outputs(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", metavar="OUT", help="a .csv or .parquet file (default: standard output)")
    add("--plot", metavar="PICTURE", help="draw the result, as .png, .svg or .pdf")
    add("--save", metavar="MODEL", help="save the fitted model")
    add("-q", "--quiet", action="store_true", help="print only warnings and errors")


def _add_job(parser: argparse.ArgumentParser, *, horizon: int | None = None) -> None:
    add = parser.add_argument
    add("-H", "--horizon", type=_whole(1), required=horizon is None, default=horizon, metavar="H",
        help="how many rows to forecast")  # fmt: skip
    add("--level", type=_level, help="add intervals that hold this share of values, such as 0.9")
    _add_outputs(parser)
    add = parser.add_argument_group("model").add_argument
    add("--season", action="extend", type=_seasons, metavar="N",
        help="the rows in a cycle, or in several, as 24,168; 1 for none")  # fmt: skip
    add("--holidays", metavar="COUNTRY", help="learn from public holidays, such as US or DE-BY")
    add("--absent", choices=["auto", "missing", "zero"],
        help="what a time with no row stands for (default: missing, or ask)")  # fmt: skip
    add("--allow-negative", action="store_true", default=None,
        help="let a series that was never negative be forecast below zero")  # fmt: skip
    add("--seed", type=_whole(0), metavar="N", help="for the random weights (default: 0)")
    title = "one echo state network, in place of the automatic model, if any of these is given"
    add = parser.add_argument_group(title).add_argument
    add("--strategy", choices=["recursive", "direct"], help="one step at a time, or all at once")
    add("--lags", type=_whole(0), metavar="N", help="the latest rows that the readout sees")
    add("--trend", choices=TRENDS, help="what values are measured from")
    add("--log", action=argparse.BooleanOptionalAction, help="model logarithms")
    add("--channels", choices=["shared", "joint"], help="each column alone, or all together")
    add("--units", type=_whole(1), metavar="N", help="the size of the reservoir")


def _add_input(parser: argparse.ArgumentParser, *, inputs: bool = True) -> None:
    add = parser.add_argument_group("reading the file").add_argument
    add("--target", action="append", default=[], metavar="NAMES",
        help="the columns to use, as a,b (default: a long file's y, or all)")  # fmt: skip
    if inputs:
        add("--exog", action="append", default=[], metavar="NAMES",
            help="inputs known ahead; their future is in last rows without targets")  # fmt: skip
        add("--past", action="append", default=[], metavar="NAMES",
            help="inputs known only up to now; like --exog, they may be text")  # fmt: skip
    add("--id", metavar="NAMES", help="the columns that tell series apart (default: unique_id)")
    add("--across", action="store_true", help="each row is a series, with a column per period")
    add("--every", metavar="STEP", help="sum the rows of a log per D, W, M, Q, Y, h, 15min...")
    add("--timezone", metavar="ZONE", help="of local times, such as Europe/Berlin")
    add("--time", metavar="NAMES", help="the time column, several as Date,Time, or none")
    add("--na-values", action="extend", type=_markers, default=[], metavar="VALUE",
        help="what else marks a missing value, such as -200; may be repeated")  # fmt: skip
    add("--sep", help="the character between fields, or tab or space")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: a point or comma")
    add("--date-order", choices=["dmy", "mdy", "ymd", "ym", "yw"],
        help="for dates such as 01/02/2024, or whether 202401 is a month or a week")  # fmt: skip
    add("--encoding", default="utf-8-sig", help="of the text (default: UTF-8)")
    add("--sheet", metavar="NAME", help="the Excel worksheet (default: the first visible one)")


def _build() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="echolift",
        description="Forecast the series in a file, or find their anomalies.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"echolift {__version__}")
    commands: Any = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=text, allow_abbrev=False)

    file = "CSV, TSV, .csv.gz, .parquet, .xlsx or .npy, or - for standard input"
    forecast = command("forecast", "write the rows that follow a file's last one")
    add = forecast.add_argument
    add("file", nargs="?", metavar="FILE", help=f"{file}; optional with --model")
    _add_job(forecast)
    add("--no-check", action="store_true", help="skip the comparison with the naive baselines")
    add("--model", help="use a saved model instead of fitting one")
    _add_input(forecast)

    backtest = command("backtest", "forecast a file's last rows, and write the errors by horizon")
    add = backtest.add_argument
    add("file", metavar="FILE", help=file)
    _add_job(backtest)
    add("--start", type=_start,
        help="the first row to forecast: a position (negative from the end), a share of the rows "
        "or an ISO date (default: 0.8)")  # fmt: skip
    add("--stride", type=_whole(1), metavar="N", help="rows between origins")
    add("--windows", type=_whole(1), metavar="N", help="test the last N horizons of the file")
    add("--refit", action="store_true", help="fit the model again before every origin")
    add("--by", choices=["horizon", "series"], default="horizon",
        help="what the table has a row for; with series, --plot draws the forecasts")  # fmt: skip
    add("--model", help="use a saved model, if it has not learnt the rows to forecast")
    _add_input(backtest)

    update = command("update", "give a saved model new rows, new series and corrections")
    add = update.add_argument
    add("model", metavar="MODEL", help="the saved model, which is replaced")
    add("file", metavar="FILE", help=file)
    add("--learn", action="store_true", default=None, help="also learn from the rows")
    add("-q", "--quiet", action="store_true", help="print only warnings and errors")
    _add_input(update)
    update.set_defaults(output=None, plot=None, save=None)

    monitor = command("monitor", "learn a file's first rows as normal, and write the events")
    add = monitor.add_argument
    add("file", metavar="FILE", help=file)
    add("--train", type=_whole(1), required=True, metavar="ROWS",
        help="how many first rows, of each series, are mostly normal")  # fmt: skip
    add("--false-alarm-rate", type=float, default=0.001, metavar="SHARE",
        help="of normal rows (default: 0.001)")  # fmt: skip
    add("--season", type=_whole(1), metavar="N", help="the rows in a cycle; 1 for none")
    add("--seed", type=_whole(0), metavar="N", help="for the random weights (default: 0)")
    _add_outputs(monitor)
    _add_input(monitor, inputs=False)
    monitor.set_defaults(model=None, exog=[], past=[])

    demo = command("demo", "forecast a made-up series of hourly demand, with no file")
    _add_job(demo, horizon=24)
    demo.set_defaults(file=None, model=None, no_check=False, every=None)
    return parser


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    joined: list[str] = []
    for argument in arguments:
        # argparse would take a marker such as -1e9 or -200,0 for a flag.
        if joined[-1:] == ["--na-values"] and not re.match("--[a-z]", argument):
            joined[-1] += f"={argument}"
        elif argument.isdecimal() and joined[-2:-1] == ["--season"]:
            joined[-1] += f",{argument}"
        else:
            joined.append(argument)
    parser = _build()
    options = parser.parse_args(joined)
    if options.command in ("update", "monitor"):
        return options
    if options.command == "forecast" and options.file is None:
        if options.model is None:
            parser.error("forecast needs a FILE, or - for standard input")
        for name in _READING:
            if getattr(options, name):
                parser.error(f"--{name.replace('_', '-')} needs a FILE to read")
    if options.model is not None:
        for name in (*NETWORK_SETTINGS, "season", "holidays", "absent", "allow_negative", "seed"):
            if getattr(options, name) is not None:
                parser.error(f"--{name.replace('_', '-')} cannot change a saved --model")
    asked = [name for name in NETWORK_SETTINGS if getattr(options, name) is not None]
    if asked and len(options.season or ()) > 1:
        parser.error(f"--{asked[0]} asks for a single network, which takes only one --season")
    return options
