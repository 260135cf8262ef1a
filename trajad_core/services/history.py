"""Ships across all the workspace's data sets: finding one, and what it has done."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl
import shapely

from trajad_core.ais.senders import flag_state, is_mmsi
from trajad_core.ais.traffic import Traffic
from trajad_core.ais.trajectories import SHIP_COLUMNS
from trajad_core.errors import TrajadError
from trajad_core.services.findings import event_log, event_settings
from trajad_core.services.opened import workspace
from trajad_core.services.same_ship import identities, mmsis_of_ships, revisions, strangers_to
from trajad_core.services.zones import zones_of
from trajad_core.store import ships
from trajad_core.store.hours import stays_in, voyages_in
from trajad_core.store.period import ALL_TIME, Period
from trajad_core.store.store import hours_of_ships
from trajad_core.towns import port_name
from trajad_core.waters import Waters
from trajad_core.waters.shore import near_shore

MOST_FOUND = 50
MOST_TRACK_REPORTS = 200_000


@dataclass(frozen=True)
class ShipHistory:
    """All tables are oldest first. Data sets that overlap each give their own rows."""

    mmsi: str  # the one that it was last heard under
    particulars: dict[str, Any]  # `flag` and the latest of SHIP_COLUMNS, None where never given
    values: pl.DataFrame  # field, value, first, last: each name, IMO number and so on that it has given
    identities: pl.DataFrame  # mmsi, name, first, last: each MMSI that it has used, with its last name there
    strangers: list[str]  # other ships that give its IMO number
    # These four also have `dataset_id` and `mmsi`.
    heard: pl.DataFrame  # first, last, reports
    voyages: pl.DataFrame  # see `voyages_in`
    stays: pl.DataFrame  # start, end, lat, lon
    outline: pl.DataFrame  # trajectory_id, time, lat, lon: its whole track, two points an hour
    unreadable: list[str]  # why a data set is left out

    @property
    def mmsis(self) -> list[str]:
        return self.identities["mmsi"].to_list()

    @property
    def names(self) -> pl.DataFrame:
        return self.values.filter(field="name").select(pl.col("value").alias("name"), "first", "last")


def search_text(typed: str) -> str:
    """In capitals, and a number without the "IMO" or "MMSI" that pages print before it."""
    return re.sub(
        r"^(IMO|MMSI)(\W*(NO|NR|NUMBER))?\W*(?=\d+\W*$)|(?<=\d),$", "", " ".join(typed.upper().split())
    )


def mmsis_numbered(typed: str) -> tuple[str, ...]:
    """Of the ships that have given this whole IMO number or MMSI, all MMSIs."""
    if not re.fullmatch(r"\d{7}|\d{9}", number := search_text(typed)):
        return ()
    given = identities(revisions()).filter(pl.col("field").is_in(["mmsi", "imo"]), value=number)["mmsi"]
    return tuple(sorted({mmsi for its in mmsis_of_ships(set(given)).values() for mmsi in its}))


def search_ships(text: str, most: int = MOST_FOUND) -> pl.DataFrame:
    """Ships with this text in any MMSI, IMO number or name that they have had, best match first.

    Columns: `mmsi, name, ship_type, imo, flag, former_names, former_mmsis, first, last`. No text gives the
    last heard.
    """
    registers = [register for _, register in _registers([])]
    value, wanted = pl.col("value").str.to_uppercase(), search_text(text)
    searched = pl.col("field").is_in(["mmsi", "name", "imo"]) & value.str.contains(wanted, literal=True)
    is_heard = pl.col("mmsi").is_in(pl.col("mmsi").filter(pl.col("field") == "mmsi").implode())
    matches = (
        pl.concat(
            [ships.REGISTER.to_frame(), *(register.filter(searched & is_heard) for register in registers)]
        )
        .group_by("mmsi")
        .agg(exact=(value == wanted).any(), begins=value.str.starts_with(wanted).any(), last=pl.max("last"))
        .sort("exact", "begins", "last", "mmsi", descending=[True, True, True, False])
        .head(most)
    )
    its_mmsis = mmsis_of_ships(matches["mmsi"].to_list())
    latest = {mmsi: its[-1] for its in its_mmsis.values() for mmsi in its}
    matches = matches.select(pl.col("mmsi").replace(latest)).unique(maintain_order=True)
    own = pl.col("mmsi").is_in(list(latest))
    register = ships.merged(
        *(each.filter(own).with_columns(pl.col("mmsi").replace(latest)) for each in registers)
    )
    heard = (
        register.filter(field="mmsi")
        .group_by("mmsi")
        .agg(pl.min("first"), pl.max("last"), former_mmsis="value")
    )
    names = register.filter(field="name").group_by("mmsi").agg(former_names="value")
    found = (
        matches.select("mmsi")
        .join(_latest(register), on="mmsi", how="left", maintain_order="left")
        .join(names, on="mmsi", how="left", maintain_order="left")
        .join(heard, on="mmsi", how="left", maintain_order="left")
    )
    return found.select(
        *("mmsi", "name", "ship_type", "imo"),
        pl.Series("flag", [flag_state(mmsi) for mmsi in found["mmsi"]], pl.String),
        pl.col("former_names").fill_null([]).list.set_difference(pl.concat_list("name")),
        pl.col("former_mmsis").list.set_difference(pl.concat_list("mmsi")),
        *("first", "last"),
    )


def ship_history(mmsi: str, open_dataset_id: str | None = None) -> ShipHistory | None:
    """Under all the MMSIs that the ship has used. None if no data set with times has heard of it.

    An id that is no MMSI means the ship of one data set: the open one, or else the newest that has the id.
    """
    registers, unreadable, mmsis = list[pl.DataFrame](), list[str](), mmsis_of_ships([mmsi])[mmsi]
    tables: dict[str, list[pl.DataFrame]] = {"heard": [], "voyages": [], "stays": [], "outline": []}
    for dataset_id, register in sorted(_registers(unreadable), key=lambda each: each[0] != open_dataset_id):
        if (own := register.filter(pl.col("mmsi").is_in(mmsis))).is_empty() or (
            registers and not is_mmsi(mmsi)
        ):
            continue
        try:
            with workspace().using(dataset_id) as store:
                all_hours = hours_of_ships(store, mmsis)
        except TrajadError as error:
            unreadable.append(str(error))
            continue
        for hours in all_hours.partition_by("mmsi") if all_hours.height else ():
            registers.append(own)
            whose = {"dataset_id": pl.lit(dataset_id), "mmsi": pl.lit(hours["mmsi"][0])}
            heard = hours.select(first=pl.min("start"), last=pl.max("end"), reports=pl.sum("reports"))
            for name, table in zip(
                tables, (heard, voyages_in(hours), stays_in(hours), _outline(hours)), strict=True
            ):
                tables[name].append(table.with_columns(**whose))
    if not registers:
        if unreadable:
            raise TrajadError(unreadable[0])
        return None
    register = ships.merged(*registers)
    heard, voyages, stays, outline = map(pl.concat, tables.values())
    used = heard.group_by("mmsi").agg(pl.min("first"), pl.max("last")).join(_latest(register), "mmsi")
    used = used.select("mmsi", "name", "first", "last").sort("last", "mmsi")
    register = ships.merged(register.with_columns(mmsi=pl.lit(latest := used["mmsi"][-1])))
    values = register.filter(pl.col("field") != "mmsi").drop("mmsi")
    # What a list of ships gave has no time of its own.
    values = values.with_columns(pl.col("first", "last").clip(heard.select(pl.min("first")).item()))
    return ShipHistory(
        latest,
        _latest(register).drop("mmsi").row(0, named=True) | {"flag": flag_state(latest)},
        values.sort("first", "field"),
        used,
        strangers_to(latest),
        heard.sort("first"),
        voyages.sort("start"),
        stays.sort("start"),
        outline.sort("time", maintain_order=True),
        unreadable,
    )


def ship_track(dataset_id: str, mmsi: str, period: Period | None = None) -> Traffic:
    """The ship's own reports, thinned if there are very many."""
    with workspace().using(dataset_id) as store:
        return store.open(period, [mmsi], MOST_TRACK_REPORTS)


