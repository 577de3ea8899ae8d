from collections.abc import Callable
from typing import Any, TypeAlias

from echolift._utils.typing import Array, Report

DENSE_ABOVE: float
# Takes the state of a generator, and an array to fill. None is the uniform law on (-1, 1).
Law: TypeAlias = Callable[[Array, Array], None] | None

def radius(
    starts: Array, columns: Array, values: Array, run: Callable[..., None], report: Report, /
) -> tuple[float, float]: ...
def scale_to_radius(scaling: tuple[Any, ...], /) -> None: ...
def first_below(seed: list[int], count: int, /) -> int: ...
def draw_rows(
    seed: list[int], law: Law, n: int, scales: list[float], reached: int, report: Report, /
) -> Array: ...
def draw_links(
    seed: list[int], law: Law, n: int, bundle: int, total: int, report: Report, /
) -> tuple[Array, Array, Array]: ...
