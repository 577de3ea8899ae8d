"""The command that finds a file's anomalies."""

import argparse
from typing import Any

import pandas as pd

from .. import plot
from ..models.esn import ESNDetector
from ..persistence import save
from ..tables import write_table
from . import report
from .destinations import write_picture
from .flags import say
from .sources import read_source


def run_monitor(options: argparse.Namespace) -> None:
    source = read_source(options, None)
    series: dict[Any, pd.DataFrame] = {None: source.given[source.targets]}
    if source.keys:
        groups = source.rows.set_index(source.keys[-1]).groupby(source.ids, observed=True)
        series = {key: rows[source.targets] for key, rows in groups}
    if options.save and len(series) > 1:
        raise ValueError(f"--save keeps one detector, but {source.name} has {len(series)} series")
    detectors, found = {}, {}
    for key, rows in series.items():
        name = source.name if key is None else f"{source.name}, series {_named(key)}"
        if options.train > len(rows):
            raise ValueError(f"--train {options.train} is more than the {len(rows)} rows of {name}")
        detectors[key] = detector = ESNDetector(
            false_alarm_rate=options.false_alarm_rate,
            season=options.season or "auto",
            random_state=options.seed or 0,
        )
        try:
            found[key] = detector.fit(rows.iloc[: options.train]).events(rows)
        except ValueError as error:
            raise ValueError(f"{name}, with --train {options.train}: {error}") from None
    events = pd.concat(found, names=[*source.ids, "event"]) if source.keys else found[None]
    events["columns"] = [", ".join(names) for names in events["columns"]]
    if not options.quiet:
        seasons = sorted({detector.season_ for detector in detectors.values()} - {1})
        season = f"a season of {' or '.join(map(str, seasons))} rows" if seasons else "no season"
        say(*report.describe_source(source), f"Learnt {options.train:,} rows, with {season}.")
        say(f"Found {report.counted(len(events), 'event')}.")
    worst = max(found, key=lambda key: found[key]["peak_score"].sum())
    if options.plot:
        axes = plot.events(detectors[worst], series[worst])
        if worst is not None:
            axes[0].set_title(_named(worst), parse_math=False)
        write_picture(axes, options.plot)
    if options.save:
        save(detectors[worst], options.save)
    write_table(events.rename_axis([*events.index.names[:-1], "event"]), options.output)


def _named(key: tuple[Any, ...]) -> str:
    return ", ".join(map(str, key))
