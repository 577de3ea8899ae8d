"""The mutable form of the ridge path."""

from contextlib import AbstractContextManager

from ..._engine.blocks import Blocks
from ..._utils.typing import Array
from . import ridge_path
from .alphas import DEFAULT_ALPHAS as DEFAULT_ALPHAS
from .estimator import Ridge


class RidgePath:
    def __init__(self, ridge: Ridge, alphas: Array, n_features: int, n_targets: int) -> None:
        path = ridge.new_path(n_features, n_targets, alphas)
        self.alphas, self.statistics = alphas, path.statistics
        self.solver = "qr" if path.precise else "cholesky"

    def _path(self) -> ridge_path.RidgePath:
        return ridge_path.RidgePath(self.statistics, self.solver == "qr")

    def add(self, blocks: Blocks) -> None:
        self.statistics = self._path().extended(blocks).statistics

    def solve(self) -> tuple[Array, Array]:
        return self._path().solve_each(self.alphas)

    def threads(self) -> AbstractContextManager[object]:
        return self._path().threads()
