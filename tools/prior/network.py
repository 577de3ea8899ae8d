"""The gate and its loss in PyTorch. cpp/echolift/models/forecasting/auto/gate.hpp runs it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from echolift._core import gate as core

VIEWS, LEVELS, CYCLES, VERSIONS, DRIFTS, OUTPUTS = 2, 8, 3, 7, 10, 128
PROFILES = CYCLES * VERSIONS
PER_VIEW = [LEVELS, CYCLES * (VERSIONS + 1), DRIFTS + 1, 1]
QUANTILES = [0.005, 0.025, 0.1, 0.3, 0.5, 0.7, 0.9, 0.975, 0.995]
_MOST_PULL = 6  # times that of the median origin


class Mixture(NamedTuple):
    """By (origin, step), in the units of the candidates."""

    median: Tensor
    offsets: Tensor  # of each quantile from the median
    mean: Tensor
    views: Tensor
    low: Tensor
    high: Tensor
    size: Tensor  # of the errors that the evidence and the candidates lead one to expect


class GateNetwork(nn.Module):
    def __init__(self, knot_facts: Tensor, step_facts: Tensor, width: int = 160) -> None:
        """The facts are a sample, by which each is standardised."""
        super().__init__()
        sizes = [(core.n_knot_facts, width), (width, width), (width, 96)]
        sizes += [(core.n_step_facts, 96), (96, 64), (64, OUTPUTS)]
        self.layers = nn.ModuleList(nn.Linear(*size) for size in sizes)
        self.scalings = {}
        for layer, facts in (0, knot_facts), (3, step_facts):
            facts = facts.float().reshape(-1, sizes[layer][0])
            self.scalings[layer] = facts.mean(0), facts.std(0) + 0.2
        with torch.no_grad():
            last = self.layers[5]
            last.weight.normal_(std=0.02), last.bias.zero_()
            # It starts with hardly any drift, and no faith in rows that were set aside.
            for view in range(VIEWS):
                last.bias[(view + 1) * sum(PER_VIEW) - 2] = 4
            last.bias[VIEWS * sum(PER_VIEW) + 1 : VIEWS * sum(PER_VIEW) + 3] = -2

    def folded(self, layer: int) -> tuple[Tensor, Tensor]:
        """Return a layer's weights and bias, for facts that are not standardised."""
        weight, bias = self.layers[layer].weight, self.layers[layer].bias
        if layer not in self.scalings:
            return weight, bias
        mean, deviation = self.scalings[layer]
        weight = weight / deviation
        return weight, bias - weight @ mean

    def commit(self) -> None:
        """Square the odds that a last row which was set aside is a new level.

        It is one or it is not, so a median should follow the likelier. The trained gate hedges.
        """
        with torch.no_grad():
            for values in self.layers[5].parameters():
                values[VIEWS * sum(PER_VIEW) + 1] *= 2

    def arrays(self) -> list[np.ndarray]:
        """Return each layer as the library takes it: a row per input, and then the bias."""
        pairs = map(self.folded, range(len(self.layers)))
        return [torch.vstack([w.T, b]).detach().numpy().astype(np.float16) for w, b in pairs]

    def forward(
        self, knot_facts: Tensor, step_facts: Tensor, candidates: Tensor, step_candidates: Tensor
    ) -> Mixture:
        def layer(number: int, inputs: Tensor) -> Tensor:
            return nn.functional.linear(inputs, *self.folded(number))

        n = len(candidates)
        steps = step_candidates.view(n, -1, core.n_step_candidates)
        first = layer(0, knot_facts.view(n, 2, -1)).relu()
        codes = layer(2, first + layer(1, first).relu())
        joined = torch.lerp(codes[:, :1], codes[:, 1:], steps[..., -2:-1])
        joined = joined + layer(3, step_facts.view(n, -1, core.n_step_facts))
        outputs = layer(5, layer(4, joined.relu()).relu())
        if outputs.requires_grad:
            outputs.register_hook(_clipped)
        return mix(candidates, steps, outputs.clamp(-15, 15))


def _clipped(gradient: Tensor) -> Tensor:
    """Limit the pull of each origin. Otherwise one in a thousand would make half of each step."""
    gradient = gradient.nan_to_num(0, 0, 0)
    norms = torch.linalg.vector_norm(gradient, dim=(1, 2), keepdim=True)
    return gradient * (_MOST_PULL * norms.median() / (norms + 1e-30)).clamp(max=1)


def _weights(logits: Tensor) -> Tensor:
    odds = logits.exp()
    return odds / odds.sum(1, keepdim=True)


