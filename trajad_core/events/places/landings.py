"""Where ships lose their speed briskly. Where that happens again and again, it is a landing."""

from typing import NamedTuple

import numpy as np
import polars as pl

from trajad_core.events.fixes import Fixes, Stretches
from trajad_core.events.settings import EventSettings

HABIT = 3  # this many brisk stops by one ship, or at one spot, are routine
DERIVE_OVER_S = 15  # over less, the GPS error alone is a knot
STEP_TIMES = 3  # a single step between reports may be this many times as long as a sudden stop


class BriskStops(NamedTuple):
    fixes: Fixes  # those that were judged
    speed_kn: np.ndarray  # at each of them
    stops: Stretches  # from the last fast fix to the first stopped one

    @classmethod
    def among(cls, fixes: Fixes, speeds_derived: np.ndarray, settings: EventSettings) -> "BriskStops":
        """`speeds_derived` marks the rows of the reports that gave no speeds."""
        longest_step_s = STEP_TIMES * settings.stop_seconds
        # The import's derived speed is smoothed over two minutes, which would hide the stop.
        if speeds_derived.any():
            judged = ~speeds_derived
            judged[fixes.one_in(DERIVE_OVER_S).row] = True
            fixes = fixes.take(np.flatnonzero(judged[fixes.row]))
            step_kn = np.where(np.isfinite(fixes.step_s), fixes.step_kn, np.nan)
            speed_kn = np.where(speeds_derived[fixes.row], step_kn, fixes.sog)
        else:
            speed_kn = fixes.sog

        # From a fast fix to a stopped one, with only middling speeds between.
        fast, stopped = speed_kn > settings.stop_from_kn, speed_kn < settings.stop_to_kn
        last_fast = np.flatnonzero(fast[:-1] & ~fast[1:])
        plain = (
            np.flatnonzero((fast | stopped)[1:] & ~(fast[:-1] & fast[1:]) & ~(stopped[:-1] & stopped[1:])) + 1
        )
        following = np.append(plain, last_fast[-1:])[np.searchsorted(plain, last_fast, "right")]
        stops = Stretches(last_fast, following).where(stopped[following])

        derived = speeds_derived[fixes.row[stops.first]]
        braking = Stretches(stops.first + derived, stops.last)  # a derived speed lasts until the next fix
        allowed_s = np.where(braking.last - braking.first <= 1, longest_step_s, settings.stop_seconds)
        step_s = fixes.step_s[stops.first]
        seen = step_s <= longest_step_s
        # A longer step will do if it covers so much ground that little time is left for braking.
        lost_s = step_s.clip(max=3600) * (1 - speed_kn[stops.first] / speed_kn[stops.first - 1].clip(min=1))
        seen |= derived & (step_s <= 2 * longest_step_s) & (np.abs(lost_s) <= settings.stop_seconds / 2)
        return cls(fixes, speed_kn, stops.where((fixes.seconds(braking) <= allowed_s) & seen))

    def spots(self) -> pl.DataFrame:
        """Where the stops ended, as points in space to the nearest 0.01 nm."""
        return pl.DataFrame(dict(zip("xyz", self.fixes.points_nm(self.stops.last).round(2).T, strict=True)))


def few_at_each_spot(spots: pl.DataFrame) -> pl.DataFrame:
    """Enough to show a landing, however many years a ferry has called there."""
    return spots.filter(pl.int_range(pl.len()).over("x", "y", "z") < HABIT)