def _registers(unreadable: list[str]) -> Iterator[tuple[str, pl.DataFrame]]:
    for entry in workspace().datasets():
        try:
            with workspace().using(entry.id) as store:
                register = store.register() if store.manifest.summary.timed else ships.REGISTER.to_frame()
        except TrajadError as error:
            unreadable.append(str(error))
        else:
            yield entry.id, register


def _latest(register: pl.DataFrame) -> pl.DataFrame:
    """A row for every ship, with all of SHIP_COLUMNS."""
    known = (
        register.select("mmsi")
        .unique()
        .join(ships.particulars_at(register, ALL_TIME.end), "mmsi", how="left")
    )
    return known.with_columns(
        pl.lit(None, kind).alias(name) for name, kind in SHIP_COLUMNS.items() if name not in known
    )


def _outline(hours: pl.DataFrame) -> pl.DataFrame:
    voyage = pl.col("trajectory_id").cast(pl.String)
    ends = (hours.select(voyage, time=end, lat=f"{end}_lat", lon=f"{end}_lon") for end in ("start", "end"))
    return pl.concat(ends).unique(maintain_order=True)


# Where a ship last called, from its voyages and stays in every data set and under any MMSI.

HARBOUR_KN = 7.0  # a ship that is first or last heard by the shore at more than this was passing
JUST_BEFORE = timedelta(minutes=10)  # a voyage that ends on a beach has not called there
MOST_ENDS_READ = 4


