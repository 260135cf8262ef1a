"""Where one trajectory ends and the next begins. Each decision uses only that ship's own reports."""

import numpy as np

from trajad_core import geo
from trajad_core.ais.motion import Resampler, find_stops
from trajad_core.ais.options import Segmentation
from trajad_core.ais.steps import Steps, changes, runs, spread

_NEIGHBOURS = 10  # steps on each side that show how often the ship is heard
_MISSED_REPORTS = 4  # a silence this many times the ship's usual long wait is a gap
_AWAY_S = 86_400
_UNDER_WAY_NM = 0.25  # swinging at anchor or jitter at a berth stays within this
_RESTLESS_SHARE = 0.1  # a stay in which the ship moves about for this share of the fixes is worth judging
# GPS scatter of 30 to 70 m reads as up to 4 kn, but over 20 minutes it adds up to nothing.
_SCATTER_KN, _SCATTER_WINDOW_S = 4.0, 1200
_MADE_GOOD = 0.8  # of the speed limit: a slow ship seldom holds a straight line


def gap_limit_s(seconds: np.ndarray, first: np.ndarray, settings: Segmentation) -> np.ndarray:
    """The longest silence that may lie inside a trajectory, for each step.

    `seconds[i]` leads up to fix i, and `first` marks each track's first fix. The limit is `max_gap_min`,
    raised towards `sparse_gap_min` where the steps around are long too. Satellites hear a ship in bursts,
    so the measure is the third longest of those steps and not their median.
    """
    # A ship that was away for over a day was not waiting between reports, and may be heard differently now.
    first = first | (seconds > max(_AWAY_S, settings.sparse_gap_min * 60))
    limit_s = np.full(len(seconds), settings.max_gap_min * 60.0)
    at = np.flatnonzero((seconds > limit_s) & ~first)
    tracks = runs(first)
    track = np.searchsorted(tracks, at, side="right")
    earliest, end = tracks[track - 1, None] + 1, tracks[track, None]
    window = 2 * _NEIGHBOURS + 1
    around = np.maximum(np.minimum(at[:, None] - _NEIGHBOURS, end - window), earliest) + np.arange(window)
    own = (around < end) & (around != at[:, None])
    waits_s = np.sort(np.where(own, seconds.take(around, mode="clip"), 0), axis=1)
    usual_s = waits_s[np.arange(len(at)), -np.clip(own.sum(axis=1), 1, 3)]
    limit_s[at] = np.maximum(limit_s[at], np.minimum(_MISSED_REPORTS * usual_s, settings.sparse_gap_min * 60))
    return limit_s


def split(
    steps: Steps, sog_kn: np.ndarray, broken: np.ndarray, new_passage: np.ndarray, settings: Segmentation
) -> tuple[np.ndarray, np.ndarray]:
    """Offsets of runs of fixes, and which of those runs are trajectories.

    `broken` marks fixes that follow a gap or a jump or start a track; `new_passage`, those where the
    file's own trajectory id changes. Stays are found without the latter, so that importing our own
    output again cuts in the same places.
    """
    moving = _moving(steps, sog_kn, broken, settings)
    under_way = _under_way(steps, moving, broken, settings)
    stays = find_stops(~under_way, steps.time_ms / 1000, broken, least_s=settings.stay_min * 60)
    staying = stays.cover(len(moving))

    offsets = runs(broken | new_passage | changes(staying))
    starts, fixes = offsets[:-1], np.diff(offsets)
    moving_fixes = np.add.reduceat(moving, starts, dtype=np.int64)
    restless = moving_fixes >= np.maximum(_RESTLESS_SHARE * fixes, settings.min_fixes)
    travels = np.logical_or.reduceat(under_way, starts) & (moving_fixes > 0)
    duration_ms = steps.time_ms[offsets[1:] - 1] - steps.time_ms[starts]
    long_enough = (fixes >= settings.min_fixes) & (duration_ms >= settings.min_duration_min * 60_000)
    return offsets, (travels | restless) & long_enough


def _moving(steps: Steps, sog_kn: np.ndarray, broken: np.ndarray, settings: Segmentation) -> np.ndarray:
    """Fixes above the speed limit. A poor GPS gives a moored boat such speeds too, but takes it nowhere."""
    moving = sog_kn > settings.min_speed_kn
    at = np.flatnonzero(moving & (sog_kn < _SCATTER_KN) & ~steps.coarse)
    legs, time_s = runs(broken), steps.time_ms / 1000
    leg = np.searchsorted(legs, at, side="right") - 1
    around = Resampler.at(legs, time_s, leg, time_s[at] + [[-_SCATTER_WINDOW_S / 2], [_SCATTER_WINDOW_S / 2]])
    lat, lon = around.positions(steps.lat, steps.lon)
    least_nm = _MADE_GOOD * settings.min_speed_kn * _SCATTER_WINDOW_S / 3600
    moving[at] = geo.distance_nm(lat[0], lon[0], lat[1], lon[1]) >= least_nm
    return moving


def _under_way(steps: Steps, moving: np.ndarray, broken: np.ndarray, settings: Segmentation) -> np.ndarray:
    """Fixes in a spell of movement that gets somewhere, with the stopped fix at each end of it."""
    # Between hourly reports a ferry can cross and moor again, and both say 0 kn.
    crossed = steps.sure_nm > np.maximum(_UNDER_WAY_NM, settings.min_speed_kn / 3600 * steps.seconds)
    linked = (moving | np.roll(moving, 1) | crossed) & ~broken
    spells = runs(~linked)
    return spread(steps.extent_nm(spells) > _UNDER_WAY_NM, spells)
