"""A model as one C99 file."""

import os
import re
from dataclasses import replace
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._core import detection as core
from .._utils.atomic import atomic_write
from ..models.esn import ESNDetector
from .c_source import LINKAGE, about, model_source, table_source, template
from .description import describe


def to_c(
    model: Any, path: str | os.PathLike[str], *, dtype: Any = None, name: str | None = None
) -> None:
    """Write a fitted model as one C99 file, which needs only libm and allocates nothing.

    For the name `pump`, the file defines the types `pump_real` and `pump_state`, and

        void pump_init(pump_state *s);
        void pump_step(pump_state *s, const pump_real *u, pump_real *y);

    A step reads one row of raw inputs and writes what `predict` would. A classifier's step writes a
    score per class, and returns the position of the best in `classes_`. A detector's step writes
    the score that its stream would give, and returns 1 for an alarm.

    Parameters
    ----------
    model : ESNDetector, ESNRegressor, RBFRegressor, RBFClassifier, ELMRegressor or ELMClassifier
        Its readout must be linear, and a reservoir must be a `Reservoir` with a named activation.
    path : str or path-like
        The file to write. It is replaced whole or not at all.
    dtype : {"float32", "float64", "float", "double"}, default=None
        The precision. None is the model's own.
    name : str, default=None
        The start of every name in the file: a letter, then letters, digits and underscores. None
        makes one from the file's name.
    """
    if name is None:
        name = re.sub(r"[^A-Za-z0-9]+", "_", Path(path).stem).strip("_")[:40]
        name = name if name[:1].isalpha() else f"model_{name}".rstrip("_")
    elif not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", name):
        raise ValueError(f"name must be a C identifier of up to 40 characters; got name={name!r}")
    if isinstance(model, ESNDetector):
        source = _detector_source(model, dtype, name)
    else:
        source = model_source(describe(model, dtype), name)
    with atomic_write(path) as file:
        file.write(source.encode("ascii"))


def _detector_source(detector: ESNDetector, dtype: Any, name: str) -> str:
    check_is_fitted(detector)
    network, detection = detector.network_, detector.detection_
    described = describe(network, dtype)
    single, (centre, scale, _) = described.dtype == np.float32, detection.units.T
    if single and (lost := (np.abs(centre) > 2e4 * scale) & (detection.ranges[:, 0, 1] < 1)).any():
        raise ValueError(
            f"float32 cannot resolve column {lost.argmax()}, whose offset dwarfs its variation; "
            "subtract the offset, or use dtype='float64'"
        )
    own = core.SOURCE.replace("detect_", f"{name}_detect_")
    return Template(template("detector")).substitute(
        p=name,
        P=name.upper(),
        about=about({"inputs": detection.names} if detection.names else {}),
        network=model_source(replace(described, kind="network"), f"{name}_net"),
        first_blame=core.STATE,
        size=len(detection.compile(network).start()),
        linkage=LINKAGE,
        suffix="##f" if single else "",
        detection=re.sub(r"\bDETECT_", f"{name.upper()}_DETECT_", own),
        table=table_source(f"{name}_model", detection.table(network), described, name),
    )
