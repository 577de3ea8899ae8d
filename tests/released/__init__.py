"""What earlier releases offer, and the means to measure the same in the installed version.

Each JSON file here is a snapshot of one release. It was written with that release installed, by
`python -m released DOCS NAME` in `tests/`, where DOCS is that release's `docs` folder. A change to
the library never rewrites one. Two releases called themselves 0.1.0, so their snapshots also have
the version of the file format that `save` wrote in their names.
"""

import contextlib
import inspect
import io
import re
import warnings
from pathlib import Path

import numpy as np
from sklearn.base import is_regressor

import echolift as el
from echolift.cli import main
from public_api import parameters

FOLDER = Path(__file__).parent

_TIME = np.arange(240)
_X = np.column_stack([np.sin(0.3 * _TIME), np.cos(0.11 * _TIME + np.sin(_TIME))])
_Y = np.roll(_X[:, 0], 2) * _X[:, 1]
_LABELS = (_Y > 0).astype(int)
_SEQUENCES = _X.reshape(12, 20, 2), np.arange(12) % 2
_SPIKES = (_X > 0.8).astype(float)


def signature(function):
    """Return a line for each parameter: its kind, its name and any default."""
    return [
        f"{p.kind.name.lower()} {p.name}" + ("" if p.default is p.empty else f"={p.default!r}")
        for p in parameters(function)
    ]


def flags(command):
    """Return the flags that a command's help lists, and "--flag choice" for each fixed choice."""
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        main([*command.split(), "--help"])
    text = re.sub(r"\x1b\[[\d;]*m", "", out.getvalue())
    found = set()
    for entry in re.findall(r"^  (-\S+(?: \S+)*)", text, re.M):
        names = re.findall(r"(?:^|, )(--?[\w-]+)", entry)
        listed = re.search(r"\{(.*?)\}", entry)
        found |= {*names, *(f"{names[-1]} {c}" for c in (listed[1].split(",") if listed else ()))}
    return sorted(found)


def _reservoir(**settings):
    return el.Reservoir(20, **settings)


def _esn(reservoir=None, readout=None, **settings):
    return el.ESNRegressor(reservoir or _reservoir(), readout or el.Ridge(1e-2), **settings)


