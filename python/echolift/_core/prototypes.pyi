from echolift._utils.typing import Array, Report

class Schedule:
    def __init__(self, first: float, last: float, steps: int, /) -> None: ...

class Units:
    def __init__(self, centers: Array, values: Array, edges: Array, step: int, /) -> None: ...
    def state(self) -> tuple[Array, Array, Array, int]: ...

class LvqSettings:
    def __init__(
        self,
        rule: int,
        rate: Schedule,
        window: float,
        steepness: float,
        reach: float,
        per_class: int,
        /,
    ) -> None: ...

class GrowthSettings:
    def __init__(
        self,
        structure: int,
        winner_rate: Schedule,
        neighbor_rate: Schedule,
        max_units: int,
        interval: int,
        decay: float,
        max_age: float,
        utility_ratio: float,
        dimension: int,
        /,
    ) -> None: ...

def learn_map(
    units: Units,
    X: Array,
    targets: Array,
    places: Array,
    rate: Schedule,
    radius: Schedule,
    report: Report,
    /,
) -> None: ...
def learn_gas(
    units: Units, X: Array, rate: Schedule, reach: Schedule, max_age: Schedule, report: Report, /
) -> None: ...
def learn_lvq(
    units: Units, X: Array, labels: Array, settings: LvqSettings, report: Report, /
) -> None: ...
def learn_growing(units: Units, X: Array, settings: GrowthSettings, report: Report, /) -> None: ...
def learn_growing_rbf(
    units: Units,
    X: Array,
    targets: Array,
    settings: GrowthSettings,
    output_rate: Schedule,
    overlap: float,
    report: Report,
    /,
) -> None: ...
