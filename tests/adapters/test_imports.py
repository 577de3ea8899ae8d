import subprocess
import sys

SCRIPT = """
import sys, echolift
assert "echolift.adapters" not in sys.modules
sys.modules["sktime"] = sys.modules["statsforecast"] = None
from echolift.adapters import StatsForecastModel
from echolift.adapters import SktimeForecaster
"""


def test_adapters_load_on_demand_and_name_their_extra():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.stderr.endswith("this needs sktime: pip install 'echolift[sktime]'\n")
