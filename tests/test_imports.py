"""Names are imported when they are first used."""

import subprocess
import sys
from pathlib import Path

import pytest

import echolift as el
from echolift.cli import arguments
from echolift.models.forecasting.esn import design


def run(code, *arguments):
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("flag", ["--help", "--no-such-flag"])
def test_help_and_a_bad_flag_import_nothing_heavy(flag):
    code = """
import sys
from echolift.cli import main
try:
    main(sys.argv[1:])
except SystemExit:
    print("loaded:", *{"sklearn", "numpy", "pandas", "scipy"} & set(sys.modules))
"""
    assert run(code, flag).splitlines()[-1] == "loaded:"


def test_load_knows_every_class_in_a_fresh_process():
    files = sorted((Path(__file__).parent / "persistence/fixtures").glob("v*/*.echolift"))
    code = "import sys, echolift\nprint(len([echolift.load(f) for f in sys.argv[1:]]))"
    assert int(run(code, *map(str, files))) == len(files) > 20


def test_every_public_name_is_listed_and_found():
    assert {"Reservoir", "datasets", "__version__"} <= set(el.__all__) <= set(dir(el))
    assert all(getattr(el, name) is not None for name in el.__all__)


def test_the_command_offers_the_forecasters_trends():
    assert arguments.TRENDS == design.TRENDS


def test_importing_every_compiled_module_does_not_crash():
    run(
        "import contextlib, importlib, pkgutil\n"
        "from echolift import _core\n"
        "for module in pkgutil.iter_modules(_core.__path__, 'echolift._core.'):\n"
        "    with contextlib.suppress(ImportError):\n"
        "        importlib.import_module(module.name)\n"
    )
