"""Which fixes can be the same ship: wild fixes, lasting jumps, and several ships on one MMSI."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from trajad_core.ais.steps import Steps, runs, spread
from trajad_core.computing import compiled

MAX_SPEED_KN = 60.0  # the fastest ferries make 45 kn, and 58 on trials
CLOCK_SLACK_S = 30.0  # receivers' clocks differ, and some files give only the minute
SUSPECT_SPEED_KN = 25.0  # on an MMSI known to be in trouble, a faster step may be a change of ship
WILD, LATE_COPY = -1, -2
_MOST_SHIPS = 16  # followed at once on one MMSI; a default such as 123456789 may carry a dozen
_COMPILE_FROM_RUNS = 100_000  # below this, compiling takes longer than it saves


def impossible(distance_nm: ArrayLike, seconds: ArrayLike) -> np.ndarray:
    """Whether no ship could cover this distance in this time."""
    return np.asarray(distance_nm) > MAX_SPEED_KN / 3600 * np.maximum(seconds, CLOCK_SLACK_S)


def assign_tracks(steps: Steps) -> np.ndarray:
    """Each fix's track within its MMSI (0, 1, ...), WILD or LATE_COPY. In order of ship and time."""
    track = np.zeros(len(steps.first), dtype=np.int8)
    broken = impossible(steps.sure_nm, steps.seconds)
    track[_spikes(steps, broken)] = WILD
    if broken.any():
        tangled = _ships_with(broken, steps) & (track != WILD)
        rest = steps.where(tangled)
        # Without its spikes, nearly every ship is in one piece again.
        if (still := _ships_with(_is_doubtful(rest), rest)).any():
            track[np.flatnonzero(tangled)[still]] = _untangle(rest.where(still))
    return track


def _ships_with(marked: np.ndarray, steps: Steps) -> np.ndarray:
    ships = runs(steps.first)
    return spread(np.logical_or.reduceat(marked, ships[:-1]), ships)


def _is_doubtful(steps: Steps) -> np.ndarray:
    return steps.sure_nm > SUSPECT_SPEED_KN / 3600 * np.maximum(steps.seconds, CLOCK_SLACK_S)


def _spikes(steps: Steps, broken: np.ndarray) -> np.ndarray:
    """Lone fixes off a calm track that `_untangle` would miss, as one or both of their steps are possible."""
    nm, seconds = steps.sure_nm, np.maximum(steps.seconds, 1)
    speed_kn = nm / seconds * 3600
    at = np.flatnonzero((nm[:-1] > 0.1) & (nm[1:] > 0.1))
    at = at[np.maximum(speed_kn[at], speed_kn[at + 1]) > SUSPECT_SPEED_KN]
    before, after, beyond = at - 1, at + 1, np.minimum(at + 2, len(nm) - 1)
    chord_nm, both_s = steps.between(before, after), seconds[at] + seconds[after]
    slower_kn = np.minimum(speed_kn[at], speed_kn[after])

    # Out and back within minutes, far faster than the ship moves just before and after.
    dart = (
        (both_s <= 360)
        & ((nm[at] + nm[after] - chord_nm) / both_s * 3600 > SUSPECT_SPEED_KN)
        & (np.maximum(speed_kn[before], speed_kn[beyond]) < slower_kn / 2)
    )
    # Beside a silence, a wild fix is within reach on one side. It is still far from both neighbours.
    bad_nm = np.where(broken[at], nm[at], nm[after])
    stray = (
        (broken[at] != broken[after])
        & ~(broken[before] | broken[beyond])
        & (np.minimum(nm[at], nm[after]) > bad_nm / 2)
        & (chord_nm / both_s * 3600 < SUSPECT_SPEED_KN)
    )
    return at[dart | stray]


def chains_of(steps: Steps, cut: np.ndarray, limit_kn: np.ndarray) -> np.ndarray:
    """A number for each fix, shared by those that one ship can have sent. It is cut before these fixes."""
    pieces = runs(cut)
    chain = _compiled_chaining() if len(pieces) > _COMPILE_FROM_RUNS else _chain_pieces
    return spread(
        chain(pieces, steps.first, steps.time_ms, steps.lat, steps.lon, steps.hop_nm, limit_kn), pieces
    )


