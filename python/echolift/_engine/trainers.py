"""A fit in steps: set the model up, make blocks, and finish once the readout has learnt them.

A model gives its trainer through `__echolift_trainer__`. Its own `fit` takes the steps in turn,
while a search or a cluster takes blocks from pieces of the data.
"""

from typing import Any, Protocol

from .._utils.typing import Array
from .._utils.validation import as_block
from .blocks import Blocks, expanded_blocks
from .sequences import Sequences


class Trainer(Protocol):
    has_state: bool  # whether rows are time, which makes it a `SequenceTrainer`
    readout: Any  # once the model is set up
    n_features: int  # that the readout sees, once the model is set up


class RowTrainer(Trainer, Protocol):
    def targets(self, y: Any, n_rows: int) -> Array:
        """Check `y`, and return it as the other steps take it."""

    def start(self, X: Any, y: Array, weights: Array | None) -> None:
        """Set up an untrained model for these checked rows."""

    def blocks(self, X: Any, y: Array, weights: Array | None, first_row: int = 0) -> Blocks:
        """Return the blocks of some rows, which messages number from `first_row`."""

    def finish(self, X: Any, y: Array, weights: Array | None) -> None:
        """Complete the model, whose readout has learnt all the rows."""


class SequenceSource(Protocol):
    def blocks(self) -> Blocks:
        """Return the training rows."""

    def reach_end(self) -> Any:
        """Return the position after the last row, running there unless a pass has already."""


class SequenceTrainer(Trainer, Protocol):
    dtype: Any  # of the states

    def start(self, X: Any, y: Any, *, whole: bool = True) -> tuple[Sequences, Sequences]:
        """Check the data and set up an untrained model. They are only a part unless `whole`."""

    def survey(self, inputs: Sequences, targets: Sequences) -> None:
        """Take the units and the ranges from all the data, of which it reads a bounded part."""

    def require_lengths(self, lengths: Array, *, many: bool) -> None:
        """Refuse sequences that are too short to learn from."""

    def source(
        self, inputs: Sequences, targets: Sequences, start: Any, place: tuple[int, int]
    ) -> SequenceSource:
        """Return rows that begin at a (sequence, step), from the position `start` or from rest."""

    def finish(self, end: Any) -> None:
        """Complete the model, whose readout has learnt all the rows up to the position `end`."""


class PlainTrainer:
    """The `RowTrainer` of a readout that is used alone, so that its features are the rows."""

    has_state = False

    def __init__(self, readout: Any) -> None:
        self.readout = readout

    @property
    def n_features(self) -> int:
        return self.readout.n_features_in_

    def targets(self, y: Any, n_rows: int) -> Array:
        return y  # Each piece is checked where it is read.

    def start(self, X: Any, y: Array, weights: Array | None) -> None:
        self.readout.check_params()

    def blocks(self, X: Any, y: Array, weights: Array | None, first_row: int = 0) -> Blocks:
        return expanded_blocks(X, y, weights, X.shape[1], as_block)

    def finish(self, X: Any, y: Array, weights: Array | None) -> None:
        pass
