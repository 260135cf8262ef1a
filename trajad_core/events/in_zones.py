"""What a ship did in a zone, and at what speed. `rules/zone.py` judges that by the zone's role."""

import numpy as np
import polars as pl

from trajad_core.ais.steps import changes, runs, spread
from trajad_core.events.rule import Scene
from trajad_core.motion.fixes import Stretches
from trajad_core.motion.passages import cruising_kn
from trajad_core.motion.ships import WORKING_KN
from trajad_core.motion.stops import LONGEST_SILENCE_S
from trajad_core.units import MOVING_KN, UNDER_WAY_KN
from trajad_core.yardsticks import CONTACT_S, PASSAGE_S, STRAIGHT, WELL_BELOW

HELD_S = 5 * 60  # over this long, neither the GPS nor times rounded to the minute fake such a loss


def visits_among(scene: Scene, touched: pl.DataFrame) -> pl.DataFrame:
    """From `touches`, one row for each visit. Its times count only heard steps with both ends inside."""
    ends_of_crossings = touched.filter(~pl.col("inside")).with_columns(pl.col("fix") + 1)
    touches = pl.concat([touched, ends_of_crossings]).sort("zone", "fix")
    fixes, settings = scene.fixes, scene.settings
    zone, fix, inside = (touches[name].to_numpy() for name in ("zone", "fix", "inside"))
    next_fix = np.append(fix[1:], fix[-1:])
    break_s = fixes.seconds(Stretches(fix, next_fix))
    in_a_row = (next_fix == fix + 1) & inside & np.roll(inside, -1)
    goes_on = ~np.roll(changes(zone), -1) & (break_s <= np.where(in_a_row, LONGEST_SILENCE_S, CONTACT_S))
    goes_on |= (
        ~inside
        & (next_fix == fix + 1)
        & ~np.roll(changes(zone) | inside, -1)
        & (break_s <= settings.bridge_minutes * 60)
    )
    stays_in = goes_on & in_a_row
    silent = _silent(scene, fix)
    inside_s = np.where(stays_in & ~silent, break_s, 0)
    sog = fixes.sog[fix]
    faster_kn = np.maximum(sog, fixes.sog[next_fix])
    slowest = pl.when("inside").then("sog").otherwise(pl.col("sog") + 1000).fill_nan(500).arg_min()
    begins = ~np.roll(goes_on, 1)
    own_kn = spread(
        cruising_kn(fixes.thinned, fixes.track[fix[begins]], fixes.time_s[fix[begins]]), runs(begins)
    )
    steps = touches.with_columns(
        visit=np.cumsum(begins),
        own_kn=own_kn,
        slowed_s=inside_s * (faster_kn < WELL_BELOW * own_kn),
        sog=sog,
        enters=inside & ~np.roll(stays_in, 1),
        inside_s=inside_s,
        unheard_s=np.where(stays_in & silent, break_s, 0),
        stopped_s=inside_s * (faster_kn < MOVING_KN),
        lay_s=inside_s * (faster_kn < UNDER_WAY_KN),
        slow_s=inside_s * (faster_kn < settings.zone_slow_kn),
    )
    return steps.group_by("visit", maintain_order=True).agg(
        pl.first("zone", "own_kn"),
        pl.col("enters", "inside_s", "unheard_s", "stopped_s", "lay_s", "slow_s", "slowed_s").sum(),
        first=pl.first("fix"),
        last=pl.last("fix"),
        entry=pl.col("fix").get(pl.col("inside").arg_max()),
        slowest=pl.col("fix").get(slowest),
        lay_from=pl.col("fix").filter(pl.col("lay_s") > 0).first(),
        lay_until=pl.col("fix").filter(pl.col("lay_s") > 0).last() + 1,
        slow_kn=pl.when(pl.col("slow_s") > 0).then("sog").median(),
        slowed_kn=pl.when(pl.col("slowed_s") > 0).then("sog").median(),
    )


