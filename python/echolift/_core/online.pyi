from collections.abc import Callable

from echolift._utils.typing import Array, Report

largest: float

class Learner:
    def learn_row(self, features: Array, targets: Array, prediction: Array, /) -> bool: ...
    def learn(
        self,
        features: Array,
        targets: Array,
        weights: Array | None,
        predictions: Array | None,
        report: Report,
        /,
    ) -> int: ...

def rls(
    alpha: float,
    forgetting: float,
    fit_intercept: bool,
    batched: bool,
    coef: Array,
    intercept: Array,
    means: Array,
    tiles: Array,
    diagonal: Array,
    pending: Array,
    counters: Array,
    /,
) -> Learner: ...
def lms(
    learning_rate: float,
    rate_offset: float | None,
    normalized: bool,
    fit_intercept: bool,
    floor: float,
    coef: Array,
    intercept: Array,
    counters: Array,
    /,
) -> Learner: ...
def fixed(
    coef: Array, intercept: Array, host: Callable[[Array, Array], None] | None, /
) -> Learner: ...
