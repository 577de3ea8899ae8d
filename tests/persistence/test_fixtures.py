"""Files from every format version keep opening, give the same outputs, and go on learning.

On releasing a format version, run this file as a script to add its folder, and raise `RELEASED`.
Run it too after adding a class to `examples`: it writes only the files that the version lacks.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_regressor

import echolift as el
from echolift._utils.estimator import Estimator
from echolift.models.esn.monitoring.trajectory import LiveModel
from echolift.persistence.migrations import VERSION

RELEASED = 3  # the latest format version that a release has written
FOLDER = Path(__file__).parent / "fixtures"
X = np.sin(np.arange(120.0)[:, None] ** 1.1 * [0.3, 0.7, 1.1])
Y = X[:, 0] * X[:, 1]
LABELS = np.where(X[:, 0] > X[:, 2], "up", "down")
SERIES = pd.DataFrame(X[:, :2] + 5, pd.date_range("2001-01", periods=120, freq="MS"), ["a", "b"])


def examples():
    def reservoir(**options):
        return el.Reservoir(6, **options)

    regressors = [
        el.Ridge(),
        el.RLS(forgetting=0.99),
        el.LMS(),
        el.ESNRegressor(reservoir(noise=0.01), washout=5, feedback_scaling=0.1),
        el.BPDC(reservoir()),
        el.RBFRegressor(5),
        el.ELMRegressor(5),
        el.GrowingRBFRegressor(max_units=5),
        el.MLPRegressor((4,), max_iter=3),
        el.ESNSequenceRegressor(el.ReservoirBank(6, dtype="float64"), pooling="all"),
    ]
    classifiers = [
        el.ESNClassifier(reservoir()),
        el.ESNSegmenter(reservoir()),
        el.RBFClassifier(5),
        el.ELMClassifier(5),
        el.SOMClassifier((2, 2)),
        el.LVQClassifier(),
        el.GrowingRBFClassifier(max_units=5),
        el.MLPClassifier((4,), max_iter=3),
        el.ConvNetClassifier(max_iter=1),
        el.Perceptron(),
        el.CommitteeMachine(),
        el.ParityMachine(),
    ]
    unsupervised = [
        reservoir(dtype="float32"),
        el.DeepReservoir([reservoir(), reservoir()]),
        el.NVAR(),
        el.ES2N(6),
        el.IPReservoir(6),
        el.LocalESN(reservoir(), n_groups=3, overlap=1),
        el.ReservoirBank(40, max_dilation=3),
        el.ESNFeatures(reservoir()),
        el.LiquidStateMachine((3, 2, 2)),
        el.RBFFeatures(5),
        el.ELMFeatures(5),
        el.KMeans(3),
        el.SOM((2, 2)),
        el.NeuralGas(4),
        el.GrowingNeuralGas(max_units=5),
        el.GrowingCellStructures(max_units=5),
        el.DynamicCellStructures(max_units=5),
    ]
    for models, y in (regressors, Y), (classifiers, LABELS), (unsupervised, None):
        for model in models:
            yield model.set_params(
                **{"random_state": 0} if hasattr(model, "random_state") else {}
            ).fit(X, y)
    yield el.Hopfield().fit(np.where(X[:2] > 0, 1, -1))
    yield el.ESNForecaster(reservoir(), horizon=4, random_state=0).fit(SERIES)
    yield el.AutoForecaster(horizon=4).fit(SERIES)
    stream = el.ESNRegressor(reservoir(), el.RLS(), random_state=0).stream(delay=3)
    stream.learn(X[:50], Y[:50])
    yield stream
    model = el.ESNRegressor(reservoir(), el.RLS(), random_state=0).fit(X, Y)
    fleet = model.fleet(3, delay=1, standardize=True, guard=True, false_alarm_rate=0.1)
    for t in range(40):
        fleet.learn(X[t : t + 3], Y[t : t + 3])
    yield fleet
    detector = el.ESNDetector(reservoir(), season=4).fit(np.vstack([X, X[::-1]]))
    stream, fleet = detector.stream(), detector.fleet(3)
    stream.run(X[:50]), fleet.step(X[:3])
    yield from (detector, stream, fleet)


def outputs(model):
    """Return what the model says now, and after some more rows."""
    if isinstance(model, el.ESNDetector):
        return model.anomaly_scores(X[:20])
    if isinstance(model, el.DetectorStream | el.DetectorFleet):
        return model.run(X[50:70]) if hasattr(model, "run") else model.step(X[3:6])
    if isinstance(model, el.Fleet):
        return np.ravel(
            [[model.learn(X[t : t + 3], Y[t : t + 3]), model.scores_] for t in (40, 41)]
        )
    if isinstance(model, el.Stream):
        return model.learn(X[50:70], Y[50:70])
    if isinstance(model, el.ESNForecaster | el.AutoForecaster):
        later = SERIES[:2].set_axis(pd.date_range("2011-01", periods=2, freq="MS"))
        return np.r_[model.forecast_interval(4)[1], model.update(later).forecast(4)]
    if isinstance(model, el.ESNSegmenter):
        return model.predict_proba(X[:9])
    if isinstance(model, el.Hopfield):
        return model.energy(np.where(X[:9] > 0, 1, -1))
    names = ["predict"] if is_regressor(model) else ["decision_function", "transform", "predict"]
    name = next(n for n in names if hasattr(model, n))
    results = [getattr(model, name)(X[:9])]
    if hasattr(model, "partial_fit"):
        model.partial_fit(X[:9], LABELS[:9] if hasattr(model, "classes_") else Y[:9])
        results.append(getattr(model, name)(X[:9]))
    return np.concatenate([np.ravel(result) for result in results])


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.echolift")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_saved_model_opens_and_goes_on(path):
    if (path.parent.name, path.stem) == ("v2", "AutoForecaster"):
        with pytest.warns(UserWarning, match="learnt its weights again"):
            found = outputs(el.load(path))
        fresh = el.AutoForecaster(horizon=4).fit(SERIES)
        np.testing.assert_allclose(found, outputs(fresh), atol=1e-5)
        return
    with np.load(path.parent / "outputs.npz") as expected:
        # A class may have gained `partial_fit` since its file was written.
        found = outputs(el.load(path))[: len(expected[path.stem])]
        wanted = expected[path.stem]
    if path.stem.startswith("GrowingRBF"):
        # These keep their solved weights in `partial_fit`, and so go on as a new model does.
        fresh = next(model for model in examples() if type(model).__name__ == path.stem)
        wanted = np.r_[wanted[: len(wanted) // 2], outputs(fresh)[len(wanted) // 2 :]]
    np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_every_released_version_and_every_model_has_a_fixture():
    assert VERSION - RELEASED in (0, 1)
    assert all((FOLDER / f"v{version}").is_dir() for version in range(1, RELEASED + 1))
    classes = [getattr(el, name) for name in el.__all__ if isinstance(getattr(el, name), type)]
    names = {cls.__name__ for cls in classes if issubclass(cls, Estimator | LiveModel)}
    assert names == {path.stem for path in FOLDER.glob("*/*.echolift")}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    written = {path.stem for path in FOLDER.glob(f"v{VERSION}*/*.echolift")}
    if new := {type(m).__name__: m for m in examples() if type(m).__name__ not in written}:
        target = FOLDER / (f"v{VERSION}-{min(new)}" if written else f"v{VERSION}")
        target.mkdir()
        for name, model in new.items():
            el.save(model, target / f"{name}.echolift")
        np.savez(target / "outputs.npz", **{name: outputs(model) for name, model in new.items()})
