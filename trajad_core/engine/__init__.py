"""The one way from traffic to findings, for a file, an archive, a data set and a feed alike.

Traffic of any size goes through the same four stages, so the result does not depend on how it is split.

1. Survey each part. Merged, their records show berths, anchorages, fairways and coverage.
2. Follow each ship of each part, by the rules and by the model.
3. Compare all ships in windows of time. These overlap, and each keeps what happened in its own hours.
4. Conclude from the small tables that those stages leave, over the whole time, and count each event's rarity.

One part is its own window. Several hand their tables on through a `Work` folder, unless all are in memory.

Wherever a search's `off` is shown, show its `limited` too: the rules that left out some ships.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import polars as pl

from trajad_core.ais.traffic import Traffic
from trajad_core.cases.areas import INTERFERENCE, with_crowds
from trajad_core.cases.routine import ODD_TRACK
from trajad_core.cases.signs import FINDINGS, as_findings, with_rarity
from trajad_core.engine.running import stages_for
from trajad_core.engine.stages import Asked
from trajad_core.errors import TrajadError
from trajad_core.events.log import NEEDS, EventLog, conformed, events_of, in_order, off_and_limited
from trajad_core.events.receivers import outage_notes, outages_in, with_outages, with_wrong_times
from trajad_core.events.rule import Rule
from trajad_core.events.rules import RULES
from trajad_core.events.settings import EventSettings, default_settings
from trajad_core.model.model import Model, Run, retrain_advice
from trajad_core.progress import Progress, part, silent
from trajad_core.store.parts import InMemory as InMemory
from trajad_core.store.parts import Part as Part
from trajad_core.store.parts import parts_in as parts_in
from trajad_core.store.parts import parts_of as parts_of
from trajad_core.store.parts import without_copies
from trajad_core.store.pieces import joined
from trajad_core.store.work import (
    Tables,
    Work,
)
from trajad_core.units import HOUR_S
from trajad_core.waters import Waters as Waters
from trajad_core.waters.record import TrafficRecord
from trajad_core.waters.zones import Zone

URGENT = tuple(kind for kind, rule in RULES.items() if rule.look_back_s <= HOUR_S)
MOVEMENT_RULES = tuple(kind for kind, rule in RULES.items() if rule.is_movement and not rule.compare)


@dataclass(frozen=True, eq=False)
class Search:
    findings: pl.DataFrame  # FINDINGS: every event and every odd track
    waters: Waters  # with what was learnt
    events: EventLog
    is_model_outdated: bool = False  # see `retrain_advice`

    @property
    def off(self) -> dict[str, str]:
        return self.events.off

    @property
    def limited(self) -> dict[str, str]:
        return self.events.limited

    @property
    def stays(self) -> pl.DataFrame:
        return self.events.stays


def search(
    parts: Sequence[Part],
    waters: Waters,
    model: Model | Run | None,
    *,
    kinds: Collection[str] | None = None,
    learn: bool = True,
    clock: datetime | None = None,
    progress: Progress = silent,
    work: Work | None = None,
) -> Search:
    """Every finding of these `kinds`, by default all. The model's chosen detector gives ODD_TRACK.

    With `learn`, places are learnt from this traffic too; without, the waters are taken as they are.
    A feed gives its `clock`, so that voyages which are still under way are not taken to have ended.
    `work` makes a search of several parts resumable, or runs it on a cluster.
    """
    wanted = [kind for kind in RULES if kinds is None or kind in kinds]
    model = model if kinds is None or ODD_TRACK in kinds else None
    parts, notes = without_copies(parts)
    with stages_for(parts, work) as stages:
        new_days = []
        if learn and (learnt := TrafficRecord.merged(stages.survey(waters, part(progress, 0, 0.25)))):
            waters = replace(waters, record=TrafficRecord.merged([waters.record, learnt.completed()]))
            new_days = sorted(learnt.days)

        asked = Asked(wanted, clock, new_days)
        followed = stages.follow(waters, asked, model, part(progress, 0.25, 0.75))
        off, limited = off_and_limited(conformed([_all(followed, "needs")], NEEDS))
        rows = {kind: _all(followed, kind) for kind in wanted if kind not in off}
        outages = outages_in(_all(followed, "gap"))

        to_compare = {kind: its for kind, its in rows.items() if RULES[kind].compare}
        if to_compare or new_days:
            compared = stages.compare(waters, to_compare, new_days, part(progress, 0.75, 0.95))
            rows |= {kind: _all(compared, kind) for kind in to_compare}
            waters = waters.with_rows("clearances", (each["clearances"] for each in compared if new_days))

        progress(0.95, "Describing the findings")
        events = in_order(
            [found for kind in rows if len(found := _conclude(RULES[kind], rows[kind], waters))]
        )
        events, on_clocks = with_wrong_times(with_outages(events, outages), _all(followed, INTERFERENCE))
        odd, scores = _all(followed, ODD_TRACK), _all(followed, "scores")
        ships = stages.ships(waters, followed) if len(events) or len(odd) else None
    findings = FINDINGS.to_frame()
    if ships:
        events, waters = with_rarity(events, ships, waters, new_days)
        findings = as_findings(events, odd, ships, waters)
        if INTERFERENCE in wanted:  # or else its artefacts would pass for a crowd
            findings = with_crowds(findings, ships, waters, outages)
    log = EventLog(
        events,
        waters.stays.outlines,
        off,
        limited,
        notes + on_clocks + outage_notes(outages) + waters.far_zones(),
    )
    return Search(findings, waters, log, bool(len(scores) and retrain_advice(scores)))


def survey(parts: Sequence[Part], settings: EventSettings) -> TrafficRecord | None:
    """What this traffic shows about places, and what ships do there. None without traffic or times."""
    return search(parts, Waters(settings), None).waters.record


def find_events(
    traffic: Traffic,
    settings: EventSettings | None = None,
    zones: Sequence[Zone] = (),
    progress: Progress = silent,
    *,
    record: TrafficRecord | None = None,
) -> EventLog:
    """`record` is what other traffic has shown about these waters. It may hold days of this traffic too."""
    waters = Waters(settings or default_settings(traffic.summary.sparse), zones, record)
    return search(parts_of(traffic), waters, None, progress=progress).events


def record_of(traffic: Traffic, settings: EventSettings | None = None) -> TrafficRecord:
    """As `survey`, for traffic that is in memory."""
    if record := survey(parts_of(traffic), settings or default_settings(traffic.summary.sparse)):
        return record
    raise TrajadError("A record needs reports with times, and this traffic has none.")


def _conclude(rule: Rule, rows: pl.DataFrame, waters: Waters) -> pl.DataFrame:
    rows = rule.conclude(rows, waters) if rule.conclude and len(rows) else rows
    return events_of(rule, rows) if len(rows) else rows


def _all(steps: Iterable[Tables], name: str) -> pl.DataFrame:
    return joined(rows for tables in steps if name in tables and len(rows := tables[name]))
