import ctypes
import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.svm import SVR

import echolift as el
from echolift.export import to_c, to_onnx

X = np.random.default_rng(0).normal(size=(1000, 3))
Y = np.tanh(X[:, :2] * np.roll(X[:, 1:], 1, axis=0)) / 3 + 0.5
LABELS = np.array(["a", "b", "c"])[X.argmax(axis=1)]
RIDGE = {"readout": el.Ridge(0.1), "random_state": 0}
MODELS = [
    el.ESNRegressor(el.Reservoir(100, leak_rate=0.5), **RIDGE),
    el.ESNRegressor(
        el.Reservoir(9, leak_rate=np.linspace(0.1, 1, 9), activation="relu", spectral_radius=0.5),
        square_states=True,
        feedback_scaling=0.2,
        output_activation="sigmoid",
        initial_state="last",
        **RIDGE,
    ),
    el.ESNRegressor(
        el.Reservoir(20, spectral_radius=0, activation="sigmoid"), el.RLS(), include_input=False
    ),
    el.ESNRegressor(el.Reservoir(12), lags=3, square_states=True, **RIDGE),
    el.ELMRegressor(20, activation="relu", include_input=True, **RIDGE),
    el.ELMClassifier(20, **RIDGE),
    el.RBFRegressor(15, **RIDGE),
    el.RBFRegressor(15, kernel="multiquadric", **RIDGE),
    el.RBFRegressor(15, kernel="inverse_multiquadric", normalize=True, **RIDGE),
    el.RBFClassifier(15, normalize=True, **RIDGE),
]
EACH = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
DTYPES = pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-11), ("float32", 2e-5)])


def fit(model):
    """Return the fitted model, its inputs and its outputs."""
    rows = X if isinstance(model, el.ESNRegressor) else 100 * X + 7
    if hasattr(model, "decision_function"):
        return (model := clone(model).fit(rows, LABELS)), rows, model.decision_function(rows)
    return (model := clone(model).fit(rows, Y)), rows, model.predict(rows)


def compiled(path):
    if not (compiler := shutil.which("cc")):
        pytest.skip("there is no C compiler")
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O1", "-shared", "-fPIC"]
    subprocess.run([compiler, *flags, path, "-o", path.parent / "model.so", "-lm"], check=True)
    return ctypes.CDLL(str(path.parent / "model.so"))


@EACH
@DTYPES
def test_c_equals_predict(model, dtype, tolerance, tmp_path):
    model, rows, expected = fit(model)
    to_c(model, tmp_path / "pump.c", dtype=dtype)
    library, state = compiled(tmp_path / "pump.c"), np.full(1000, np.nan)
    found = np.empty(expected.shape, dtype)
    library.pump_init(state.ctypes)
    best = [
        library.pump_step(state.ctypes, u.ctypes, y.ctypes)
        for u, y in zip(rows.astype(dtype), found, strict=True)
    ]
    assert_allclose(found, expected, atol=tolerance)
    if hasattr(model, "classes_"):
        assert_array_equal(best, found.argmax(axis=1))


@EACH
@DTYPES
def test_onnx_equals_predict(model, dtype, tolerance, tmp_path):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    model, rows, expected = fit(model)
    to_onnx(model, path := str(tmp_path / "pump.onnx"), dtype=dtype)
    onnx.checker.check_model(path, full_check=True)
    session, rows = runtime.InferenceSession(path), rows.astype(dtype)
    if not isinstance(model, el.ESNRegressor):
        found, *label = session.run(None, {"u": rows})
        assert not label or (label[0] == found.argmax(axis=1)).all()
        return assert_allclose(found, expected, atol=tolerance)
    start = json.loads(session.get_modelmeta().custom_metadata_map.get("initial_state", "0"))
    state = np.full((2, session.get_inputs()[1].shape[1]), start, dtype)
    for u, y in zip(rows, expected, strict=True):
        found, state = session.run(["y", "next_state"], {"u": np.array([-u, u]), "state": state})
        assert_allclose(found[1], y, atol=tolerance)


@pytest.mark.parametrize("form", [{}, {"feedback_scaling": 0.1}, {"lags": 2}])
def test_an_export_scales_and_holds_a_wrong_start_in_range(form, tmp_path):
    runtime, series = pytest.importorskip("onnxruntime"), 900 + 40 * el.datasets.mackey_glass(1510)
    model = el.ESNRegressor(el.Reservoir(50), el.Ridge(1e-8), washout=100, random_state=0, **form)
    rows, found = series[300:420], np.empty((120, 1))
    expected = model.fit(series[:-10], series[10:]).predict(rows)
    assert "feedback_scaling" in form or np.ptp(model.predict(rows, "last")) > 2 * np.ptp(series)
    assert series.min() <= expected[:10].min() and expected[:10].max() <= series.max()
    to_c(model, tmp_path / "pump.c")
    library, state = compiled(tmp_path / "pump.c"), np.full(1000, np.nan)
    library.pump_init(state.ctypes)
    for u, y in zip(rows, found, strict=True):
        library.pump_step(state.ctypes, u.ctypes, y.ctypes)
    assert_allclose(found, expected, atol=1e-5)
    to_onnx(model, path := str(tmp_path / "pump.onnx"))
    session = runtime.InferenceSession(path)
    notes = session.get_modelmeta().custom_metadata_map
    state, left = (
        np.array([json.loads(notes[f"initial_{n}"])], float) for n in ("state", "settling")
    )
    for u, y in zip(rows, expected, strict=True):
        found, state, left = session.run(None, {"u": u[None], "state": state, "settling": left})
        assert_allclose(found[0], y, atol=1e-5)


