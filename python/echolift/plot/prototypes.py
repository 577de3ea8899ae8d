"""Pictures of self-organising and growing networks."""

import math
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._utils.docstrings import documented_like
from .._utils.extras import import_extra
from .._utils.typing import Array
from .._utils.validation import as_numeric, check_rows
from ..prototypes.base import PrototypeLearner
from ..prototypes.kmeans.seeding import sample_indices, take_rows
from ..prototypes.som import MapLearner
from ._axes import ON_AXES, axes, literal, require_type

_MOST_ROWS = 20_000


def _plane(model: PrototypeLearner, columns: Any) -> tuple[Array, list[str]]:
    """Return the (n_features, 2) projection to draw in, and the names of its axes."""
    d = model.n_features_in_
    if columns is None and d > 2:
        centers = model.network_.centers
        # Two rows of zeros leave the axes as they are, and ensure that there are two.
        spokes = np.vstack([centers - centers.mean(axis=0), np.zeros((2, d))])
        directions = np.linalg.svd(spokes, full_matrices=False)[2][:2].T
        if getattr(model, "standardized_", False):
            directions = directions / model.scaler_.scale[:, None]
        return directions, ["principal axis 1", "principal axis 2"]
    names = list(getattr(model, "feature_names_in_", (f"x{j}" for j in range(d))))
    if columns is None:
        return np.eye(d, 2), [*names, ""][:2]
    pair = list(columns) if isinstance(columns, tuple | list) else []
    picks = [names.index(column) if column in names else column for column in pair]
    if len(picks) != 2 or not all(isinstance(j, int | np.integer) and 0 <= j < d for j in picks):
        raise ValueError(f"columns must be two of the model's {d} columns; got columns={columns!r}")
    return (np.arange(d)[:, None] == picks).astype(np.float64), [names[j] for j in picks]


@documented_like(ON_AXES)
def graph(model: Any, X: Any = None, y: Any = None, *, columns: Any = None, ax: Any = None) -> Any:
    """Draw a prototype learner's units and edges over the data.

    Parameters
    ----------
    model : estimator
        A fitted map, LVQ classifier, neural gas or growing network.
    X : array-like of shape (n_samples, n_features), default=None
        The rows to draw behind the units. At most 20,000 are drawn.
    y : array-like of shape (n_samples,), default=None
        The labels or values that colour the rows.
    columns : pair of int or str, default=None
        The two columns to draw. With None, data of more than two is drawn on the principal plane of
        the units.
    """
    require_type("model", model, PrototypeLearner, "be a map, LVQ or a growing network")
    check_is_fitted(model)
    plane, names = _plane(model, columns)
    units, points, labels = model.cluster_centers_ @ plane, None, None
    if X is not None:
        rows = check_rows(model, X, reset=False)
        picks = sample_indices(rows.shape[0], None, _MOST_ROWS, np.random.default_rng(0))
        points = take_rows(rows, picks) @ plane
        if y is not None:
            if np.shape(y) != rows.shape[:1]:
                raise ValueError(f"y has shape {np.shape(y)}, but X has {rows.shape[0]} rows")
            labels = np.asarray(y)[picks]
    classes = getattr(model, "classes_", None)
    if labels is not None and classes is None and labels.dtype.kind != "f":
        classes = np.unique(labels)

    def colours(values: Array) -> Any:
        if classes is None:
            return as_numeric(values, "y", ensure_2d=False)
        return [f"C{code % 10}" for code in np.searchsorted(classes, values)]

    ax = axes(ax, (6, 5.5))
    if points is not None:
        shade = "0.7" if labels is None else colours(labels)
        ax.scatter(*points.T, c=shade, s=16 if len(points) < 1000 else 5, alpha=0.6, linewidths=0)
    lines = import_extra("matplotlib.collections", "plot").LineCollection
    ax.add_collection(lines(units[model.network_.edges[:, :2]], colors="0.2", linewidths=0.8))
    own = getattr(model, "prototype_labels_", None)
    fill, size = ("white", 16) if own is None else (colours(own), 60)
    ax.scatter(*units.T, c=fill, s=size, edgecolors="black", linewidths=0.9, zorder=3)
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]), title=type(model).__name__)
    return ax


@documented_like(ON_AXES)
def u_matrix(model: Any, *, ax: Any = None) -> Any:
    """Draw a map with each cell shaded by its mean distance to its neighbours.

    Clusters are light, and the gaps between them are dark. A classifier's cells show their class.

    Parameters
    ----------
    model : SOM or SOMClassifier
        A fitted map.
    """
    require_type("model", model, MapLearner, "be a SOM or a SOMClassifier")
    check_is_fitted(model)
    sides = 6 if model.lattice_.topology == "hexagonal" else 4
    angles = (2 * np.arange(sides) + 1) * math.pi / sides
    corners = np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * math.cos(math.pi / sides))
    places, heights = model.positions_, model.u_matrix_.ravel()
    polygons = import_extra("matplotlib.collections", "plot").PolyCollection
    cells = polygons(places[:, None] + corners, array=heights, cmap="bone_r", edgecolors="face")
    ax = axes(ax, (6.5, 5.5))
    ax.add_collection(cells)
    if hasattr(model, "unit_proba_"):
        labels = model.classes_[model.unit_proba_.argmax(axis=1)]
        for place, label, dark in zip(places, labels, cells.norm(heights) > 0.5, strict=True):
            colour = "white" if dark else "black"
            ax.text(*place, literal(label), ha="center", va="center", size=7, color=colour)
    ax.margins(0.01)
    ax.autoscale_view()
    ax.yaxis.set_inverted(True)
    ax.set(aspect="equal", title="U-matrix")
    ax.set_axis_off()
    ax.figure.colorbar(cells, ax=ax, label="mean distance to the neighbours", shrink=0.8)
    return ax
