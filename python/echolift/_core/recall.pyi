from typing import TypeAlias

from echolift._utils.typing import Array, Report

# The features, their shift and scale, and the signal.
_Rows: TypeAlias = tuple[Array, Array, Array, Array]

def learn(rows: _Rows, factors: Array, products: Array, report: Report, /) -> None: ...
def score(rows: _Rows, readouts: Array, sums: Array, report: Report, /) -> None: ...
