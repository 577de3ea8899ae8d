"""The C99 text of a network or a model for tables."""

import json
import textwrap
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from .._utils.typing import Array
from .description import Description, Projected, Radial, Recurrent

LINKAGE = '#ifdef __cplusplus\nextern "C"\n#endif\n'
# Here and in templates/, $p is the prefix of every name, $P is that in capitals, and $f ends the
# name of a float function.
_PREDICTED = "s->held[${p}_predicted[k]] = fmin$f(fmax$f(y[k], ${p}_least[k]), ${p}_most[k]);"
_EACH_INPUT = "\n  for (long j = 0; j < ${P}_N_INPUTS; ++j) "
_EACH_OUTPUT = "\n  for (long k = 0; k < ${P}_N_OUTPUTS; ++k) "
_EACH_UNIT = "\n  for (long i = 0; i < ${P}_N_UNITS; ++i) "
_ACTIVATIONS = {
    "identity": "v",
    "tanh": "tanh$f(v)",
    "relu": "v < 0 ? 0 : v",
    "sigmoid": "1 / (1 + exp$f(-v))",
}
_KERNELS = {
    "gaussian": "exp$f(-s->features[i])",
    "multiquadric": "sqrt$f(1 + s->features[i])",
    "inverse_multiquadric": "1 / sqrt$f(1 + s->features[i])",
}


def template(name: str) -> str:
    """Return a piece of C text from templates/."""
    return (files(__package__) / "templates" / f"{name}.c.in").read_text("ascii")


def model_source(model: Description, prefix: str) -> str:
    layer, width = model.features, model.coef.shape[1]
    parts = _recurrent(layer, model) if isinstance(layer, Recurrent) else _fixed(layer, model)
    tables = parts.pop("tables") | {"coef": model.coef, "intercept": model.intercept}
    n_units, n_read = parts["n_units"], parts.get("n_read", model.n_inputs)
    parts["members"] += f"  ${{p}}_real inputs[{n_read}];\n  ${{p}}_real features[{width}];"
    if not isinstance(layer, Radial) and layer.direct:
        first = width - model.n_inputs
        parts["features"] += f"{_EACH_INPUT}s->features[{first} + j] = s->inputs[j];"
    if model.classes is not None:
        parts["ending"] = (
            "\n  int best = 0;\n  for (int k = 1; k < ${P}_N_OUTPUTS; ++k) {\n"
            "    if (y[k] > y[best]) best = k;\n  }\n  return best;"
        )
    single = model.dtype == np.float32
    words = {"p": prefix, "P": prefix.upper(), "f": "f" if single else "", "n_read": n_read}
    words |= {key: Template(parts.pop(key, "")).substitute(words) for key in ("leak", "activation")}
    parts["output"] = _ACTIVATIONS[model.output_activation]
    return Template(template("model")).substitute(
        words | {key: Template(str(text)).substitute(words) for key, text in parts.items()},
        kind=model.kind if model.kind.isidentifier() and model.kind.isascii() else "model",
        about=about(model.names),
        linkage=LINKAGE,
        real="float" if single else "double",
        result="void" if model.classes is None else "int",
        n_inputs=model.n_inputs,
        n_outputs=len(model.coef),
        n_units=n_units,
        width=f"{width}L",
        tables="\n".join(
            table_source(f"{prefix}_{key}", values, model, prefix) for key, values in tables.items()
        ),
    )


