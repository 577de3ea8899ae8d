from collections.abc import Callable

from echolift._utils.typing import Array, Report

DENSE_ABOVE: float

def radius(
    starts: Array, columns: Array, values: Array, run: Callable[..., None], report: Report, /
) -> tuple[float, float]: ...
def compress_rows(table: Array, counts: Array, values: Array, /) -> tuple[Array, Array, Array]: ...
