"""Times and positions that repeat while the ship sails on."""

import numpy as np

from trajad_core import geo, ragged
from trajad_core.ais.speeds import STOPPED_KN, UNDER_WAY_KN
from trajad_core.ais.steps import Steps, changes, runs, spread

A_MINUTE_NM = 0.7  # fixes of one minute that lie farther apart include a wild one, or another ship's
POLLED_EVERY_S = (5, 600)  # a sooner repeat is another receiver's copy
LEAST_HOP_NM = 0.03
HOP_CELLS = 1.5  # a rounded position also stands still, and then hops to the next cell


def echoes(steps: Steps) -> np.ndarray:
    """The same position again within one second: one message, heard by another receiver."""
    return ~(steps.first | changes(steps.time_ms // 1000) | changes(steps.lat) | changes(steps.lon))


def later_in_the_minute(steps: Steps) -> np.ndarray:
    """Where times have lost their seconds: all of a minute's fixes but the one that the ship passed first."""
    later = np.zeros(len(steps.first), bool)
    moments = runs(steps.first | changes(steps.time_ms))
    tied = np.flatnonzero(np.diff(moments) > 1)
    tied = tied[steps.time_ms[moments[tied]] % 60_000 == 0]
    if not len(tied):
        return later
    starts, ends = moments[tied], moments[tied + 1]
    before, after = starts - ~steps.first[starts], ends - np.append(steps.first, True)[ends]
    onward = geo.offset_nm(steps.lat[before], steps.lon[before], steps.lat[after], steps.lon[after])
    at, minutes = ragged.gather(moments, tied)
    own = spread(starts, minutes)
    fixes = Steps(at == own, steps.time_ms[at], steps.lat[at], steps.lon[at])
    east, north = geo.offset_nm(steps.lat[own], steps.lon[own], fixes.lat, fixes.lon)
    astern = -(east * spread(onward[0], minutes) + north * spread(onward[1], minutes))
    later[at] = spread(fixes.extent_nm(minutes) <= A_MINUTE_NM, minutes)
    later[at[ragged.argmax(astern, minutes)]] = False
    return later


def held(steps: Steps, sog_kn: np.ndarray | None) -> np.ndarray:
    """Fixes of a polled feed that give the last known position again, under a new time."""
    stale = np.zeros(len(steps.first), bool)
    moved = steps.first | changes(steps.lat) | changes(steps.lon)
    again = np.flatnonzero(~moved)
    if not len(again):
        return stale
    # A hold runs from the fix that gave the position up to the next one that gives another.
    holds = runs(changes(again - np.arange(len(again))))
    given, fresh = again[holds[:-1]] - 1, again[holds[1:] - 1] + 1
    ship = np.searchsorted(runs(steps.first), given, side="right") - 1
    held_s = (steps.time_ms[fresh - 1] - steps.time_ms[given]) / 1000
    poll_s = held_s / (fresh - 1 - given)
    hop_nm, hop_s = np.append(steps.nm, 0)[fresh], np.append(steps.seconds, 0)[fresh]
    may_be = (POLLED_EVERY_S[0] <= poll_s) & (poll_s <= POLLED_EVERY_S[1])
    if sog_kn is not None:
        may_be &= ~(sog_kn[fresh - 1] < STOPPED_KN)
    sailed = (
        may_be
        & (hop_nm > np.maximum(LEAST_HOP_NM, HOP_CELLS * geo.NM_PER_DEGREE * steps.rounding_deg[given]))
        & (hop_nm > UNDER_WAY_KN * (held_s + hop_s) / 3600)
    )
    # One hold may be a brief stop. A feed does it again at once, and a last time when the ship is lost.
    follows = sailed[:-1] & (given[1:] - fresh[:-1] <= 1) & (ship[1:] == ship[:-1])
    again_at_once = follows & sailed[1:]
    lost = follows & may_be[1:] & (held_s[1:] <= 2 * held_s[:-1]) & ((hop_s == 0) | (hop_s > 3 * poll_s))[1:]
    lost &= np.append(False, again_at_once)[:-1]
    polled = np.append(again_at_once, False) | np.append(False, again_at_once | lost)
    stale[again] = spread(polled, holds)
    return stale
