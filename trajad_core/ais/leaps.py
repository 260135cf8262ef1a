"""What each MMSI gave as its position, wild fixes included, and the leaps that no ship can have made."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from trajad_core import geo, ragged
from trajad_core.ais.cleaning.clocks import passed_at
from trajad_core.ais.cleaning.tracks import CLOCK_SLACK_S, MAX_SPEED_KN, impossible
from trajad_core.ais.steps import Steps, changes
from trajad_core.computing import computed_once
from trajad_core.units import UNDER_WAY_KN

THIN_MS = 60_000  # between closer fixes, a second of error in the time reads as knots
SAME_SPELL_S = 30 * 60
BACK_WITHIN_S = 24 * 3600
LEAP_NM = 0.5  # as far as the fastest ferry goes while receivers' clocks differ
SWERVE_KN = 10.0  # a ship's velocity changes by this much between two reports only in a sharp turn
DENSE_S = 6 * 60  # between reports farther apart, a ferry can leave, cross and moor again
SPOT_NM = 3.0  # positions that stay within this go nowhere
NOISE_NM = 0.01  # a sound GPS errs by less
MERCHANT_KN = 40.0  # the fastest cargo ship ever built made 35 kn


class GivenFixes:
    """All that each MMSI gave as its position, about once a minute. Entry i is also the step to fix i."""

    def __init__(self, reports: pl.DataFrame, ship: np.ndarray, wild: pl.DataFrame, lost: np.ndarray) -> None:
        time_ms, track = reports["time"].dt.epoch("ms").to_numpy(), reports["track"].to_numpy()
        row = np.flatnonzero(changes(ship) | changes(track) | changes(time_ms // THIN_MS))
        key, wild_key = ship[row] << 43 | time_ms[row], wild["key"].to_numpy()
        at = np.searchsorted(key, wild_key, "right")
        self.reports, self.key, self.row = reports, np.insert(key, at, wild_key), np.insert(row, at, -1)
        self.ship, self.time_s = self.key >> 43, (self.key & (1 << 43) - 1) / 1000
        self.lat, self.lon = (np.insert(reports[x].to_numpy()[row], at, wild[x]) for x in ("lat", "lon"))
        self.steps = steps = Steps(changes(self.ship), self.key & (1 << 43) - 1, self.lat, self.lon)
        east, north = geo.offset_nm(np.roll(self.lat, 1), np.roll(self.lon, 1), self.lat, self.lon)
        self.step = np.where(steps.first, 0, east + 1j * north).astype(np.complex64)  # in miles
        self.velocity = self.step * (3600 / np.maximum(steps.seconds, CLOCK_SLACK_S)).astype(np.float32)
        self.nm, self.kn = np.abs(self.step), np.abs(self.velocity)
        self.error_nm = steps.rounding_deg * np.sqrt(2) * geo.NM_PER_DEGREE + NOISE_NM
        self.after_a_loss = np.searchsorted(self.key, lost)  # the next fix after each report without one
        self.is_dense = ~steps.first & (steps.seconds <= DENSE_S)

    def beside(self, at: np.ndarray, by: int) -> np.ndarray:
        """The fix so many after each, or the fix itself where its ship has none."""
        there = (at + by).clip(0, len(self.ship) - 1)
        return np.where(self.ship[there] == self.ship[at], there, at)

    def reported(self, column: str, at: np.ndarray) -> pl.Series:
        if column not in self.reports.columns:
            return pl.Series([None] * len(at), dtype=pl.String if column == "ship_type" else pl.Float32)
        return self.reports[column].gather(self._kept_row(at))

    def _kept_row(self, at: np.ndarray) -> np.ndarray:
        """A wild fix is no report, so the nearest report of its ship stands for it."""
        if len(kept := self._kept) == len(self.row):
            return self.row[at]
        after = np.searchsorted(kept, at, "right")
        before, after = kept[(after - 1).clip(0)], kept[after.clip(max=len(kept) - 1)]
        return self.row[np.where(self.ship[before] == self.ship[at], before, after)]

    @computed_once
    def _kept(self) -> np.ndarray:
        return np.flatnonzero(self.row >= 0)

    def extent_nm(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """How far the fixes from each `first` to its `last` get from the first."""
        at, offsets = ragged.between(first, last)
        away_nm = self.steps.between(first[ragged.owners(offsets)], at)
        return np.maximum.reduceat(away_nm, offsets[:-1]) if len(at) else away_nm

    @computed_once
    def leaps(self) -> np.ndarray:
        """The steps that no ship can make, or that are far off what this one does before and after."""
        at = np.flatnonzero((self.nm > LEAP_NM) & (self.kn > SWERVE_KN))
        seconds, is_off, is_ahead = self.steps.seconds[at], np.ones(len(at), bool), np.ones(len(at), bool)
        for way in (-1, 1):
            own = self.velocity[[self.beside(at, way * by) for by in (1, 2, 3)]]
            # The next step may be the leap back, so the steadier two show what the ship does.
            unsteady_kn = np.abs(np.diff(own, axis=0))
            own = np.where(unsteady_kn[0] <= unsteady_kn[1], own[0], own[1])
            swerve = self.velocity[at] - own
            is_off &= np.abs(swerve) > 1.5 * SWERVE_KN + 3 * unsteady_kn.min(axis=0)
            is_off &= np.abs(swerve) * seconds / 3600 > LEAP_NM + 2 * self.error_nm[at]
            # Straight ahead or astern, it is the time that is wrong.
            is_ahead &= (np.abs((swerve * own.conj()).real) > 0.97 * np.abs(swerve * own)) & (np.abs(own) > 1)
            is_off &= np.abs(self.velocity[at] - self.velocity[self.beside(at, way)]) > 1.5 * SWERVE_KN
        is_off &= ~is_ahead & (self.is_dense[at] | (self.kn[at] > MERCHANT_KN))
        return at[is_off | impossible(self.nm[at] - self.error_nm[at], seconds)]

    def in_line(self, at: np.ndarray) -> np.ndarray:
        """Whether each of these leaps goes ahead or astern, by the ship's last step or its next."""
        sailed = np.flatnonzero(~self.steps.first & (self.kn < MERCHANT_KN) & (self.kn > UNDER_WAY_KN))
        sailed = np.setdiff1d(sailed, self.leaps, assume_unique=True) if len(at) else sailed[:0]
        if not len(sailed):
            return np.zeros(len(at), bool)
        near = sailed[(np.searchsorted(sailed, at) + np.array([[-1], [0]])).clip(0, len(sailed) - 1)]
        product = self.step[near] * self.step[at].conj()
        is_own = (self.ship[near] == self.ship[at]) & (np.abs(near - at) < 6)
        return (is_own & (np.abs(product.real) > 0.95 * np.abs(product))).any(axis=0)

    def on_own_track(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Whether each stretch begins on the track that its ship's other fixes make."""
        found, is_other = np.zeros(len(first), bool), np.ones(len(self.ship), bool)
        is_other[ragged.between(first, last)[0]] = False
        for ship in np.unique(self.ship[first]):
            own, asked = np.arange(*np.searchsorted(self.ship, [ship, ship + 1])), self.ship[first] == ship
            own, at = own[is_other[own]], first[asked]
            path = Steps(own == own[0], self.steps.time_ms[own], self.lat[own], self.lon[own])
            found[asked] = ~np.isnan(passed_at(path, self.lat[at], self.lon[at])).all(axis=1)
        return found

    @computed_once
    def excursions(self) -> tuple[np.ndarray, np.ndarray]:
        """The first and the last fix between each leap away and the leap back."""
        away, back = self.leaps[:-1], self.leaps[1:]
        undone = (self.ship[away] == self.ship[back]) & (
            self.time_s[back] - self.time_s[away] <= BACK_WITHIN_S
        )
        one, other = self.step[away], self.step[back]
        is_opposite = np.where(
            np.minimum(self.kn[away], self.kn[back]) > MAX_SPEED_KN,
            (one * other.conj()).real < 0,
            np.abs(one + other) < np.maximum(self.nm[away], self.nm[back]) / 2,
        )
        ask = undone & ~is_opposite
        undone[ask] = self.extent_nm(away[ask], back[ask] - 1) < np.minimum(SPOT_NM, self.nm[away[ask]] / 2)
        # Away, back, away, back: every second stretch is true.
        place = np.arange(len(undone))
        is_away = (place - np.maximum.accumulate(np.where(undone, -1, place))) % 2 == 1
        away, back = away[is_away], back[is_away]

        # One of the two leaps may lie hidden in a time without positions, as a spoofer jams first.
        steps = np.union1d(self.leaps, np.flatnonzero((self.nm > SPOT_NM) & ~self.is_dense))
        is_lone = np.isin(steps, np.setdiff1d(self.leaps, np.append(away, back))) & (self.nm[steps] > SPOT_NM)
        is_long = ~np.isin(steps, self.leaps)
        pair = np.flatnonzero((is_long[:-1] & is_lone[1:]) | (is_lone[:-1] & is_long[1:]))
        one, other = steps[pair], steps[pair + 1]
        undone = np.abs(self.step[one] + self.step[other]) < np.minimum(self.nm[one], self.nm[other]) / 4
        undone |= (
            np.isin(one, self.after_a_loss)
            & (self.extent_nm(one, other - 1) < SPOT_NM)
            & (self.kn[self.beside(other, 1)] > UNDER_WAY_KN)
        )
        undone &= (self.ship[one] == self.ship[other]) & (
            self.time_s[other] - self.time_s[one] <= BACK_WITHIN_S
        )
        undone &= ~np.isin(one, other[undone])
        return np.sort(np.append(away, one[undone])), np.sort(np.append(back, other[undone])) - 1

    def stretches(self, form: str, first: np.ndarray, last: np.ndarray, **more: Any) -> pl.DataFrame:
        """From each `first` bad fix to its `last`."""
        before, after = self.beside(first, -1), self.beside(last, 1)
        is_near = self.time_s[first] - self.time_s[before] <= SAME_SPELL_S
        true = np.where((before == first) | (~is_near & (after > last)), after, before)
        is_back = (after > last) & (self.time_s[after] - self.time_s[last] <= SAME_SPELL_S)
        columns = {
            "ship": self.ship[first],
            "start_s": self.time_s[first],
            "end_s": self.time_s[last],
            "fixes": last - first + 1,
            "is_sure": np.ones(len(first), bool),
            "row": self._kept_row(true),
            "lat": self.lat[true],
            "lon": self.lon[true],
            "to_lat": np.where(is_back, self.lat[after], np.nan),
            "to_lon": np.where(is_back, self.lon[after], np.nan),
        }
        return pl.DataFrame(columns).with_columns(form=pl.lit(form), **more).fill_nan(None)