@dataclass(frozen=True)
class PortCall:
    port: str
    time: datetime
    has_left: bool  # at that time; or else it arrived then

    def __str__(self) -> str:
        return f"{self.port}, {'left' if self.has_left else 'arrived'} {self.time:%d %b %H:%M}"


def last_port_call(history: ShipHistory, dataset_id: str, before: datetime) -> PortCall | None:
    """A stay, or an end of a voyage: many recordings leave out ships at their berths."""

    def moments(table: pl.DataFrame, time: str, prefix: str, what: str) -> pl.DataFrame:
        return table.select(
            "dataset_id", "mmsi", time=time, lat=f"{prefix}lat", lon=f"{prefix}lon", what=pl.lit(what)
        )

    ends = [moments(history.voyages, end, f"{end}_", end) for end in ("start", "end")]
    places = pl.concat([moments(history.stays, "start", "", "stay"), *ends])
    places = places.filter(pl.col("time") < before - JUST_BEFORE).sort("time", descending=True)
    lat, lon, settings = places["lat"].to_numpy(), places["lon"].to_numpy(), event_settings(dataset_id)
    waters, learnt = Waters(settings, zones_of(dataset_id)), event_log(dataset_id).stays

    def in_learnt(kind: str) -> np.ndarray:
        outlines = [shapely.Polygon(each) for each in learnt.filter(kind=kind)["outline"].to_list()]
        return np.isin(
            np.arange(len(lat)), shapely.STRtree(outlines).query(shapely.points(lon, lat), "within")[0]
        )

    at_anchor = in_learnt("anchorage") | waters.zones_at(lat, lon, "anchorage").is_not_null().to_numpy()
    ashore = in_learnt("berth") | near_shore(lat, lon, settings.shore_m, still=True) & ~at_anchor
    places = places.with_columns(port=waters.zones_at(lat, lon, "port"))
    for place in (
        places.filter(pl.col("port").is_not_null() | pl.Series(ashore)).head(MOST_ENDS_READ).to_dicts()
    ):
        if place["port"] or place["what"] == "stay" or _was_slow(place):
            port = place["port"] or port_name(place["lat"], place["lon"])
            return PortCall(port, place["time"], has_left=place["what"] == "start")
    return None


def _was_slow(end: dict) -> bool:
    then = Period(end["time"] - JUST_BEFORE, end["time"] + JUST_BEFORE)
    return bool((ship_track(end["dataset_id"], end["mmsi"], then).reports["sog"] < HARBOUR_KN).any())
