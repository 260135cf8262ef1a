"""What to look at, most important first."""

from collections.abc import Collection, Sequence
from typing import Protocol

import polars as pl

from trajad_core.ais.traffic import Traffic
from trajad_core.cases import signs as sign_tables
from trajad_core.events.finding import EventLog
from trajad_core.events.zones import Zone
from trajad_core.model.model import Run

COLUMNS = (
    *("rank", "case_id", "mmsi", "other_mmsi", "start", "end", "lat", "lon", "kinds", "sentence"),
    *("name", "other_name", "ship_type", "trajectory_id", "event_ids", "zone"),
    *("priority", "count", "watched", "set_aside"),
)


class Normal(Protocol):
    """An analyst's word that this ship, doing this, here, is normal."""

    @property
    def mmsi(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def lat(self) -> float: ...
    @property
    def lon(self) -> float: ...
    @property
    def radius_nm(self) -> float: ...


def find_cases(
    traffic: Traffic,
    run: Run | None,
    events: EventLog,
    *,
    zones: Sequence[Zone] = (),
    detector: str | None = None,
    threshold: float | None = None,
    watched: Collection[str] = (),
    normal_rules: Sequence[Normal] = (),
) -> pl.DataFrame:
    """One row for each case, with `COLUMNS`. Those set aside come last, and have no rank."""
    signs = sign_tables.of_events(events)
    if run is not None:
        signs = pl.concat([signs, sign_tables.of_odd_tracks(run, detector, threshold)])
    ships = traffic.ships()
    for column in ("name", "ship_type"):
        if column not in ships.columns:
            ships = ships.with_columns(pl.lit(None, pl.String).alias(column))
    ships = ships.select("mmsi", "name", "ship_type")
    episode = (pl.col("start") > pl.col("end").cum_max().shift()).fill_null(True).cum_sum().over("mmsi")
    cases = (
        signs.sort("mmsi", "start")
        .with_columns(episode=episode)
        .sort("rarity", descending=True, maintain_order=True)
        .group_by("mmsi", "episode", maintain_order=True)
        .agg(
            pl.exclude("kind", "event_id").first(),
            kinds=pl.col("kind").unique(maintain_order=True),
            event_ids=pl.col("event_id").drop_nulls(),
        )
        .join(ships, "mmsi", "left", maintain_order="left")
        .join(ships.select(other_mmsi="mmsi", other_name="name"), "other_mmsi", "left", maintain_order="left")
        .with_columns(
            case_id=pl.concat_str(
                "mmsi",
                pl.coalesce(pl.col("start").dt.strftime("%Y%m%dT%H%M%S"), "trajectory_id"),
                separator="-",
            ),
            priority="rarity",
            count=pl.lit(1, pl.UInt32),
            watched=pl.col("mmsi").is_in([str(mmsi) for mmsi in watched]),
            set_aside="routine",
        )
        .sort(pl.col("set_aside").is_not_null(), ~pl.col("watched"), maintain_order=True)
    )
    rank = pl.when(pl.col("set_aside").is_null()).then(pl.int_range(1, pl.len() + 1, dtype=pl.UInt32))
    return cases.with_columns(rank=rank).select(COLUMNS)
