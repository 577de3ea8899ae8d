from echolift._utils.typing import Array, Report

def nearest(X: Array, centers: Array, labels: Array, squared: Array, report: Report, /) -> None: ...
def squared_distances(X: Array, centers: Array, out: Array, report: Report, /) -> None: ...
def center_gaps(centers: Array, gaps: Array, report: Report, /) -> None: ...
def assign(
    whole: bool,
    X: Array,
    weights: Array | None,
    centers: Array,
    labels: Array,
    upper: Array,
    lower: Array,
    own: Array,
    others: Array,
    gaps: Array,
    offsets: Array,
    masses: Array,
    report: Report,
    /,
) -> tuple[float, int]: ...
def plus_plus(
    points: Array, weights: Array, uniforms: Array, chosen: Array, report: Report, /
) -> None: ...
