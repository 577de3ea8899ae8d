"""The manual's examples run, and its links lead somewhere. Blocks marked `py` are not run."""

import io
import re
import runpy
from pathlib import Path

import pandas as pd
import pytest

import echolift

TOP = Path(__file__).resolve().parents[1]
PAGES = [TOP / "README.md", *sorted((TOP / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    pytest.importorskip("matplotlib").use("Agg")
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), names)
    pytest.importorskip("matplotlib.pyplot").close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("module", [echolift, echolift.datasets, echolift.plot, echolift.tables])
def test_the_reference_lists_every_public_name(module):
    text = (TOP / "docs" / "api.md").read_text(encoding="utf-8")
    assert {name for name in module.__all__ if f"`{name}`" not in text} <= {"__version__"}


def test_the_reference_pages_cover_every_public_name():
    text = "".join(page.read_text("utf-8") for page in (TOP / "docs" / "reference").glob("*.md"))
    assert set(echolift.__all__) - set(re.findall(r"::: echolift\.(\w+)", text)) == {"__version__"}


def test_the_monitoring_example_finds_its_odd_beats(tmp_path, monkeypatch, capsys):
    pytest.importorskip("matplotlib").use("Agg")
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(TOP / "examples" / "monitor.py"))
    example["main"](example["made_up_signal"]())
    events = pd.read_csv(io.StringIO(capsys.readouterr().out))
    beats = example["made_up_signal"]()[example["TRAINING"] :] < 800
    assert [beats[e.start : e.end + 1].any() for e in events.itertuples()] == [True, True]
    assert "monitor_step" in (tmp_path / "monitor.c").read_text()
