"""What the pooled models share: scaling the channels, and drawing reservoirs."""

from typing import Any

import numpy as np

from ...._engine.sequences import Sequences
from ...._utils.params import check_bool, check_choice
from ...._utils.runtime import Progress
from ...._utils.typing import Array, Seed
from ....base import Expansion
from ....base.expansion import Examples
from ....expansions.bank import ReservoirBank
from ....expansions.outside import as_expansion, new_expansion
from ....expansions.reservoir import Reservoir
from ...parts import Composite
from . import choices
from .choices import TrainingSet
from .inputs import channel_scaling
from .pooling import N_THRESHOLDS, POOLINGS, Encoder, Pooler, counts_shares, pooled_width


class Pooled(Composite):
    """Standardises sequences, and draws the reservoirs that turn each into one row."""

    reservoir: Any
    pooling: str
    standardize: bool
    layout: str
    random_state: Seed
    verbose: bool

    n_channels_: int
    n_features_in_: int
    pooling_: str
    reservoirs_: list[Expansion]
    input_offset_: Array
    input_scale_: Array
    feature_offsets_: Array
    feature_scales_: Array
    thresholds_: Array | None

    _shapes = {
        "n_channels_": "channels",
        "input_offset_": ("channels",),
        "input_scale_": ("channels",),
        "feature_offsets_": ("members", "pooled"),
        "feature_scales_": ("members", "pooled"),
        "thresholds_": ("members", "features", N_THRESHOLDS),
    }

    @property
    def reservoir_(self) -> Expansion:
        """The first fitted reservoir."""
        return self.reservoirs_[0]

    def _default_reservoir(self, params: dict[str, Any]) -> Expansion:
        pooling = params.get("pooling", self.pooling)
        banked = isinstance(pooling, str) and pooling in POOLINGS and counts_shares(pooling)
        return ReservoirBank() if banked else Reservoir()

    def _standardizes(self) -> bool:
        spikes = self.reservoir is not None and as_expansion(self.reservoir).traits().takes_spikes
        return check_bool("standardize", self.standardize) and not spikes

    def _scale_channels(self, sequences: Sequences, weights: Array | None = None) -> Pooler:
        scaling = np.zeros(self.n_channels_), np.ones(self.n_channels_)
        if self._standardizes():
            scaling = channel_scaling(sequences, weights)
        self.input_offset_, self.input_scale_ = scaling
        return self._pooler(sequences)

    def _pooler(self, sequences: Sequences) -> Pooler:
        pooler = Pooler(sequences, self.input_offset_, self.input_scale_, Progress())
        if self.n_features_in_ == self.n_channels_:  # The columns of a table are steps.
            pooler.names = getattr(self, "feature_names_in_", None)
        return pooler

    def _first_reservoir(self, data: TrainingSet, pooling: str, bank_units: int) -> Expansion:
        """Return the unfitted reservoir, or the default one for this pooling."""
        scale = float(0.3 / np.sqrt(self.n_channels_))  # the same drive for any number of channels
        default: Expansion = Reservoir(input_scaling=scale, topology="bundled")
        if pooling not in choices.STATE_POOLINGS:
            length = float(np.median(data.pooler.lengths[data.order]))
            default = ReservoirBank.for_length(length, bank_units)
        return new_expansion(self.reservoir, default, self.random_state)

    def _examples(self, data: TrainingSet) -> Examples:
        """Return the steps as an expansion sees them, each with its sequence's target."""
        pooler, targets = data.pooler, getattr(data.targets, "codes", data.targets)
        rows, offsets = pooler.scaled(np.arange(len(pooler.lengths)), np.dtype(float))
        per_step = None if targets is None else np.repeat(targets, pooler.lengths, axis=0)
        return Examples(Sequences(np.split(rows, offsets[1:-1]), "list"), per_step, pooler.names)

    def _keep_encoders(self, encoders: list[Encoder]) -> None:
        found = [encoder.thresholds for encoder in encoders]
        self.thresholds_ = None if found[0] is None else np.array(found)
        self.feature_offsets_ = np.array([encoder.offset for encoder in encoders])
        self.feature_scales_ = np.array([encoder.scale for encoder in encoders])

    def _encoder(self, member: int) -> Encoder:
        thresholds = None if self.thresholds_ is None else self.thresholds_[member]
        encoder = Encoder(self.reservoirs_[member], self.pooling_, thresholds)
        encoder.offset, encoder.scale = self.feature_offsets_[member], self.feature_scales_[member]
        return encoder

    def _check_state(self) -> None:
        count, width = self.feature_scales_.shape
        pooling = check_choice("pooling_", self.pooling_, POOLINGS)
        if not count or len(self.reservoirs_) != count:
            raise ValueError(f"there must be {count} reservoirs")
        for expansion in self.reservoirs_:
            found = expansion.n_features_in_, pooled_width(pooling, expansion.n_features_out_)
            if found != (self.n_channels_, width):
                raise ValueError("the reservoirs do not suit the channels and the pooled features")
        needed = self.reservoir_.n_features_out_ if counts_shares(pooling) else None
        if needed != (None if self.thresholds_ is None else self.thresholds_.shape[1]):
            raise ValueError(f"the thresholds do not suit pooling_={pooling!r}")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        return tags
