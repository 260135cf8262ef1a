"""From traffic to its ranked cases, in one call."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from trajad_core.ais.traffic import Traffic
from trajad_core.cases.finding import find_cases
from trajad_core.cases.listing import EXPORTED
from trajad_core.events.finding import EventLog, find_events
from trajad_core.events.settings import EventSettings
from trajad_core.events.zones import Zone
from trajad_core.model.model import Model, Run
from trajad_core.model.training import FEWEST_TRAJECTORIES, train
from trajad_core.progress import Progress, part, silent


@dataclass(frozen=True, eq=False)
class Briefing:
    cases: pl.DataFrame  # as from `find_cases`, with those that were set aside
    events: EventLog
    run: Run | None  # None where there was too little traffic for a model

    def table(self, set_aside: bool = False) -> pl.DataFrame:
        cases = self.cases.with_columns(pl.col("lat", "lon").round(6))  # as fine as AIS gives them
        if set_aside:
            return cases.select(*EXPORTED, "set_aside")
        return cases.filter(pl.col("set_aside").is_null()).select(EXPORTED)

    def set_aside_counts(self) -> dict[str, int]:
        return dict(self.cases["set_aside"].drop_nulls().value_counts(sort=True).rows())


def brief(
    traffic: Traffic,
    model: Model | None = None,
    settings: EventSettings | None = None,
    zones: Sequence[Zone] = (),
    progress: Progress = silent,
) -> Briefing:
    """Without a model it trains the default one, if the traffic has enough trajectories."""
    # Events first: they take the most memory, and the trajectories are not in it yet.
    events = find_events(traffic, settings, zones, part(progress, 0, 0.6))
    trajectories, run = traffic.trajectories, None
    if model and len(trajectories):
        run = model.assess(trajectories, part(progress, 0.6, 0.95))
    elif len(trajectories) >= FEWEST_TRAJECTORIES:
        run = train(trajectories, progress=part(progress, 0.6, 0.95), scores_only=True)
    progress(0.95, "Ranking the cases")
    return Briefing(find_cases(traffic, run, events, zones=zones), events, run)
