"""A ship sails below its own speed for hours, stops at sea, and goes on faster.

Ships that have cut cables with an anchor did so, and showed nothing as they crossed them. So does a ship
that mends its engine.
"""

from typing import Any

import numpy as np
import polars as pl

from trajad_core import ranking
from trajad_core.events.rule import Measure, Rule, Scene, needs_what_ships_did
from trajad_core.motion.fixes import Fixes, Stretches
from trajad_core.units import HOUR_S, STEERAGE_KN, UNDER_POWER_KN
from trajad_core.waters.shore import CHANNEL_M, near_shore
from trajad_core.words import duration_text
from trajad_core.yardsticks import ADRIFT_KN, APPROACH_S, LASTING_S, LOOK_BACK_S, PASSAGE_S, STRAIGHT

LONGEST_STOP_S = 6 * HOUR_S  # a longer one is a wait
HELD_S = 2 * PASSAGE_S  # the speeds before and after are taken over this long, of which half must be heard
FASTER = 1.15  # wind and tide change a ship's speed by less in a few hours


def follow(scene: Scene) -> pl.DataFrame:
    fixes = scene.fixes.thinned
    # Also unheard: a ship that gets no farther in a silence has not held its speed.
    is_adrift = (scene.knots < ADRIFT_KN) & (fixes.step_s <= LONGEST_STOP_S) & ~scene.misplaced[fixes.row]
    is_adrift &= ~(np.minimum(fixes.sog, np.roll(fixes.sog, -1)) > UNDER_POWER_KN)  # a stale position
    stops = scene.with_bursts(is_adrift)
    stopped_s = stops.total(np.where(is_adrift, fixes.step_s, 0))
    stops = stops.where((stopped_s >= LASTING_S) & (fixes.seconds(stops) <= LONGEST_STOP_S))

    def reach(at: np.ndarray, seconds: float) -> np.ndarray:
        return fixes.reach(at, seconds, LONGEST_STOP_S)

    before = Stretches(reach(stops.first, -APPROACH_S - HELD_S), reach(stops.first, -APPROACH_S))
    after = Stretches(reach(stops.last, APPROACH_S), reach(stops.last, APPROACH_S + HELD_S))
    before_kn, after_kn = fixes.knots(before), fixes.knots(after)
    # Across a silence at the stop, the ship may have been anywhere.
    whole = Stretches(before.first, after.last)
    sailed_nm = whole.total(fixes.step_nm) - stops.total(fixes.step_nm)
    found = np.flatnonzero(
        (np.minimum(fixes.seconds(before), fixes.seconds(after)) >= HELD_S / 2)
        & (before_kn > UNDER_POWER_KN)
        & (after_kn > FASTER * before_kn)
        & (fixes.miles(whole) >= STRAIGHT * sailed_nm)
    )
    at = stops.first[found]
    found = found[~near_shore(fixes.lat[at], fixes.lon[at], CHANNEL_M, still=True)]
    stops, earliest = stops.where(found), reach(stops.first[found], -LOOK_BACK_S)
    limit_kn = (before_kn[found] + after_kn[found]) / 2
    since = [_slow_since(fixes, *each) for each in zip(earliest, before.last[found], limit_kn, strict=True)]
    slow = Stretches(np.array(since, int), before.last[found])
    rows = fixes.spans(Stretches(slow.first, stops.last)).with_columns(
        slow_s=fixes.seconds(slow),
        slow_kn=fixes.knots(slow),
        stopped_s=fixes.seconds(stops),
        stopped_kn=fixes.knots(stops),
        unheard_s=stops.total(np.where(scene.silent, fixes.step_s, 0)),
        after_kn=after_kn[found],
        cables=scene.waters.zones_along(fixes, Stretches(slow.first, stops.last), "cable"),
    )
    return rows.filter(pl.col("slow_s") >= HELD_S / 2, pl.col("slow_kn") > UNDER_POWER_KN).with_columns(
        size=1 - pl.col("slow_kn") / pl.col("after_kn"),
        zone=pl.col("cables").list.first(),
        cables=pl.col("cables").list.join(", "),
    )


def _slow_since(fixes: Fixes, earliest: int, last: int, limit_kn: float) -> int:
    """The fix from which the ship fell farthest behind one at the limit, while it kept under way."""
    steps = slice(earliest, last)
    behind_nm = limit_kn * fixes.step_s[steps] / HOUR_S - fixes.step_nm[steps]
    behind_nm[fixes.step_kn[steps] < UNDER_POWER_KN / 2] = -np.inf
    return last - int(np.argmax(np.append(0, np.cumsum(behind_nm[::-1]))))


def wording(drag: Any) -> str:
    has_stopped = drag.stopped_kn < STEERAGE_KN and not drag.unheard_s
    paused = "stopped at sea" if has_stopped else f"only {drag.stopped_kn:.1f} kn"
    unheard = f" (unheard for {duration_text(drag.unheard_s)} of it)" if drag.unheard_s else ""
    return (
        f"Made good {drag.slow_kn:.1f} kn for {duration_text(drag.slow_s)}, then {paused} for "
        f"{duration_text(drag.stopped_s)}{unheard}, and went on at {drag.after_kn:.1f} kn."
        + (f" Meanwhile it crossed {drag.cables}." if drag.cables else "")
        + " A dragged anchor slows a ship like this, and so does engine trouble."
    )


RULE = Rule(
    kind="dragging",
    label="Long slow run and stop",
    colour=(120, 30, 100),
    meaning="A ship sails below its own speed for hours, stops at sea, and goes on faster.",
    look_back_s=LOOK_BACK_S,
    figures=("duration_s", "slow_s", "slow_kn", "stopped_s", "stopped_kn", "unheard_s", "after_kn"),
    measures={"held back": Measure("share of its speed that it lacked", ranking.HELD_BACK)},
    wording=wording,
    needs=needs_what_ships_did,
    follow=follow,
    is_movement=True,
)
