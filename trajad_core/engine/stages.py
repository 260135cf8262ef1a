"""What each stage does with one scene, wherever it runs."""

import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from trajad_core.cases.odd_tracks import odd_tracks
from trajad_core.cases.routine import ODD_TRACK
from trajad_core.events.log import NEEDS
from trajad_core.events.rule import Need, Rule, Scene
from trajad_core.events.rules import RULES
from trajad_core.model.model import Model, Run
from trajad_core.motion.tracks import Tracks
from trajad_core.progress import Progress, part
from trajad_core.store.work import (
    Tables,
)
from trajad_core.units import HOUR_S
from trajad_core.waters import Waters
from trajad_core.waters.record import TrafficRecord, clearances_of

STILL_SAILING = timedelta(minutes=30)  # a trajectory that ends this near a feed's clock will go on
RULES_AT_ONCE = 2  # more would mostly wait for what they share, and take more memory


class Asked(NamedTuple):
    kinds: list[str]
    clock: datetime | None
    new_days: list[date]  # that were surveyed. Only the windows can show how close ships passed on them.


def survey_of(scene: Scene) -> TrafficRecord | None:
    """Of the days that the scene's waters do not know yet."""
    traffic, reports = scene.traffic, scene.traffic.reports
    if record := scene.waters.record:
        reports = reports.filter(~pl.col("time").dt.date().is_in(list(record.days)))
    if reports.is_empty() or not traffic.timed:
        return None
    is_all = len(reports) == len(traffic.reports)
    return TrafficRecord.of(scene if is_all else Tracks(replace(traffic, reports=reports), scene.settings))


def follow_ships(scene: Scene, asked: Asked, model: Model | Run | None, progress: Progress) -> Tables:
    """Each rule's rows under its kind, their `needs`, and the odd tracks with all `scores`."""
    if scene.traffic.reports.is_empty():
        return {}
    tables, needs, kinds, clock = {}, [], asked.kinds, asked.clock
    with ThreadPoolExecutor(RULES_AT_ONCE) as pool:
        results = pool.map(lambda kind: _follow_by(RULES[kind], scene), kinds)
        for done, kind in enumerate(kinds):
            progress(0.6 * done / len(kinds), f"Looking for events: {RULES[kind].label}")
            tables[kind], its = next(results)
            for need in its:
                met = need.met.sum()
                needs.append((kind, need.why, need.ships, met, len(need.met) if need.is_counted else met))
    tables["needs"] = pl.DataFrame(needs, NEEDS, orient="row")
    if model and len(trajectories := scene.traffic.trajectories):
        if not (isinstance(run := model, Run) and run.trajectories is trajectories):
            unfinished = (trajectories.table["end"] > clock - STILL_SAILING).to_numpy() if clock else None
            run = model_of(model).assess(trajectories, part(progress, 0.6, 1), unfinished)
        tables |= {
            ODD_TRACK: _with_zones_touched(odd_tracks(run), scene),
            "scores": run.scores[run.model.chosen]["outside_share", "p_value"],
        }
    return tables


def _follow_by(rule: Rule, scene: Scene) -> tuple[pl.DataFrame, list[Need]]:
    """The rule's rows of the ships that meet its needs, and those needs."""
    mmsis = scene.fixes.mmsi_of_ships
    needs = (
        rule.needs(scene)
        if scene.traffic.timed
        else [Need(np.zeros(len(mmsis), bool), "The data has no times.")]
    )
    judged = mmsis.filter(np.all([np.ones(len(mmsis), bool), *(need.met for need in needs)], axis=0))
    rows = rule.follow(scene) if rule.follow and len(judged) else pl.DataFrame()
    rows = rows.filter(pl.col("mmsi").is_in(judged.implode())) if len(rows) else rows
    return _with_zones_touched(rows, scene) if rule.is_movement else rows, needs


def _with_zones_touched(movements: pl.DataFrame, scene: Scene) -> pl.DataFrame:
    """With the cables and restricted areas on each ship's way meanwhile. Lanes and ports are on every way.

    Odd tracks have their times as such, and rules in seconds.
    """
    if movements.is_empty() or not scene.waters.zones:
        return movements
    start_s, end_s = (
        (movements[end].dt.epoch("ms") / 1000 if end in movements else movements[f"{end}_s"]).to_numpy()
        for end in ("start", "end")
    )
    stretches = scene.fixes.during(movements["mmsi"], start_s, end_s)
    return movements.with_columns(
        zones=scene.waters.zones_along(scene.fixes, stretches, "cable", "restricted")
    )


def compare_ships(scene: Scene, followed: Mapping[str, pl.DataFrame], new_days: list[date]) -> Tables:
    """Each rule's rows under its kind, and the `clearances` of the new days, if there are any."""
    overlap_s = overlap_hours(scene.waters) * HOUR_S
    first_s, last_s = scene.span_s[0] - overlap_s, scene.span_s[1] + overlap_s

    def compare(kind: str) -> pl.DataFrame:
        rule, rows = RULES[kind], followed[kind]
        rows = rows.filter(pl.col("end_s") >= first_s, pl.col("start_s") <= last_s) if len(rows) else rows
        return (
            rule.compare(scene, rows) if rule.compare and (len(rows) or not rule.follow) else pl.DataFrame()
        )

    with ThreadPoolExecutor(RULES_AT_ONCE) as pool:
        tables = dict(zip(followed, pool.map(compare, followed), strict=True))
    if new_days:
        day = pl.from_epoch(pl.col("time_s").cast(pl.Int64)).dt.date()
        passings = scene.passings.filter(scene.owns(pl.col("time_s")), day.is_in(new_days))
        tables["clearances"] = clearances_of(scene, passings)
    return tables


def overlap_hours(waters: Waters) -> int:
    """The most that a rule compares across: a step that counts as heard, or half an hour of a passing."""
    longest_s = 60 * max(waters.settings.bridge_minutes, waters.settings.gap_minutes, 45)
    return math.ceil((longest_s + 2 * waters.coverage.usual_wait_s + 5 * 60) / HOUR_S)


def model_of(model: Model | Run) -> Model:
    return model.model if isinstance(model, Run) else model