@pytest.mark.parametrize("stem", ["2 */ int x; é", "int", "$p", "_"])
def test_names_stay_text(stem, tmp_path):
    names = ["*/ #error out /*", "a??/\n#error b\\", "$p é\x00"]
    model = el.ELMClassifier(5).fit(
        pd.DataFrame(X, columns=names), np.array(names)[X.argmax(axis=1)]
    )
    to_c(model, path := tmp_path / (stem.replace("/", "") + ".c"))
    compiled(path)
    lines = path.read_text("ascii").split("The inputs, in order:\n")[1].splitlines()[:3]
    assert [json.loads(line.split(": ", 1)[1]) for line in lines] == names


@pytest.mark.parametrize("export", [to_c, to_onnx])
def test_what_cannot_be_exported_is_named(export, tmp_path):
    (path := tmp_path / "old").write_text("kept")
    refused = {
        "NVAR": el.ESNRegressor(el.NVAR()),
        "ES2N": el.ESNRegressor(el.ES2N(5)),
        "SVR": el.ELMRegressor(5, readout=SVR()),
        "activation": el.ESNRegressor(el.Reservoir(5, activation=np.sin)),
        "KMeans": el.KMeans(2),
    }
    for name, model in refused.items():
        with pytest.raises(ValueError, match=f"{name}.*cannot be exported"):
            export(model.fit(X[:50], Y[:50, 0]), path)
    with pytest.raises(NotFittedError):
        export(el.ESNRegressor(), path)
    with pytest.raises(ValueError, match="dtype='int8'"):
        export(fit(MODELS[0])[0], path, dtype="int8")
    assert path.read_text() == "kept"


def test_float32_warns_of_weights_that_cancel(tmp_path):
    series = el.datasets.mackey_glass(2000) - 1
    reservoir = el.Reservoir(100, input_scaling=0.01, leak_rate=0.1)
    model = el.ESNRegressor(reservoir, el.Ridge(1e-22), random_state=0).fit(series[:-9], series[9:])
    with pytest.warns(UserWarning, match="float32 will err"):
        to_c(model, tmp_path / "model.c", dtype="float")
    with pytest.raises(ValueError, match="C identifier"):
        to_c(model, tmp_path / "model.c", name="a; b")


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("step", [50, 1e6])
def test_a_detector_in_c_gives_the_alarms_of_python(rng, dtype, step, tmp_path):
    rows = rng.normal(size=(6000, 3)) * [0.5, 2, 0] + [40, 900, 1]
    rows[:, 0] += 10 * np.sin(np.arange(6000) * np.pi / 24)
    rows[rng.random(rows.shape) < 0.02] = np.nan
    rows[[3500, 3600], 1], rows[4000:4200, 0], rows[4600:, 1] = (
        [-9999, np.inf],
        45,
        (rows[4600:, 1] + step).astype(dtype),
    )
    detector, rows = el.ESNDetector().fit(rows[:3000]), rows[3000:]
    to_c(detector, tmp_path / "pump.c", dtype=dtype)
    library, state = compiled(tmp_path / "pump.c"), np.full(1000, np.nan)
    library.pump_init(state.ctypes)
    scores, stream = np.empty((len(rows), 1), dtype), detector.stream()
    steps = zip(rows.astype(dtype), scores, strict=True)
    alarms = [library.pump_step(state.ctypes, u.ctypes, score.ctypes) for u, score in steps]
    assert_allclose(scores[:, 0], stream.run(rows), 1e-8 if dtype == "float64" else 2e-3)
    assert_array_equal(alarms, stream.alarms_)


@pytest.mark.parametrize("shift", [1, 5])
def test_c_bridges_gaps_as_a_stream_does(shift, tmp_path):
    series = el.datasets.mackey_glass(1500)
    model = el.ESNRegressor(el.Reservoir(30), **RIDGE).fit(series[:1000], series[shift:][:1000])
    rows, found = series[1000:].copy(), np.empty((500, 1))
    rows[5::17] = np.nan
    to_c(model, tmp_path / "pump.c")
    library, state = compiled(tmp_path / "pump.c"), np.full(1000, np.nan)
    library.pump_init(state.ctypes)
    for u, y in zip(rows, found, strict=True):
        library.pump_step(state.ctypes, u.ctypes, y.ctypes)
    assert_allclose(found, model.stream(bridge=True).run(rows).reshape(-1, 1), atol=2e-3)


@pytest.mark.parametrize("model", [MODELS[0], el.ESNDetector()], ids=["network", "detector"])
def test_a_c_file_links_from_cpp(model, tmp_path):
    if not (shutil.which("cc") and shutil.which("c++")):
        pytest.skip("there is no C++ compiler")
    to_c(clone(model).fit(X, Y), tmp_path / "pump.c")
    (tmp_path / "main.cpp").write_text(
        '#define PUMP_DECLARATIONS_ONLY\n#include "pump.c"\nstatic pump_state s;\n'
        "int main() { double u[3] = {}, y[2]; pump_init(&s); pump_step(&s, u, y); return 0; }\n"
    )
    command = "cc -c pump.c && c++ main.cpp pump.o -lm && ./a.out"
    assert subprocess.run(command, shell=True, cwd=tmp_path).returncode == 0


def test_a_detector_refuses_what_cannot_be_exported(tmp_path):
    detector = el.ESNDetector().fit(X + 1.7e9)
    with pytest.raises(ValueError, match="float32 cannot resolve column 0"):
        to_c(detector, tmp_path / "pump.c", dtype="float32")
    with pytest.raises(ValueError, match="an ESNDetector as C"):
        to_onnx(detector, tmp_path / "pump.onnx")
