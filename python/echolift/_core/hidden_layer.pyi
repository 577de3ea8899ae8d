from echolift._utils.typing import Array, Report

class Layer:
    @property
    def n_features(self) -> int: ...
    def expand(
        self, X: Array, mean: Array, scale: Array, first_row: int, out: Array, report: Report, /
    ) -> None: ...
    def predict(
        self,
        X: Array,
        mean: Array,
        scale: Array,
        first_row: int,
        coef: Array,
        intercept: Array,
        out: Array,
        report: Report,
        /,
    ) -> None: ...

def radial(centers: Array, widths: Array, kernel: str, normalize: bool, /) -> Layer: ...
def projection(weights: Array, bias: Array, activation: str, include_input: bool, /) -> Layer: ...
