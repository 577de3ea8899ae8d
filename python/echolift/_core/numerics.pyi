from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from echolift._core.neural import Network
from echolift._core.prototypes import Schedule, Units
from echolift._utils.typing import Array, Report

# An array, or the number of rows and a function that reads them in blocks.
_Rows: TypeAlias = Array | tuple[int, Callable[[], Iterator[Array]]]
# Centres, labels, inertia, masses and the number of steps.
_Clustering: TypeAlias = tuple[Array, Array, float, Array, int]
_ReadBlocks: TypeAlias = Callable[[], Iterator[tuple[Array, Array, Array | None]]]
_MatrixFunction: TypeAlias = Callable[[Array], Array]
_Centred: TypeAlias = Any  # of readouts/ridge/centring.py

def lloyd(
    rows: _Rows,
    weights: Array | None,
    start: Array,
    max_steps: int,
    tol: float,
    single_precision: bool,
    report: Report,
    /,
) -> _Clustering: ...
def running_means(
    rows: _Rows, weights: Array | None, centers: Array, masses: Array, report: Report, /
) -> tuple[Array, Array]: ...
def mini_batch_step(
    rows: _Rows,
    weights: Array | None,
    centers: Array,
    masses: Array,
    single_precision: bool,
    report: Report,
    /,
) -> _Clustering: ...
def merge_equal_rows(
    rows: Array, weights: Array | None, keys: Array, order: Array, /
) -> tuple[Array, Array]: ...
def lattice_pairs(places: Array, n_columns: int, reach: float, /) -> Array: ...
def lattice_means(
    places: Array, sums: Array, counts: Array, radius: float, report: Report, /
) -> Array: ...
def learn_map_in_batches(
    rows: _Rows, start: Array, places: Array, radius: Schedule, passes: int, report: Report, /
) -> Array: ...
def mean_edge_lengths(centers: Array, edges: Array, /) -> Array: ...
def topographic_errors(units: Units, neighbours: Array, X: Array, report: Report, /) -> Array: ...
def relative_distances(
    X: Array, centers: Array, codes: Array, n_classes: int, report: Report, /
) -> Array: ...
def radial_widths(rule: str, centers: Array, spread: float, report: Report, /) -> Array: ...
def radial_gradient(
    centers: Array,
    widths: Array,
    kernel: str,
    normalize: bool,
    X: Array,
    hidden: Array,
    slopes: Array,
    report: Report,
    /,
) -> tuple[Array, Array]: ...
def fit_sharpness(scores: Array, codes: Array, weights: Array | None = None) -> float: ...
def held_out_measures(scores: Array, codes: Array, /) -> dict[str, Array]: ...
def column_deviations(rows: Array, /) -> Array: ...
def step_errors(run: Array, truth: Array, units: Array, /) -> Array: ...
def orthogonalize(
    weights: Array, normalize: bool, n_steps: int, rate: float | None, report: Report, /
) -> tuple[Array, int, float]: ...
def centred_rows(
    centred: _Centred, features: Array, targets: Array, weights: Array | None, /
) -> tuple[Array, Array, Array]: ...

class ClippedSums:
    @property
    def pull(self) -> Array: ...
    @property
    def squares(self) -> Array: ...
    @property
    def inside(self) -> Array: ...
    def half_gradient(self, point: Array, alpha: float | Array, /) -> Array: ...

def clipped_sums(
    centred: _Centred, read: _ReadBlocks, point: Array, delta: Array, /
) -> ClippedSums: ...
def descend_huber(
    centred: _Centred,
    read: _ReadBlocks,
    precondition: _MatrixFunction,
    start: Array,
    alpha: float | Array,
    delta: Array,
    max_passes: int,
    tol: float,
    /,
) -> tuple[Array, int, float]: ...
def median_spreads(Y: Array, weights: Array, /) -> Array: ...
def huber_thresholds(
    residuals: Array, weights: Array, spreads: Array, epsilon: float, intercept: bool, /
) -> tuple[Array, Array]: ...

class SampledRidge:
    def __init__(
        self,
        sums: Array,
        squares: Array,
        shift: Array,
        penalties: Array,
        precondition: _MatrixFunction,
        tol: float,
        /,
    ) -> None: ...
    def suits_single_precision(self) -> bool: ...
    def approach(self, product: _MatrixFunction, slack: float, /) -> int: ...
    def solve(
        self, product: _MatrixFunction, max_steps: int, /
    ) -> tuple[Array, Array, int, float]: ...
    def equivalent_targets(self) -> tuple[Array, Array]: ...

# The weights, whether they converged and diverged, the final loss, and the two curves.
_Ending: TypeAlias = tuple[Array, bool, bool, float, list[float], list[float]]
# The moments, the iterate, and the counts of epochs, steps and averaged steps.
_Memory: TypeAlias = tuple[Array, Array | None, int, int, int]
_Examples: TypeAlias = tuple[Array, Array, Array]

class Objective:
    def __init__(
        self,
        network: Network,
        examples: _Examples,
        cross_entropy: bool,
        alpha: float = 0.0,
        gamma: float = 1.0,
    ) -> None: ...
    @property
    def network(self) -> Network: ...
    @property
    def examples(self) -> Any: ...
    @property
    def alpha(self) -> float: ...
    def replace(
        self,
        *,
        examples: _Examples | None = None,
        alpha: float | None = None,
        gamma: float | None = None,
    ) -> Objective: ...
    def value(self, weights: Array, /) -> float: ...
    def value_and_gradient(self, weights: Array, /) -> tuple[float, Array]: ...
    def hessian_diagonal(self, weights: Array, /) -> Array: ...
    def hessian_product(self, weights: Array, direction: Array, /) -> Array: ...
    def descend(
        self,
        validation: Objective | None,
        weights: Array,
        memory: Any,
        settings: dict[str, Any],
        report: Report,
        /,
    ) -> tuple[_Ending, _Memory]: ...