def _silent(scene: Scene, at: np.ndarray) -> np.ndarray:
    """Whether the ship goes unheard after each of these fixes."""
    fixes = scene.fixes
    silences = fixes.thinned.row[scene.silent]
    return np.isin(fixes.row[at], silences) | (fixes.step_s[at] > scene.settings.bridge_minutes * 60)


def with_speeds(scene: Scene, visits: pl.DataFrame) -> pl.DataFrame:
    """With the speed that the ship held there, its own, the lane's, and whether it was `held_back`."""
    fixes, longest_s = scene.fixes, scene.settings.bridge_minutes * 60
    entered = visits["enters"].to_numpy() > 0
    at = np.where(entered, visits["slowest"], visits["first"])
    crossing = Stretches(at, at + ~entered)
    margin_s = np.maximum(HELD_S - fixes.seconds(crossing), 0) / 2
    # The ship may have slowed just before the zone or just after, so the slowest of three spans counts.
    spans = [
        Stretches(
            fixes.reach(at, -before * margin_s, longest_s),
            fixes.reach(crossing.last, (2 - before) * margin_s, longest_s),
        )
        for before in (0, 1, 2)
    ]
    sailed_nm = np.append(0, np.cumsum(fixes.step_nm))
    seconds = np.array([fixes.seconds(span) for span in spans])
    knots = (
        np.array([sailed_nm[span.last] - sailed_nm[span.first] for span in spans])
        * 3600
        / np.maximum(seconds, 1)
    )
    silences = np.sort(fixes.at_rows(fixes.thinned.row[scene.silent]))
    heard = np.array(
        [np.searchsorted(silences, span.first) == np.searchsorted(silences, span.last) for span in spans]
    )
    knots[(seconds < 0.8 * HELD_S) | ~heard] = np.inf
    held_kn, held_s = knots.min(axis=0), seconds[knots.argmin(axis=0), np.arange(len(at))]
    # Between sparse positions a ship that turns seems slow, so a reported speed must agree.
    there_kn = np.fmin(fixes.sog[crossing.first], fixes.sog[crossing.last])
    seen = np.isfinite(held_kn) & ~(WELL_BELOW * there_kn > np.maximum(held_kn, UNDER_WAY_KN))

    own_kn, lane_kn = visits["own_kn"].to_numpy(), np.full(len(at), np.nan)
    below_own = seen & (held_kn < WELL_BELOW * own_kn)
    ask = below_own | (held_kn < scene.settings.zone_slow_kn) | (visits["slow_s"].to_numpy() > 0)
    ask |= held_kn < WORKING_KN
    sheltered = np.zeros(len(at), bool)
    if ask.any():
        lat, lon = fixes.lat[at[ask]], fixes.lon[at[ask]]
        lane_kn[ask], sheltered[ask] = (
            scene.waters.passing.usual_kn(lat, lon),
            scene.waters.sheltered(lat, lon),
        )
    way = Stretches(fixes.reach(at, -PASSAGE_S, longest_s), fixes.reach(at, PASSAGE_S, longest_s))
    on_passage = fixes.miles(way) >= STRAIGHT * (sailed_nm[way.last] - sailed_nm[way.first])
    first = visits["first"].to_numpy()
    return visits.with_columns(
        sheltered=sheltered,
        fix=at,
        held_kn=held_kn,
        held_s=held_s,
        seen=seen,
        lane_kn=lane_kn,
        held_back=below_own
        & (held_kn > MOVING_KN)
        & ~(held_kn >= WELL_BELOW * lane_kn)
        & ~sheltered
        & on_passage,
        as_others=sheltered | (seen & (held_kn >= WELL_BELOW * lane_kn)),
        on_passage=on_passage,
        seen_entering=(first > 0) & (fixes.step_s[first - 1] <= longest_s)
        | (first < visits["entry"].to_numpy()),
    )
