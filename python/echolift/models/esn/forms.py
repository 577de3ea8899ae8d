"""The forms of a network that `tune` tries: plain, with feedback, and on lags."""

from typing import Any

from ..._engine.folds import ModelForm

# The range of each setting, and then its value in the first few trials.
_Table = dict[str, tuple[tuple[Any, ...], list[float]]]
_FEEDBACK: _Table = {
    "reservoir__spectral_radius": ((0.1, 1.2), [0.6, 0.9, 0.4, 0.8]),
    "reservoir__leak_rate": ((0.05, 1.0), [1.0, 0.5, 0.8, 0.15]),
    "reservoir__input_scaling": ((0.002, 1.0, "log"), [0.03, 0.1, 0.01, 0.3]),
    "reservoir__bias_scaling": ((0.0, 1.5), [0.7, 0.7, 1.0, 0.5]),
    "feedback_scaling": ((0.01, 1.5, "log"), [0.1, 0.1, 0.1, 0.03]),
}
_LAGS: _Table = {
    "reservoir__spectral_radius": ((0.01, 1.0, "log"), [0.1, 0.5, 0.1, 0.8]),
    "reservoir__leak_rate": ((0.1, 1.0), [1.0, 1.0, 1.0, 0.5]),
    "reservoir__input_scaling": ((0.005, 1.0, "log"), [0.05, 0.2, 0.3, 0.05]),
    "reservoir__bias_scaling": ((0.0, 1.5), [0.7, 0.7, 1.0, 0.5]),
    "lags": ((1, 24, "log"), [8, 4, 12, 2]),
}
PLAIN = {"feedback_scaling": 0.0, "lags": 0}


def plain_form(space: dict[str, Any]) -> ModelForm:
    """Its first trials span the time scales, so that a slow system does not lose it too early."""
    guesses = [
        {"reservoir__leak_rate": leak, "reservoir__spectral_radius": 1.0}
        for leak in (0.2, 0.05, 0.012)
    ]
    return ModelForm(space, [own for own in guesses if own.keys() <= space.keys()], PLAIN)


def closed_forms(params: dict[str, Any], washout: int) -> list[ModelForm]:
    """Return the forms that a model of these deep parameters can take."""
    if params.get("reservoir__input_weights") is not None:
        return []
    fixed = {"standardize": bool(params["standardize"]), "washout": max(params["washout"], washout)}
    forms = []
    for table in (_LAGS, _FEEDBACK):
        own = {name: entry for name, entry in table.items() if name in params}
        guesses = [{name: values[i] for name, (_, values) in own.items()} for i in range(4)]
        space = {name: bounds for name, (bounds, _) in own.items()}
        forms.append(ModelForm(space, guesses, PLAIN | fixed))
    return forms
