"""The one way from traffic to findings, for a file, an archive, a data set and a feed alike."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Protocol

import polars as pl

from trajad_core.ais.traffic import Traffic
from trajad_core.cases.signs import FINDINGS, ODD_TRACK, findings_of
from trajad_core.events.finding import RULES, EventLog, apply, find_events, in_order, record_of
from trajad_core.events.places.stays import OUTLINES
from trajad_core.events.record import TrafficRecord
from trajad_core.events.scene import Scene
from trajad_core.events.settings import EventSettings
from trajad_core.events.zones import Zone
from trajad_core.model.drift import retrain_advice
from trajad_core.model.model import Model
from trajad_core.progress import Progress, part, silent
from trajad_core.store.period import Period
from trajad_core.store.store import Store

URGENT = ("close_encounter", "sudden_stop", "jump", "status")  # these need only the last hour
STILL_SAILING = timedelta(minutes=30)  # a trajectory that ends this near a feed's clock will go on


class Part(Protocol):
    """Some ships, with all their reports of the period that is searched. It may have none."""

    def traffic(self) -> Traffic: ...


@dataclass(frozen=True, eq=False)
class InMemory:
    held: Traffic

    def traffic(self) -> Traffic:
        return self.held


@dataclass(frozen=True, eq=False)
class Waters:
    settings: EventSettings
    zones: Sequence[Zone] = ()
    record: TrafficRecord | None = None  # what other traffic has shown


@dataclass(frozen=True, eq=False)
class Search:
    findings: pl.DataFrame  # FINDINGS
    waters: Waters  # with what was learnt
    off: dict[str, str] = field(default_factory=dict)  # for each rule that could not run, why
    stays: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=OUTLINES))
    is_model_outdated: bool = False  # see `retrain_advice`


def parts_of(traffic: Traffic) -> list[Part]:
    return [InMemory(traffic)]


def parts_in(store: Store, period: Period | None) -> list[Part]:
    return [InMemory(store.open(period))]


def survey(parts: Sequence[Part], settings: EventSettings) -> TrafficRecord | None:
    """What this traffic shows about places. None if there is no traffic."""
    traffics = (each.traffic() for each in parts)
    return TrafficRecord.merged(record_of(each, settings) for each in traffics if each.reports.height)


def search(
    parts: Sequence[Part],
    waters: Waters,
    model: Model | None,
    *,
    kinds: Collection[str] | None = None,
    learn: bool = True,
    clock: datetime | None = None,
    progress: Progress = silent,
) -> Search:
    """Every finding of these `kinds`, by default all. The model's chosen detector gives ODD_TRACK.

    With `learn`, places are learnt from this traffic too; without, the waters are taken as they are.
    A feed gives its `clock`, so that voyages which are still under way are not taken to have ended.
    """
    traffics = [traffic for each in parts if (traffic := each.traffic()).reports.height]
    if not traffics:
        return Search(FINDINGS.to_frame(), waters)
    traffic = traffics[0]
    if len(traffics) > 1:
        reports = pl.concat((each.reports for each in traffics), how="diagonal_relaxed", rechunk=True)
        traffic = Traffic(reports, traffic.summary, pl.concat(each.wild_fixes for each in traffics))
    if traffic.timed:
        scene = Scene(traffic, waters.settings, waters.zones, waters.record)
        rules = {kind: rule for kind, rule in RULES.items() if kinds is None or kind in kinds}
        table, off = apply(rules, scene, part(progress, 0, 0.6))
        events = EventLog(in_order(table), scene.stays.outlines(), off)
        waters = replace(waters, record=scene.recorded()) if learn else waters
    else:
        events = find_events(traffic)
    run = None
    if model and (kinds is None or ODD_TRACK in kinds) and len(trajectories := traffic.trajectories):
        unfinished = (trajectories.table["end"] > clock - STILL_SAILING).to_numpy() if clock else None
        run = model.assess(trajectories, part(progress, 0.6, 1), unfinished)
    is_outdated = bool(run and retrain_advice(run.scores[run.model.chosen]))
    return Search(
        findings_of(traffic, run, events, waters.zones), waters, events.off, events.stays, is_outdated
    )
