"""When a ship's positions are missing or false, as far as its own reports show.

Whether that is the ship's doing or GNSS interference takes the other ships to tell: see `events/crowds.py`.
Each form gives stretches of time, and a ship's stretches that follow closely are one spell.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import polars as pl

from trajad_core import geo, ragged
from trajad_core.ais.cleaning.tracks import MAX_SPEED_KN
from trajad_core.ais.leaps import (
    DENSE_S,
    LEAP_NM,
    MERCHANT_KN,
    NOISE_NM,
    SAME_SPELL_S,
    SPOT_NM,
    SWERVE_KN,
    THIN_MS,
    GivenFixes,
)
from trajad_core.ais.steps import SHORTEST_SILENCE_S, changes, runs, ship_and_time
from trajad_core.computing import computed_once, in_threads
from trajad_core.units import MOVING_KN, UNDER_WAY_KN

# The forms. Where a spell has several, the first names it.
CIRCLE, TOO_FAST, SCATTERED, THROWN, FROZEN, LOST, LEAPT = FORMS = (
    *("circle", "too_fast", "scattered", "thrown", "frozen", "lost", "leapt"),
)
STRETCHES = pl.Schema(
    {
        "ship": pl.Int64(),
        "form": pl.Enum(FORMS),
        **dict.fromkeys(("start_s", "end_s"), pl.Float64()),
        **dict.fromkeys(("heard_since_s", "heard_until_s"), pl.Float64()),  # round a leap with none back
        "fixes": pl.Int64(),  # at most one a minute, or the reports without a position
        "is_sure": pl.Boolean(),  # the ship's own reports show that it was not where it said
        "is_hint": pl.Boolean(),  # sound ships show as much, so it counts only amid interference
        "is_in_line": pl.Boolean(),  # it leaps along its own track, as wrong times make it do
        "is_late": pl.Boolean(),  # and lands where it was at another time
        "row": pl.Int64(),  # of the report that gives `lat` and `lon`
        # Where it really was before and, if it is known, afterwards; and where it appeared.
        **dict.fromkeys(("lat", "lon", "to_lat", "to_lon", "seen_lat", "seen_lon"), pl.Float64()),
        "radius_nm": pl.Float64(),  # of a circle or of the scatter
        "speed_kn": pl.Float64(),  # that it seemed to make, or reported while frozen
    }
)

REPORTS_AT_ONCE = 400_000  # their working arrays stay near the processor
MERCHANT_TYPES = ("Cargo", "Tanker")
LAPS = 1.75  # wind and current move a real ship's second lap off its first
ROUND_WITHIN = 0.01  # of the radius


class BadPositions:
    """Of reports in order of ship and time, and the `bad_fixes` that their import dropped."""

    def __init__(self, reports: pl.DataFrame, bad_fixes: pl.DataFrame, timed: bool = True) -> None:
        ship = reports["mmsi"].to_physical().rle_id().to_numpy().astype(np.int64)
        self._reports, self._mmsis = reports, reports["mmsi"].filter(changes(ship))
        self.stretches = STRETCHES.to_frame()
        if len(reports) and timed:
            bad = bad_fixes.join(self._mmsis.to_frame().with_row_index("ship"), "mmsi")
            bad = bad.with_columns(key=ship_and_time(bad["ship"].to_numpy(), bad["time"])).sort(
                "key", "lat", "lon"
            )
            cuts = np.unique([*np.searchsorted(ship, ship[::REPORTS_AT_ONCE]), len(ship)])
            found = in_threads(lambda rows: _stretches(reports, ship, bad, *rows), pairwise(cuts.tolist()))
            every = pl.concat([self.stretches, *found], how="diagonal_relaxed")
            self.stretches = every.cast(STRETCHES).with_columns(pl.col("is_hint").fill_null(False))
            self.stretches = self.stretches.sort("ship", "is_hint", "start_s", "form")

    @computed_once
    def spells(self) -> pl.DataFrame:
        """As STRETCHES, with `mmsi` in place of `ship`, and the reports that were `lost` in any form."""
        since_s = pl.col("start_s") - pl.col("end_s").cum_max().shift().over("ship", "is_hint")
        of_form = pl.col("form") == pl.min("form")
        # By chance, some leaps of a position that scatters are along the track.
        is_scatter = (pl.min("form") == SCATTERED) & (pl.sum("is_in_line") < 2 + 0.7 * pl.count("is_in_line"))
        spells = self.stretches.group_by(
            spell=(since_s > SAME_SPELL_S).fill_null(True).cum_sum(), maintain_order=True
        ).agg(
            pl.first("ship", "is_hint"),
            # A leap that came to nothing is no reason to date what follows earlier.
            pl.col("start_s", "row", "lat", "lon").get(
                ((pl.col("form") != LEAPT) | (pl.col("fixes") > 1)).arg_max()
            ),
            pl.max("end_s", "heard_until_s", "is_sure"),
            (((pl.col("is_in_line", "is_late") | pl.col("is_late")).mean() >= 0.5) & ~is_scatter).fill_null(
                False
            ),
            pl.min("heard_since_s"),
            pl.min("form").cast(pl.String),
            pl.col("fixes").filter(of_form).sum(),
            pl.col("fixes").filter(pl.col("form") == LOST).sum().replace(0, None).alias(LOST),
            pl.col("to_lat", "to_lon").get(pl.col("end_s").arg_max()),
            pl.col("seen_lat", "seen_lon", "radius_nm", "speed_kn").filter(of_form).first(),
        )
        return spells.drop("spell", "ship").with_columns(self._mmsis.gather(spells["ship"]).cast(pl.String))

    def lost_s(self, mmsi: pl.Series, start_s: np.ndarray, end_s: np.ndarray) -> np.ndarray:
        """For how long in each of these spans its ship was sending without a position."""
        lost = self.stretches.filter(form=LOST)
        lost = lost.select("start_s", "end_s", mmsi=self._mmsis.gather(lost["ship"]).cast(pl.String))
        spans = pl.DataFrame(
            {"span": np.arange(len(mmsi)), "mmsi": mmsi, "from_s": start_s, "until_s": end_s}
        )
        shared_s = pl.min_horizontal("end_s", "until_s") - pl.max_horizontal("start_s", "from_s")
        pairs = spans.join(lost, "mmsi").select("span", shared_s=shared_s.clip(0))
        return np.bincount(pairs["span"].to_numpy(), pairs["shared_s"].to_numpy(), len(spans))

    @computed_once
    def misplaced(self) -> np.ndarray:
        """By row of the reports: those that are surely not where the ship was."""
        sure, reports = self.stretches.filter("is_sure"), self._reports
        if sure.is_empty():
            return np.zeros(len(reports), bool)
        key = ship_and_time(reports["mmsi"].to_physical().rle_id().to_numpy(), reports["time"])
        first, last = (
            ship_and_time(sure["ship"].to_numpy(), sure[end] * 1000) for end in ("start_s", "end_s")
        )
        # Up to the end of the minute of the last false fix, which stands for the others in it.
        last += (THIN_MS - 1) - (sure["end_s"].to_numpy() * 1000).astype(np.int64) % THIN_MS
        edges = np.zeros(len(key) + 1, np.int32)
        np.add.at(edges, np.searchsorted(key, first), 1)
        np.add.at(edges, np.searchsorted(key, last, "right"), -1)
        return np.cumsum(edges[:-1], dtype=np.int32) > 0


def _stretches(
    reports: pl.DataFrame, ship: np.ndarray, bad: pl.DataFrame, start: int, end: int
) -> pl.DataFrame:
    """Of every form, in these rows, which hold whole ships."""
    bad = bad.filter(pl.col("ship").is_between(ship[start], ship[end - 1]))
    lost = bad.filter(pl.col("lat").is_null())["key"].to_numpy()
    fixes = GivenFixes(reports[start:end].rechunk(), ship[start:end], bad.drop_nulls("lat"), lost)
    scatter = (_scattered, _off_its_course, _unlike_its_speed)
    found = [form(fixes) for form in (_circling, _too_fast, *scatter, _thrown, _leapt, _frozen)]
    every = pl.concat([*found, *_lost(fixes, lost)], how="diagonal_relaxed")
    return every.with_columns(pl.col("row") + start)


def _runs_of(marked: np.ndarray, least: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last of each run of at least so many."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False))
    is_long = edges[1::2] - edges[::2] >= least
    return edges[::2][is_long], edges[1::2][is_long] - 1


def _thrown(fixes: GivenFixes) -> pl.DataFrame:
    """Away and back: to one spot, to a false track, or all by the same distance."""
    first, last = fixes.excursions
    # A brief one to a spot on the ship's own track has a wrong time, not a wrong position.
    is_brief = fixes.time_s[last] - fixes.time_s[first] < SHORTEST_SILENCE_S
    is_late = is_brief.copy()
    is_late[is_brief] = fixes.on_own_track(first[is_brief], last[is_brief])
    # Where the import has told two tracks apart, both may be ships, unless one goes nowhere.
    tracks = (fixes.reported("track", at).to_numpy() for at in (first, first - 1))
    is_sure = np.equal(*tracks) | ((first < last) & (fixes.kn[fixes.beside(first, 1)] < UNDER_WAY_KN))
    return fixes.stretches(
        THROWN,
        first,
        last,
        is_sure=is_sure,
        is_hint=is_late,
        is_late=is_late,
        is_in_line=fixes.in_line(first),
        seen_lat=fixes.lat[first],
        seen_lon=fixes.lon[first],
    )


def _leapt(fixes: GivenFixes) -> pl.DataFrame:
    """A leap with none back: the ship is still away, or was first heard so. Other ships may show which.

    Between reports that are far apart, a long step is as much as shows of a leap.
    """
    away, last = fixes.excursions
    long = np.flatnonzero((fixes.nm > SPOT_NM) & (fixes.kn > SWERVE_KN) & ~fixes.is_dense)
    usual_kn = np.minimum(*(fixes.kn[fixes.beside(long, by)] for by in (-1, 1)))
    at = np.union1d(fixes.leaps, long[fixes.kn[long] > 1.5 * usual_kn + SWERVE_KN])
    breaks = np.union1d(runs(fixes.steps.first | fixes.steps.silent), at)
    at = np.setdiff1d(at, np.append(away, last + 1))
    since, until = breaks[np.searchsorted(breaks, at) - 1], breaks[np.searchsorted(breaks, at) + 1] - 1
    # A ship that sailed, and has gone nowhere since a leap that none can make, is not there.
    is_sure = (fixes.kn[at] > MAX_SPEED_KN) & (fixes.nm[at] > SPOT_NM) & (at < until)
    sailed_nm, sails_nm = (fixes.extent_nm(a[is_sure], z[is_sure]) for a, z in ((since, at - 1), (at, until)))
    is_sure[is_sure] = (sailed_nm > SPOT_NM) & (sails_nm < SPOT_NM)
    # One that leaps astern and sails its own track again has passed to a receiver whose clock is ahead.
    is_leap, is_in_line = np.isin(at, fixes.leaps), fixes.in_line(at)
    is_again = is_leap & is_in_line & ~is_sure & (fixes.kn[fixes.beside(at, 1)] > UNDER_WAY_KN)
    is_again[is_again] = fixes.on_own_track(at[is_again], until[is_again])
    return fixes.stretches(
        LEAPT,
        at,
        np.where(is_sure, until, at),
        is_sure=is_sure,
        is_hint=is_again | ~is_leap,
        is_late=is_again,
        is_in_line=is_in_line,
        heard_since_s=fixes.time_s[since],
        heard_until_s=fixes.time_s[until],
        lat=fixes.lat[at - 1],
        lon=fixes.lon[at - 1],
        to_lat=None,
        to_lon=None,
        seen_lat=fixes.lat[at],
        seen_lon=fixes.lon[at],
    )


def _frozen(fixes: GivenFixes) -> pl.DataFrame:
    """A ship gives one position again and again, while it reports a speed or until it catches up."""
    is_step = ~fixes.steps.first & (fixes.steps.seconds <= SAME_SPELL_S)
    at = np.flatnonzero((fixes.nm < NOISE_NM) & is_step)
    said_kn = np.zeros(len(is_step), np.float32)
    said_kn[at] = fixes.reported("sog", at).fill_null(0).to_numpy()
    first, last = _runs_of(said_kn > UNDER_WAY_KN, least=2)
    at, offsets = ragged.between(first, last)
    knots = np.bincount(ragged.owners(offsets), said_kn[at], len(first)) / np.diff(offsets)
    owed_nm = knots * (fixes.time_s[last] - fixes.time_s[first - 1]) / 3600
    is_owed = owed_nm > LEAP_NM / 2 + 3 * fixes.error_nm[first]
    is_owed &= fixes.extent_nm(first - 1, last) < 2 * NOISE_NM
    # One that has been so since it was first heard may be a moored ship with a faulty log.
    under_way = fixes.stretches(
        FROZEN, first, last, speed_kn=knots, is_hint=fixes.steps.first[first - 1]
    ).filter(is_owed)

    first, last = _runs_of(
        (fixes.nm == 0) & is_step & (fixes.error_nm < LEAP_NM / 2), least=2
    )  # no GPS noise
    given, after = first - 1, fixes.beside(last, 1)
    came_kn, goes_on_kn = fixes.kn[fixes.beside(given, -1)], fixes.kn[fixes.beside(after, 1)]
    is_abrupt = (came_kn > 2 * UNDER_WAY_KN) & (fixes.kn[given] > 0.7 * came_kn) & fixes.is_dense[given]
    catches_up = (after > last) & (fixes.kn[after] > 2 * np.maximum(goes_on_kn, UNDER_WAY_KN))
    catches_up &= fixes.nm[after] > 3 * fixes.error_nm[first] + LEAP_NM / 5
    is_sure = catches_up & is_abrupt & (fixes.nm[after] > LEAP_NM) & (fixes.kn[after] > 2 * came_kn)
    is_sure |= (came_kn > 1) & np.isin(after, np.setdiff1d(fixes.leaps, fixes.excursions[0])) & (after > last)
    # Until it catches up, all that may show is a stop from full speed between two reports.
    is_open = (after == last) | fixes.steps.silent[after]
    is_likely = is_open & is_abrupt & (fixes.error_nm[first] == NOISE_NM)
    # A ship that itself reports no way may well have stopped: so do those that collide or ground.
    is_own_word = ~fixes.reported("sog_derived", last).cast(pl.Boolean).fill_null(False)
    is_likely &= ~((fixes.reported("sog", last) < MOVING_KN) & is_own_word).fill_null(False).to_numpy()
    is_hint = catches_up | (is_open & (np.maximum(came_kn, fixes.kn[given]) > MOVING_KN))
    # Ships that are thrown to one spot stand still there too.
    found = (is_sure | is_likely | is_hint) & ~np.isin(given, fixes.leaps) & ~np.isin(given - 1, fixes.leaps)
    more = {"is_sure": is_sure[found], "is_hint": ~(is_sure | is_likely)[found]}
    return pl.concat([under_way, fixes.stretches(FROZEN, first[found], last[found], **more)], how="diagonal")


def _scattered(fixes: GivenFixes) -> pl.DataFrame:
    """The position swerves at nearly every report, now one way and now the other."""
    swerve = np.roll(fixes.velocity, -1) - fixes.velocity
    is_close = ~fixes.steps.first & (fixes.steps.seconds <= 2 * DENSE_S)
    at = np.flatnonzero((np.abs(swerve) > SWERVE_KN / 3) & is_close & np.roll(is_close, -1))
    one, other = fixes.step[at], fixes.step[at + 1]
    sides_nm = np.abs([one, other, one + other])
    # Wrong times move it along one line, and two ships on one MMSI between two spots.
    aside_nm = np.abs((one * other.conj()).imag) / sides_nm.max(axis=0)
    is_aside = aside_nm > 2 * NOISE_NM + 2 * fixes.error_nm[at]
    at = at[is_aside & (sides_nm.min(axis=0) > sides_nm.max(axis=0) / 10)]
    is_violent = (np.abs(swerve[at]) > SWERVE_KN) & (fixes.is_dense[at] | (fixes.kn[at] > MERCHANT_KN))
    found = [STRETCHES.to_frame()]
    for swerves, least, is_hint in ((at[is_violent], 5, False), (at, 2, True)):
        group = runs((np.diff(swerves, prepend=-9) > 3) | changes(fixes.ship[swerves]))
        is_long = np.diff(group) >= least
        first, last = swerves[group[:-1][is_long]], swerves[group[1:][is_long] - 1]
        if len(first):
            inside, offsets = ragged.between(first, last - 1)
            pair, bend = (
                swerve[inside] * swerve[inside + 1].conj(),
                fixes.step[inside + 1] - fixes.step[inside],
            )
            bend_nm = np.add.reduceat(abs(bend), offsets[:-1])
            more = {
                "radius_nm": bend_nm / np.diff(offsets) / np.sqrt(6),
                "is_hint": is_hint,
                "is_sure": not is_hint,
            }
            is_scatter = _alternates(pair, offsets)
            if not is_hint:
                is_scatter &= _zigzags(fixes, inside, offsets)
            found.append(fixes.stretches(SCATTERED, first, last, **more).filter(is_scatter))
    return pl.concat(found, how="diagonal_relaxed")


def _alternates(with_next: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """For runs of changes, each given times the next: whether they mostly undo each other."""
    against, size = (np.add.reduceat(x, offsets[:-1]) for x in (with_next.real, abs(with_next)))
    # Errors that are drawn anew for each fix give -0.8. A ship that twists and turns gives about 0.
    return against < -0.5 * size


def _zigzags(fixes: GivenFixes, at: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """For runs of fixes, whether the path itself turns to and fro, or back, whatever its times.

    Times that are cut to the minute make a fast ferry in a winding channel swerve too.
    """
    turn, next_turn = (np.angle(fixes.step[at + by + 1] * fixes.step[at + by].conj()) for by in (0, 1))
    turned = np.add.reduceat(np.abs(turn), offsets[:-1])
    return _alternates(turn * next_turn, offsets) | (turned > np.diff(offsets) * np.pi / 2.5)


def _off_its_course(fixes: GivenFixes) -> pl.DataFrame:
    """Milder scatter: the ship reports a steady course, and its position swings to both sides of that."""
    at = np.flatnonzero(~fixes.steps.first & (fixes.steps.seconds <= 2 * DENSE_S) & (fixes.nm > LEAP_NM / 5))
    at = at[np.abs(fixes.velocity[at] - fixes.velocity[at - 1]) > SWERVE_KN / 5]
    before, said = (
        fixes.reported("sog", end).to_numpy()
        * 1j
        * np.exp(-1j * np.radians(fixes.reported("cog", end).to_numpy()))
        for end in (at - 1, at)
    )
    is_steady = (np.abs(said - before) < np.abs(said) / 10) & (np.abs(said) > UNDER_WAY_KN)
    is_steady &= np.equal(*(fixes.reported("track", end).to_numpy() for end in (at - 1, at)))
    at, said = at[is_steady], said[is_steady]
    aside_nm = (fixes.step[at] * said.conj()).imag / np.abs(said)
    room_nm = 5 * fixes.error_nm[at] + np.abs(said) * fixes.steps.seconds[at] / 3600 / 10
    is_aside = (np.abs(aside_nm) > room_nm) & (np.abs(aside_nm) < SPOT_NM)
    at, side = at[is_aside], np.sign(aside_nm[is_aside])
    group = runs((np.diff(at, prepend=-9) > 3) | changes(fixes.ship[at]))
    swings = np.bincount(ragged.owners(group), changes(side), len(group) - 1)
    first, last = at[group[:-1]], at[group[1:] - 1] - 1
    off_nm = np.bincount(ragged.owners(group), np.abs(aside_nm[is_aside]), len(swings)) / np.diff(group)
    found = swings >= 3  # one wild fix makes two
    return fixes.stretches(
        SCATTERED,
        first[found],
        last[found],
        radius_nm=off_nm[found],
        is_hint=swings[found] < 4,
        is_sure=swings[found] > 4,
    )


def _unlike_its_speed(fixes: GivenFixes) -> pl.DataFrame:
    """What shows of scatter where a ship is seldom heard: it reports lying still, and yet moves."""
    at = np.flatnonzero(
        (fixes.nm > LEAP_NM / 5 + 2 * fixes.error_nm) & (fixes.steps.seconds < 2 * SAME_SPELL_S)
    )
    for end in (0, 1):
        at = at[fixes.reported("sog", at - end).fill_null(np.inf).to_numpy() < MOVING_KN]
    has_moved = np.zeros(len(fixes.nm), bool)
    has_moved[at] = True
    first, last = _runs_of(has_moved, least=2)
    return fixes.stretches(SCATTERED, first, last, is_hint=True, is_sure=False, radius_nm=fixes.nm[first] / 2)


def _too_fast(fixes: GivenFixes) -> pl.DataFrame:
    """It makes good a speed that no such ship has, step after step."""
    first, last = _runs_of((fixes.kn > MERCHANT_KN) & ~fixes.steps.silent, least=4)
    seconds = fixes.time_s[last] - fixes.time_s[first]
    knots = fixes.steps.between(first, last) * 3600 / np.maximum(seconds, 1)
    at, offsets = ragged.between(first + 1, last)
    is_onward = np.bincount(ragged.owners(offsets), fixes.nm[at], len(first)) * 3600 < 1.5 * knots * seconds
    is_merchant = fixes.reported("ship_type", first).is_in(MERCHANT_TYPES).fill_null(False).to_numpy()
    found = (
        is_onward
        & (seconds >= SHORTEST_SILENCE_S)
        & (knots > np.where(is_merchant, MERCHANT_KN, MAX_SPEED_KN))
    )
    return fixes.stretches(TOO_FAST, first[found], last[found], speed_kn=knots[found])


def _circling(fixes: GivenFixes) -> pl.DataFrame:
    """Lap after lap on the very same circle."""
    turn = np.angle(np.roll(fixes.step, -1) * fixes.step.conj())
    sails = (fixes.kn > UNDER_WAY_KN) & (fixes.nm > 2 * fixes.error_nm) & ~fixes.steps.silent
    turn[~(sails & np.roll(sails, -1))] = 0
    offsets = runs(changes(np.sign(turn)))
    turned = np.abs(np.add.reduceat(turn, offsets[:-1]))
    found = []
    for run in np.flatnonzero((turned > 2 * np.pi * LAPS) & (np.diff(offsets) >= 10)):
        at = np.arange(offsets[run] - 1, offsets[run + 1] + 1)
        origin = fixes.lat[at[len(at) // 2]], fixes.lon[at[len(at) // 2]]
        east, north = geo.offset_nm(*origin, fixes.lat[at], fixes.lon[at])
        middle = np.s_[len(at) // 5 : -(len(at) // 5)]  # without the way in and out
        terms = np.column_stack([2 * east, 2 * north, np.ones(len(at))])
        x, y, _ = np.linalg.lstsq(terms[middle], (east**2 + north**2)[middle])[0]
        spoke = east - x + 1j * (north - y)
        radius_nm = np.median(np.abs(spoke))
        on_it = np.abs(np.abs(spoke) - radius_nm) < max(NOISE_NM, 2 * ROUND_WITHIN * radius_nm)
        laps = abs(np.angle(spoke[1:] * spoke[:-1].conj())[on_it[1:] & on_it[:-1]].sum()) / (2 * np.pi)
        if on_it[middle].mean() >= 0.9 and laps >= LAPS and radius_nm > 10 * NOISE_NM:
            knots = np.median(fixes.kn[at][middle])
            found.append((*at[on_it][[0, -1]], *geo.moved(*origin, x, y), radius_nm, knots))
    first, last, *figures = np.array(found).reshape(-1, 6).T
    named = dict(zip(("seen_lat", "seen_lon", "radius_nm", "speed_kn"), figures, strict=True))
    return fixes.stretches(CIRCLE, first.astype(np.int64), last.astype(np.int64), **named)


def _lost(fixes: GivenFixes, key: np.ndarray) -> list[pl.DataFrame]:
    """From the keys of the reports without a position. Some exports give none in any static message."""
    if not len(key):
        return []
    ship, time_s = key >> 43, (key & (1 << 43) - 1) / 1000
    # The fix before each, or else its ship's first.
    fix = np.maximum(np.searchsorted(fixes.key, key) - 1, np.searchsorted(fixes.ship, ship))
    wait_s, found = np.diff(time_s, prepend=0), []
    for is_solid in (True, False):
        apart = changes(fix) | (wait_s > SAME_SPELL_S) if is_solid else wait_s > SHORTEST_SILENCE_S
        offsets = runs(changes(ship) | apart)
        first, last, count = offsets[:-1], offsets[1:] - 1, np.diff(offsets)
        before, after = fix[first], fixes.beside(fix[last], 1)
        after = np.where(fixes.time_s[before] > time_s[last], before, after)
        if is_solid:  # in place of several of its positions
            usual_s = np.minimum(fixes.steps.seconds[before], fixes.steps.seconds[fixes.beside(before, -1)])
            is_lost = (count >= 3) & (time_s[last] - time_s[first] >= np.maximum(1.5 * usual_s, 120))
        else:  # or in turn with them, where for half an hour each report had one
            earlier = np.searchsorted(fixes.key, key[first] - SAME_SPELL_S * 1000)
            was_sound = (before - earlier >= 8) & (changes(ship) | (wait_s > SAME_SPELL_S))[first]
            is_lost = was_sound & (count >= 5) & (2 * count > fix[last] - before)
        was_near, is_back = (
            np.abs(fixes.time_s[at] - time_s[end]) <= SAME_SPELL_S
            for at, end in ((before, first), (after, last))
        )
        is_back &= fixes.time_s[after] > time_s[last]
        is_back &= (after == before) | (
            fixes.kn[after] < 1.5 * fixes.kn[before] + SWERVE_KN
        )  # or it is false
        true = np.where(was_near | ~is_back, before, after)
        known = {"start_s": time_s[first], "end_s": time_s[last], "fixes": count, "is_sure": count < 0}
        known |= {"lat": fixes.lat[true], "lon": fixes.lon[true]}
        known |= {f"to_{x}": np.where(is_back, getattr(fixes, x)[after], np.nan) for x in ("lat", "lon")}
        is_hint = ~(is_lost & (was_near | is_back))
        lost = fixes.stretches(LOST, true, true, **known, is_hint=is_hint)
        found.append(lost.filter(is_lost | (is_solid & (count >= 3))))
    # Those in turn hold any solid ones among them.
    inside = found[0].join_where(
        found[1].select("ship", "start_s", "end_s"),
        pl.col("ship") == pl.col("ship_right"),
        pl.col("start_s") >= pl.col("start_s_right"),
        pl.col("end_s") <= pl.col("end_s_right"),
    )
    return [found[0].join(inside, ["ship", "start_s"], "anti"), found[1]]