def _recurrent(layer: Recurrent, model: Description) -> dict[str, Any]:
    (n, n_read), weights, row = layer.input_weights.shape, layer.weights, len(layer.offset)
    uniform = np.ptp(layer.leaks) == 0
    tables = {
        "offset": layer.offset,
        "scale": layer.scale,
        "starts": weights.indptr,
        "columns": weights.indices,
        "weights": weights.data,
        "input_weights": layer.input_weights,
        "bias": layer.bias,
        "leaks": layer.leaks[: 1 if uniform else n].astype(float),
    }
    members, init, ending = "  ${p}_real x[${P}_N_UNITS], held[${P}_N_INPUTS];\n", [], ""
    for name, values in (layer.start | {"held": layer.held}).items():
        if values.any():
            tables[f"first_{name}"] = values
        first = f"${{p}}_first_{name}[i]" if values.any() else "0"
        if len(values):
            member = "inputs" if name == "past" else name
            init.append(f"  for (long i = 0; i < {len(values)}; ++i) s->{member}[i] = {first};")
    features = (
        template("gaps")
        + template("scaling")
        + (template("feedback") if row > model.n_inputs else "")
        + template("recurrent")
    )
    shown = n + (n_read if layer.lags else 0)
    if layer.lags:
        shift = f"  for (long j = {n_read}; --j >= {row};) s->inputs[j] = s->inputs[j - {row}];"
        features = f"{shift}\n{features}{_EACH_UNIT}s->features[{n_read} + i] = s->x[i];"
        features += f"\n  for (long j = 0; j < {n_read}; ++j) s->features[j] = s->inputs[j];"
    if layer.squared:
        features += f"\n  for (long i = 0; i < {shown}; ++i) "
        features += f"s->features[{shown} + i] = s->features[i] * s->features[i];"
    if settling := layer.settling:
        tables |= {name: getattr(settling, name) for name in ("low", "high", "tolerance")}
        linear, cautious = "y[k]", "fmin$f(fmax$f(v, low), high)"
        if width := settling.weights.shape[1]:
            tables |= {"cautious": settling.weights, "level": settling.intercept}
            product = f"${{p}}_dot(${{p}}_cautious + k * {width}L, s->features, {width}L)"
            linear = "${p}_level[k] + " + product
            cautious = _ACTIVATIONS[model.output_activation]
        members += "  long settling;\n"
        ending = template("settling") % (linear, cautious, settling.steps)
        init.append(f"  s->settling = {settling.steps};")
    if layer.bridging:
        tables |= layer.bridging
        ending += _EACH_OUTPUT + _PREDICTED
    if row > model.n_inputs:
        members += "  ${p}_real fed[${P}_N_OUTPUTS];\n"
        ending += _EACH_OUTPUT + "s->fed[k] = y[k];"
    return {
        "tables": tables,
        "n_units": n,
        "n_read": n_read,
        "members": members,
        "init": "\n".join(init),
        "features": features,
        "ending": ending,
        "leak": "${p}_leaks[0]" if uniform else "${p}_leaks[i]",
        "activation": _ACTIVATIONS[layer.activation],
    }


def _fixed(layer: Projected | Radial, model: Description) -> dict[str, Any]:
    tables = {key: value for key, value in vars(layer).items() if isinstance(value, np.ndarray)}
    parts = {"tables": tables, "members": "", "init": "  (void)s;", "ending": ""}
    if isinstance(layer, Projected):
        parts["activation"] = _ACTIVATIONS[layer.activation]
        return parts | {
            "n_units": len(layer.bias),
            "features": template("scaling") + template("projected"),
        }
    features = template("scaling") + template("radial")
    if layer.normalize and layer.kernel == "gaussian":
        features += (
            "\n  /* The nearest unit is lifted to 1, so that the sum cannot vanish. */"
            "\n  ${p}_real least = s->features[0];"
            f"{_EACH_UNIT}least = fmin$f(least, s->features[i]);"
            f"{_EACH_UNIT}s->features[i] -= least;"
        )
    features += f"{_EACH_UNIT}s->features[i] = {_KERNELS[layer.kernel]};"
    if layer.normalize:
        features += "\n  ${p}_real total = 0;"
        features += f"{_EACH_UNIT}total += s->features[i];{_EACH_UNIT}s->features[i] /= total;"
    return parts | {"n_units": len(layer.centers), "features": features}


def table_source(name: str, values: Array, model: Description, prefix: str) -> str:
    flat = values.ravel() if values.size else np.zeros(1, values.dtype)  # C has no empty arrays.
    if flat.dtype.kind in "iu":
        kind, texts = "unsigned short" if flat.max() < 2**16 else "long", flat.astype(str)
    else:
        cast = model.numbers(flat)
        cast[np.abs(cast) < np.finfo(cast.dtype).tiny] = 0
        suffix = "f" if cast.dtype == np.float32 else ""
        kind, texts = f"{prefix}_real", np.char.add(cast.astype(str), suffix)
    lines = (", ".join(texts[i : i + 4]) for i in range(0, len(texts), 4))
    return f"static const {kind} {name}[{len(texts)}] = {{\n  " + ",\n  ".join(lines) + "\n};"


def about(names: dict[str, list[str]]) -> str:
    return "".join(f"\n\n   The {role}, in order:\n{_listed(own)}" for role, own in names.items())


def _listed(names: list[str]) -> str:
    """Quote names so that none can end the comment, open another, or form a trigraph."""
    quoted = (
        json.dumps(name[:200]).replace("*", r"\u002a").replace("?", r"\u003f") for name in names
    )
    return textwrap.indent("\n".join(f"{i}: {text}" for i, text in enumerate(quoted)), " " * 5)
