"""What the gate is told about a knot and about a step."""

import numpy as np

from .gate_origin import KNOTS
from .gate_states import HALF, LATEST, LONG_RUN, SIXTEENTH, SLOW


def _modest(parts):
    facts = np.concatenate(parts, axis=None).clip(-1e9, 1e9)
    return np.sign(facts) * np.log1p(np.abs(facts))


def _of_view(view, knot):
    states, evidence, unit = view.states, view.evidence(knot), view.unit
    per = unit / evidence.spread
    levels = view.levels - view.season_levels[0, SLOW]
    facts = [np.delete(levels - levels[HALF], HALF) * per, view.slopes * KNOTS[knot] * per]
    for q in range(3):
        facts += [-np.diff(view.season_levels[q, SLOW, [LATEST, SIXTEENTH, LONG_RUN]]) * per]
        facts += [states.habit(np.abs(states.seasons[:, q, SLOW])) / evidence.spread]
    earlier = states.adjusted[np.maximum(states.n - 1 - np.arange(1, 7), 0)]
    facts += [(earlier - states.adjusted[-1]) / unit]

    known = states.adjusted[states.known]
    changes, products = np.r_[0, 0, 0, np.diff(known)], np.zeros((states.n, 3))
    products[states.known] = changes[2:, None] * np.c_[changes[2:], changes[1:-1], changes[:-2]]
    variance, *covariances = states.habit(products)
    miss = states.habit(states.misses) + view.floor
    return [
        *facts,
        np.log([evidence.best / evidence.typical, evidence.recent / evidence.best]),
        evidence.bias / evidence.best,
        np.log(np.array([evidence.typical, miss, view.evidence(0).recent]) / unit),
        states.habit(states.misses**2) / miss**2,
        3 * np.array(covariances) / (variance + 1e-60),
        view.deviation / unit,
    ]


def _of_values(origin, spread):
    tally, screened, base = origin.tally, origin.screened, origin.base
    return [
        [(base - tally.low) / spread, (tally.high - base) / spread],
        min(base / spread, 1e3) if tally.low >= 0 else -1,
        np.minimum([tally.low_visits, tally.high_visits], 30),
        10 * np.array([tally.zeros, tally.repeats, tally.rises - 0.5, tally.switches]),
        min(tally.run, 300),
        [origin.last_row == 0, tally.last == tally.low, tally.last == tally.high],
        [origin.excesses[-1], screened.pending],
        100 * np.array([np.count_nonzero(screened.excess), screened.confirmed]) / origin.n_known,
        10 * (1 - origin.n_known / origin.n),
    ]


def knot_facts(origin, knot):
    plain, other = (view.evidence(knot) for view in origin.views)
    step, n = KNOTS[knot], origin.n
    facts = [
        3 * np.sqrt(e.errors / e.best - 1) for e in (plain, other, origin.views[0].evidence(0))
    ]
    facts += [fact for view in origin.views for fact in _of_view(view, knot)]
    facts += [knot, np.log([min(n, 3000), step / n, step / plain.distance]), plain.weight / 4]
    facts += [origin.is_compressed, origin.is_log, np.log(origin.gain + 1e-3)]
    stretch = origin.stretch(abs(plain.value + origin.views[0].first))
    of_compression = (
        np.log(origin.steepness + 1e-4),
        10 * np.log(other.best * stretch / plain.best + 1e-3),
    )
    facts += [of_compression if origin.is_compressed else (0, 0)]
    for period, _ in origin.states.cycles:
        facts += [(np.log(min(period, 2016)), min(n / period, 50)) if period else (0, 0)]
    return _modest(facts + _of_values(origin, plain.spread))


def _of_season(origin, step, q):
    states, source, spread = origin.states, step.sources[q], step.spreads[0] * origin.unit
    plain, other = (
        (step.profiles[k, q] - view.season_levels[q, :, LONG_RUN]) / step.spreads[k]
        for k, view in enumerate(origin.views)
    )
    phase = states.profiles[q].phase(source)
    slow, latest, apart = phase.means[SLOW], np.array(phase.latest[:3]) / spread, np.zeros(3)
    apart[: len(latest)] = latest - slow / spread
    last = latest[0] if len(latest) else 0
    agreed = np.clip(0, latest.min(), latest.max()) if len(latest) > 1 else 0
    return [
        [plain[SLOW], other[SLOW]],
        abs(slow) / (states.habit(np.abs(states.seasons[:, q, SLOW])) + origin.unit),
        2 * np.delete(plain - plain[SLOW], SLOW),
        [apart[1], apart[2], np.abs(apart).sum(), min(phase.count, 20)],
        phase.miss / (states.habit(states.misses) + origin.views[0].floor),
        0 if source < 0 else (origin.n - source) / states.cycles[q].period,
        [abs(agreed), abs(last - agreed), 4 * abs(agreed) / (abs(last) + 2)],
    ]


def step_facts(origin, step):
    tally, reach, share = origin.tally, min(step.step, KNOTS[-1]), step.share
    rows = step.like[0][:12] if max(tally.low_visits, tally.high_visits) >= 3 else []
    low, high = (np.sum(origin.screened.kept[rows] == end) / 12 for end in (tally.low, tally.high))
    facts = [fact for q in range(3) for fact in _of_season(origin, step, q)]
    facts += [
        np.log(reach),
        2 / reach,
        2 * share,
        8 * share * (1 - share),
        np.log(reach / origin.n),
    ]
    facts += [np.array([step.excess, origin.excesses[-1]]) / step.spreads[0]]
    return _modest([*facts, 4 * low, 4 * high, 2 * (low == 1)])
