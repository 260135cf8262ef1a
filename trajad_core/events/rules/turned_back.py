"""A ship sails out and comes back the way it went, with no call in between.

The track is read by the miles sailed and not by the clock, so a wait at the far end does not hide the turn.
"""

from typing import Any

import numpy as np
import polars as pl

from trajad_core import ranking
from trajad_core.events.rule import Measure, Rule, Scene, needs_what_ships_did
from trajad_core.motion.fixes import Stretches
from trajad_core.units import UNDER_POWER_KN
from trajad_core.waters.shore import CHANNEL_M, near_shore
from trajad_core.words import distance_text, duration_text
from trajad_core.yardsticks import LOOK_BACK_S

LEGS_NM = 2.0 ** np.arange(1, 7)  # how far before and after a turn the track is compared: 2 to 64 nm


def follow(scene: Scene) -> pl.DataFrame:
    passage, fixes = scene.passage, scene.passage.fixes
    # A step faster than the ship reports is a false position or time, and breaks the track. So does a
    # silence, unless the ship sailed on through it or lay slow on both sides.
    reported_kn = np.abs(passage.reported)
    slow = reported_kn < UNDER_POWER_KN
    is_true = fixes.step_kn < np.maximum(reported_kn, np.roll(reported_kn, -1)) + UNDER_POWER_KN
    sails = is_true & (fixes.step_kn > UNDER_POWER_KN) & (fixes.step_s < LOOK_BACK_S)
    follows = is_true & np.isfinite(fixes.step_s) & (sails | passage.heard | (slow & np.roll(slow, -1)))
    # Whole metres add up exactly, whichever ships come before. No leg reaches across a break.
    metres = np.where(follows, np.rint(sails * fixes.step_nm * 1852), 1e7)
    log_m = np.append(0, np.cumsum(metres[:-1]))

    at = np.flatnonzero(sails & passage.heard)
    back_nm, legs = np.zeros(len(at)), Stretches(at.copy(), at.copy())
    for leg_nm in LEGS_NM:
        first = np.searchsorted(log_m, log_m[at] - leg_nm * 1852, "right") - 1
        last = np.searchsorted(log_m, log_m[at] + leg_nm * 1852).clip(max=len(fixes) - 1)
        first += (first < 0) | (log_m[at] - log_m[first] >= 1e7)
        last -= log_m[last] - log_m[at] >= 1e7
        out_nm, home_nm = (fixes.miles(Stretches(at, end)) for end in (first, last))
        # Nothing for a turn of 120°, and the whole leg for one of 180°.
        retraced_nm = np.minimum(out_nm, home_nm) - fixes.miles(Stretches(first, last))
        better = (retraced_nm > back_nm) & (
            (passage.reported[first] * passage.reported[last].conj()).real < 0
        )
        back_nm[better], legs.first[better], legs.last[better] = (
            retraced_nm[better],
            first[better],
            last[better],
        )

    found = np.flatnonzero(back_nm >= LEGS_NM[0] / 2)
    turns = pl.DataFrame({"at": at[found], "first": legs.first[found], "last": legs.last[found]})
    turns = turns.with_columns(size=back_nm[found], turn=np.cumsum(np.diff(found, prepend=-2) > 1))
    turns = turns.with_columns(turn=pl.struct("turn", pl.Series("track", fixes.track[at[found]])).rle_id())
    turns = turns.group_by("turn", maintain_order=True).agg(pl.all().get(pl.col("size").arg_max()))
    return _without_calls(scene, turns, log_m) if len(turns) else pl.DataFrame()


def _without_calls(scene: Scene, turns: pl.DataFrame, log_m: np.ndarray) -> pl.DataFrame:
    passage, fixes = scene.passage, scene.passage.fixes
    at, first, last = (turns[name].to_numpy() for name in ("at", "first", "last"))
    # The turn itself: from a mile before the far end to a mile after, with any wait.
    turn = Stretches(
        np.maximum(np.searchsorted(log_m, log_m[at] - 1852, "right") - 1, first),
        np.minimum(np.searchsorted(log_m, log_m[at] + 1852), last),
    )
    slow = np.abs(passage.reported) < UNDER_POWER_KN
    fix, owner = turn.fixes()
    there = fixes.take(fix)
    called = there.says("status", "Moored") | near_shore(there.lat, there.lon, CHANNEL_M, still=True)
    # Out of hearing, it may have gone on to a port.
    called |= ~passage.heard[fix] & ~slow[fix] & (fix < turn.last[owner])
    return (
        fixes.spans(turn)
        .with_columns(
            size=turns["size"],
            out_nm=fixes.miles(Stretches(first, at)),
            back_nm=fixes.miles(Stretches(at, last)),
            apart_nm=fixes.miles(Stretches(first, last)),
            round_trip_s=fixes.seconds(Stretches(first, last)),
            waited_s=turn.total(np.where(fixes.step_kn < scene.settings.slow_kn, fixes.step_s, 0)),
        )
        .filter(np.bincount(owner, called, len(at)) == 0)
    )


def wording(turn: Any) -> str:
    wait = f" after a wait of {duration_text(turn.waited_s)}" if turn.waited_s else ""
    return (
        f"Turned back{wait}, with no call at a berth. It went {distance_text(turn.out_nm)} out and "
        f"{distance_text(turn.back_nm)} back in {duration_text(turn.round_trip_s)}, "
        f"to {distance_text(turn.apart_nm)} from where it had been."
    )


RULE = Rule(
    kind="turned_back",
    label="Turned back",
    colour=(0, 90, 110),
    meaning="A ship sails out and comes back the way it went, with no call in between.",
    look_back_s=LOOK_BACK_S,
    figures=("duration_s", "out_nm", "back_nm", "apart_nm", "round_trip_s", "waited_s"),
    measures={"turn back": Measure("miles retraced", ranking.RETRACED_NM)},
    wording=wording,
    needs=needs_what_ships_did,
    follow=follow,
    is_movement=True,
)
