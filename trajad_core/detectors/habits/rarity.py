"""Common scales, learnt from the traffic alone: one for the cues of probes, one for the signs of voyages."""

import numpy as np

from trajad_core.detectors.habits.tuning import LEEWAY_LEVEL, SOFTNESS

LEVELS = np.linspace(0, 0.8, 17)  # beyond the last, real oddities would set the ranks, so a curve takes over
SURPRISES = -np.log1p(-LEVELS)
TAIL_BEND = 2.0

RIDGE = 40.0  # in trajectories: with fewer than this, the sort of voyage hardly counts
LEAST_CONTEXT_SPREAD = 0.1
HIGH_LEVEL = 0.93
# In very orderly traffic a sign may never show, which must not make a trace of it sensational.
LEAST_HIGH, LEAST_SPREAD, COMMON_SPREAD = 0.5, 0.5, 1.5


def fit_cue(values: np.ndarray, least_unit: float) -> np.ndarray:
    """Its quantiles at LEVELS, and then its tail's unit."""
    levels = np.append(LEVELS, (1 + LEVELS[-1]) / 2)
    *quantiles, beyond = np.sort(values)[(levels * len(values)).astype(np.intp)].astype(np.float64)
    least_steps = least_unit * np.diff(SURPRISES) * np.where(LEVELS[1:] > 0.5, 1, 0.01)
    knots = np.cumsum([quantiles[0], *np.maximum(np.diff(quantiles), least_steps)])
    return np.append(knots, max((beyond - quantiles[-1]) / np.log(2), least_unit))


def surprise(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Minus the log of the share of all probes whose cue is as high."""
    knee, unit = scale[-2:].tolist()
    beyond = np.maximum(values - knee, 0) / (unit * TAIL_BEND)
    return np.interp(values, scale[:-1], SURPRISES).astype(np.float32) + TAIL_BEND * np.log1p(beyond)


def fit_signs(strength: np.ndarray, context: np.ndarray) -> dict[str, np.ndarray]:
    """What strength to expect of each sort of voyage, and how far real ones exceed it."""
    context_range = np.quantile(context, [0.01, 0.99], axis=0)
    sort = np.clip(context, *context_range)
    centre, spread = sort.mean(axis=0), sort.std(axis=0) + LEAST_CONTEXT_SPREAD
    sort = (sort - centre) / spread
    slopes = np.linalg.solve(sort.T @ sort + RIDGE * np.eye(len(spread)), sort.T @ strength.T).T
    # More time gives more chances of a bad stretch, however few voyages are that long.
    by_duration = np.maximum(slopes[:, 0], 0)
    slopes[:, 0] -= by_duration
    learnt = {
        "context_range": context_range,
        "context_centre": centre,
        "by_duration": by_duration / spread[0],
        "slopes": np.ascontiguousarray(slopes / spread),
        "most_leeway": np.quantile(slopes @ sort.T, LEEWAY_LEVEL, axis=1, method="lower"),
    }
    median, high = np.quantile(strength - _leeway(context, learnt), [0.5, HIGH_LEVEL], axis=1)
    unit = np.sqrt(np.maximum(high - median, LEAST_SPREAD) * COMMON_SPREAD)
    return learnt | {"high": np.maximum(high, LEAST_HIGH), "unit": unit}


def _leeway(context: np.ndarray, learnt: dict[str, np.ndarray]) -> np.ndarray:
    sort = np.clip(context, *learnt["context_range"]) - learnt["context_centre"]
    leeway = np.minimum((learnt["slopes"][:, None, :] * sort).sum(axis=2), learnt["most_leeway"][:, None])
    return leeway + np.outer(learnt["by_duration"], sort[:, 0])


def oddness(strength: np.ndarray, context: np.ndarray, learnt: dict[str, np.ndarray]) -> np.ndarray:
    """For each sign, about 0 for the middle of the traffic and 1 where 7% of it lies higher."""
    return 1 + (strength - _leeway(context, learnt) - learnt["high"][:, None]) / learnt["unit"][:, None]


def combined(oddness: np.ndarray) -> np.ndarray:
    """A soft maximum: one clear sign is enough, and several add a little."""
    return SOFTNESS * np.logaddexp.reduce(oddness / SOFTNESS, axis=0)