def mix(candidates: Tensor, steps: Tensor, outputs: Tensor) -> Mixture:
    """Mix as gate.hpp does. Origins come last here, which makes the short sums fast."""
    n = len(candidates)
    sizes = [VIEWS * LEVELS, VIEWS * PROFILES * LEVELS, VIEWS * DRIFTS, VIEWS * DRIFTS, LEVELS, 8]
    levels, profile_levels, slopes, spans, ages, scalars = candidates.T.contiguous().split(sizes)
    offset, gain, steepness, is_log, is_compressed, low, high, excess = scalars
    profiles, spreads, rest = (
        steps.permute(2, 1, 0).contiguous().split([VIEWS * PROFILES, VIEWS, 3])
    )
    outputs = outputs.permute(2, 1, 0).contiguous()
    own, shared = outputs[: VIEWS * sum(PER_VIEW)], outputs[VIEWS * sum(PER_VIEW) :]
    by_level, by_profile, by_drift, nudge = own.view(VIEWS, sum(PER_VIEW), -1, n).split(PER_VIEW, 1)

    by_level, by_drift = _weights(by_level), _weights(by_drift)[:, :DRIFTS]
    by_profile = _weights(by_profile.reshape(VIEWS * CYCLES, VERSIONS + 1, -1, n))[:, :VERSIONS]
    by_profile = by_profile.reshape(VIEWS, PROFILES, -1, n)
    seasonal = (by_profile[:, :, None] * profile_levels.view(VIEWS, PROFILES, LEVELS, 1, n)).sum(1)
    levels = levels.view(VIEWS, LEVELS, 1, n) - seasonal
    ahead = rest[0] + (by_level * ages[:, None]).sum(1, keepdim=True)
    slopes, spans = (part.view(VIEWS, DRIFTS, 1, n) for part in (slopes, spans))
    drifts = ahead * slopes * (1 + (ahead / (3 * spans)) ** 2).rsqrt()
    others = (by_profile * profiles.view(VIEWS, PROFILES, -1, n)).sum(1)
    others = others + 1.25 * (by_drift * drifts).sum(1)
    plain, other = (by_level * levels).sum(1) + others + (nudge[:, 0] / 2).tanh() * spreads

    steepness = steepness.clamp(min=1e-7)
    t = torch.maximum(steepness * other, -2 - 18 * is_log).clamp(max=5)
    grown = torch.where(is_log > 0, t.expm1(), t + t * t / 4)
    stretch = torch.where(is_log > 0, 1 + grown, 1 + t / 2).detach()
    other = torch.where(is_compressed > 0, offset + gain * grown / steepness, plain)

    by_view, by_excess, by_cycle_excess, by_scale = shared[:4].sigmoid()
    median = torch.lerp(plain, other, by_view) + by_excess * excess + by_cycle_excess * rest[2]
    scale = torch.lerp(spreads[0], spreads[1] * gain * stretch, by_scale * is_compressed)
    below, above = (scale * shared[4:12].exp().clamp(max=100)).view(2, 4, -1, n).cumsum(1)
    offsets = torch.cat([-below.flip(0), 0 * below[:1], above])

    held = (median + offsets[2:7:2]).detach().clamp(low, high)
    averaged = (_weights(shared[None, 12:20])[0] * levels[0]).sum(0) + others[0]
    mean = torch.lerp(held[1], averaged, shared[20].sigmoid())
    mean = mean + (shared[21].sigmoid() - 0.5) * (held[2] - held[0])
    apart = (
        levels[0].abs().amax(0) + profiles[:PROFILES].abs().amax(0) + 0.2 * drifts[0].abs().amax(0)
    )
    size = (0.5 * spreads[0] + 0.15 * (held[2] - held[0]) + 0.02 * apart).detach()
    return Mixture(median, offsets, mean, torch.stack([plain, other]), low, high, size)


def loss(mixture: Mixture, targets: Tensor) -> Tensor:
    """Return the mean loss, in units that do not depend on the targets."""
    known = ~targets.T.isnan()
    truth, low, high = targets.T.nan_to_num(), mixture.low, mixture.high
    # A value at a bound counts as a little beyond it, so that forecasts reach the bound exactly.
    margin = 0.1 * mixture.size
    target = truth + margin * ((truth >= high - 0.01).float() - (truth <= low + 0.01).float())

    def errors(forecast: Tensor) -> Tensor:
        """A forecast is held within the bounds, but one that should be inside is drawn back."""
        held = forecast.clamp(low - margin, high + margin)
        return (target - held - 0.1 * (target == truth) * (forecast - held)) / mixture.size

    levels = torch.tensor(QUANTILES)[:, None, None]
    misses = errors(mixture.median.detach() + mixture.offsets)
    # A tail has few errors beyond it, so its loss is made up to a like size.
    pinball = torch.maximum(levels * misses, (levels - 1) * misses) / (levels * (1 - levels)).sqrt()
    reach = mixture.size + 0.15 * (mixture.offsets[-1] - mixture.offsets[0]).detach()
    squares = nn.functional.huber_loss(
        mixture.mean / reach, truth / reach, reduction="none", delta=5
    )
    total = errors(mixture.median).abs() + 0.05 * errors(mixture.views).abs().sum(0)
    return ((total + 0.06 * pinball.sum(0) + 0.5 * squares) * known).mean()