# Each case is an unfitted model and the arguments of its `fit`.
# These give the same predictions on any CPU, up to rounding.
STABLE = {
    "ESNRegressor": lambda: (_esn(), _X, _Y),
    "ESNRegressor, leaky": lambda: (_esn(_reservoir(leak_rate=0.3), washout=10), _X, _Y),
    "ESNRegressor, feedback": lambda: (_esn(feedback_scaling=0.1), _X, _Y),
    "ESNRegressor, RLS": lambda: (_esn(readout=el.RLS()), _X, _Y),
    "ESNRegressor, deep": lambda: (_esn(el.DeepReservoir([_reservoir(), _reservoir()])), _X, _Y),
    "ESNRegressor, NVAR": lambda: (_esn(el.NVAR()), _X, _Y),
    "ESNClassifier": lambda: (el.ESNClassifier(_reservoir(), el.Ridge(1.0)), *_SEQUENCES),
    "BPDC": lambda: (el.BPDC(_reservoir()), _X, _Y),
    "Ridge": lambda: (el.Ridge([0.1, 10.0]), _X, _Y),
    "RLS": lambda: (el.RLS(), _X, _Y),
    "LMS": lambda: (el.LMS(), _X, _Y),
    "RBFRegressor": lambda: (el.RBFRegressor(8, width=1.0, readout=el.Ridge(1e-2)), _X, _Y),
    "ELMRegressor": lambda: (el.ELMRegressor(8, input_scaling=1.0, readout=el.Ridge(0.1)), _X, _Y),
    "KMeans": lambda: (el.KMeans(4), _X),
    "MLPRegressor": lambda: (el.MLPRegressor(4, "tanh", max_iter=3), _X, _Y),
}
CASES = STABLE | {
    "Reservoir": lambda: (_reservoir(), _X),
    "DeepReservoir": lambda: (el.DeepReservoir([_reservoir(), _reservoir()]), _X),
    "NVAR": lambda: (el.NVAR(), _X),
    "LiquidStateMachine": lambda: (el.LiquidStateMachine(), _SPIKES),
    "RBFFeatures": lambda: (el.RBFFeatures(8), _X),
    "ELMFeatures": lambda: (el.ELMFeatures(8), _X),
    "RBFClassifier": lambda: (el.RBFClassifier(8), _X, _LABELS),
    "ELMClassifier": lambda: (el.ELMClassifier(8), _X, _LABELS),
    "Ridge, cg": lambda: (el.Ridge(0.1, solver="cg"), _X, _Y),
    "ESNForecaster": lambda: (el.ESNForecaster(reservoir=_reservoir(), horizon=3), _Y),
    "SOM": lambda: (el.SOM((2, 3)), _X),
    "SOMClassifier": lambda: (el.SOMClassifier((2, 3)), _X, _LABELS),
    "LVQClassifier": lambda: (el.LVQClassifier(2), _X, _LABELS),
    "NeuralGas": lambda: (el.NeuralGas(5), _X),
    "GrowingNeuralGas": lambda: (el.GrowingNeuralGas(5), _X),
    "GrowingCellStructures": lambda: (el.GrowingCellStructures(5), _X),
    "DynamicCellStructures": lambda: (el.DynamicCellStructures(5), _X),
    "GrowingRBFClassifier": lambda: (el.GrowingRBFClassifier(5), _X, _LABELS),
    "GrowingRBFRegressor": lambda: (el.GrowingRBFRegressor(5), _X, _Y),
    "MLPClassifier": lambda: (el.MLPClassifier(4, max_iter=3), _X, _LABELS),
    "ConvNetClassifier": lambda: (el.ConvNetClassifier(2, max_iter=3), *_SEQUENCES),
    "Perceptron": lambda: (el.Perceptron(max_iter=3), _X, _LABELS),
    "CommitteeMachine": lambda: (el.CommitteeMachine(max_iter=3), _X, _LABELS),
    "ParityMachine": lambda: (el.ParityMachine(max_iter=3), _X, _LABELS),
    "Hopfield": lambda: (el.Hopfield(), _X),
    "AutoForecaster": lambda: (el.AutoForecaster(3), _Y),
    "ES2N": lambda: (el.ES2N(20), _X),
    "IPReservoir": lambda: (el.IPReservoir(20), _X),
    "ReservoirBank": lambda: (el.ReservoirBank(32), _X),
    "ESNFeatures": lambda: (el.ESNFeatures(_reservoir()), _SEQUENCES[0]),
    "ESNSequenceRegressor": lambda: (el.ESNSequenceRegressor(_reservoir()), *_SEQUENCES),
    "ESNSegmenter": lambda: (el.ESNSegmenter(_reservoir(), window=8), _X, _TIME // 40 % 2),
    "LocalESN": lambda: (el.LocalESN(_reservoir(), n_groups=2, overlap=1), np.tile(_X, 4)),
    "Ridge, huber": lambda: (el.Ridge(0.1, loss="huber"), _X, _Y),
}


def fitted(case):
    """Return the seeded, fitted model of a case, and its inputs."""
    model, *data = CASES[case]()
    if "random_state" in inspect.signature(type(model)).parameters:
        model.set_params(random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Most of these fits are too short to converge.
        return model.fit(*data), data[0]


def predictions(case):
    model, X = fitted(case)
    names = ["predict"] if is_regressor(model) else ["decision_function", "transform", "predict"]
    methods = (getattr(model, name, None) for name in names)
    return np.ravel(next(filter(None, methods))(X))[-6:].tolist()


def matrices(topology, n_units):
    """Return random projections of a seeded reservoir's matrices, which any change would move."""
    drawn = el.Reservoir(n_units, topology=topology, random_state=7).fit(_X)
    left, right = np.sin(np.arange(n_units) ** 2.0), np.cos(np.arange(n_units) ** 2.0)
    return [
        float(left @ (drawn.weights_ @ right)),
        *(left @ drawn.input_weights_).tolist(),
        float(left @ drawn.bias_),
    ]