def _untangle(steps: Steps) -> np.ndarray:
    """Cut at every doubtful step, chain the pieces up again, and judge each chain."""
    chain = chains_of(steps, steps.first | _is_doubtful(steps), np.full(len(steps.first), MAX_SPEED_KN))
    fixes = pl.DataFrame({"ship": np.cumsum(steps.first), "chain": chain, "lat": steps.lat, "lon": steps.lon})
    fixes = fixes.with_row_index("at").with_columns(end=pl.col("at").max().over("chain"))
    size, start, end = pl.col("size"), pl.col("start"), pl.col("end")
    # A relay that runs minutes behind looks like a second ship, exactly in the wake of one that sails on.
    in_wake = end.first().over("ship", "lat", "lon") > end
    chains = (
        fixes.with_columns(in_wake=in_wake & pl.Series(~steps.coarse))
        .group_by("ship", "chain", maintain_order=True)
        .agg(end.first(), size=pl.len(), start=pl.col("at").min(), late=pl.col("in_wake").mean() > 0.5)
    )
    ship_came_back = end.cum_max().over("ship") > end
    too_few = (size <= 2) | (ship_came_back & ((size < 5) | ((size < 10) & (size * 10 < end - start))))
    wild = too_few & (size * 2 <= size.max().over("ship"))

    track = np.zeros(chain.max() + 1, dtype=np.int8)
    track[chains.filter(wild)["chain"].to_numpy()] = WILD
    track[chains.filter("late")["chain"].to_numpy()] = LATE_COPY
    # Two ships take turns again and again. One or two turns are a ship that jumps away and back.
    sharing = (
        fixes.filter(track[chain] == 0)
        .with_columns(turn=pl.col("chain").rle_id())
        .group_by("chain", maintain_order=True)
        .agg(start=pl.col("at").min(), end=pl.col("at").max(), turns=pl.col("turn").n_unique())
        .filter(pl.col("turns") >= 3)
    )
    busy_until = np.full(_MOST_SHIPS, -1)
    for number, first, last, _ in sharing.iter_rows():
        track[number] = free = np.argmax(busy_until < first)
        busy_until[free] = last
    return track[chain]


def _chain_pieces(
    pieces: np.ndarray,
    first: np.ndarray,
    time_ms: np.ndarray,
    lat: np.ndarray,
    lon: np.ndarray,
    slack_nm: np.ndarray,
    limit_kn: np.ndarray,
) -> np.ndarray:
    """Hang each piece on the nearest recent chain that can reach it. A chain is named by its first piece."""
    chain = np.empty(len(pieces) - 1, dtype=np.int64)
    open_chain = np.empty(_MOST_SHIPS, dtype=np.int64)
    open_end = np.empty(_MOST_SHIPS, dtype=np.int64)
    count = 0
    for piece in range(len(chain)):
        at = pieces[piece]
        if first[at]:
            count = 0
        best, best_nm = -1, math.inf
        for slot in range(count):
            end = open_end[slot]
            seconds = (time_ms[at] - time_ms[end]) / 1000
            if seconds > 1800 and at - end > 10:  # given long enough, anything is within reach
                continue
            east = ((lon[at] - lon[end] + 180) % 360 - 180) * math.cos(math.radians((lat[at] + lat[end]) / 2))
            nm = 60 * math.hypot(east, lat[at] - lat[end])
            if nm < best_nm and nm - slack_nm[at] <= limit_kn[at] / 3600 * max(seconds, CLOCK_SLACK_S):
                best, best_nm = slot, nm
        if best < 0:
            best = count if count < _MOST_SHIPS else int(np.argmin(open_end))
            count = max(count, best + 1)
            open_chain[best] = piece
        chain[piece] = open_chain[best]
        open_end[best] = pieces[piece + 1] - 1
    return chain


@cache
def _compiled_chaining() -> Callable[..., np.ndarray]:
    return compiled(_chain_pieces)
