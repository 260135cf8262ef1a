"""The watch list, checked against every data set. A watched ship is watched under any MMSI."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import lru_cache

import polars as pl

from trajad_core.services import same_ship
from trajad_core.services.opened import workspace
from trajad_core.services.ship_lists import ListRead as ListRead
from trajad_core.services.ship_lists import read_list as read_list
from trajad_core.store.ships import REGISTER
from trajad_core.workspace.database import now
from trajad_core.workspace.verdicts import scope_of
from trajad_core.workspace.watch_list import WatchedShip

LONGEST_LIST_NAME = 40
NEWS_AFTER = timedelta(hours=12)  # a ship that the analyst has been told of is news again this much later
TOLD = "watched_ships_told"
Entries = Mapping[str, Sequence[WatchedShip]]


def watch(listed: str | bytes, dataset_id: str = "", list_name: str = "") -> ListRead:
    """Add the ships of a text, or of a text or xlsx file. See `read_list`."""
    read, added, ships = read_list(listed), now(), []
    for ship, note in read.notes.items():
        mmsi, imo = (read.mmsis.get(ship, ""), ship[4:]) if ship.startswith("IMO ") else (ship, "")
        ships.append(WatchedShip(mmsi, note, added, dataset_id, imo, list_name[:LONGEST_LIST_NAME]))
    workspace().watch_list.add_all(ships)
    return read


def no_longer_on(list_name: str, read: ListRead) -> list[WatchedShip]:
    """The entries that an earlier edition of a list gave, and that this one lacks."""
    its = (ship for ship in workspace().watch_list.all() if ship.list_name == list_name[:LONGEST_LIST_NAME])
    return [ship for ship in its if ship.ids[0] not in read.notes] if list_name and read.notes else []


def watched(dataset_id: str | None) -> Entries:
    """The entries that hold in this data set, or in any, by each MMSI and "IMO 9074729" that they mean."""
    entries = tuple(workspace().watch_list.all(dataset_id))
    return _watched(entries, dataset_id, same_ship.revisions()) if entries else {}


@lru_cache(maxsize=4)
def _watched(entries: tuple[WatchedShip, ...], dataset_id: str | None, now: same_ship.Revisions) -> Entries:
    imos = same_ship.imo_numbers([ship.mmsi for ship in entries if not ship.imo])
    by_id: dict[str, list[WatchedShip]] = defaultdict(list)
    for ship in entries:
        for id_ in ship.ids + ([f"IMO {imos[ship.mmsi]}"] if not ship.imo and ship.mmsi in imos else []):
            by_id[id_].append(ship)
    given = same_ship.identities(now).filter(("IMO " + pl.col("value")).is_in(list(by_id)), field="imo")
    for mmsi, imo, heard_in in given["mmsi", "value", "dataset_id"].rows():
        if dataset_id is None or scope_of(mmsi, heard_in) in ("", dataset_id):
            by_id[mmsi] += [ship for ship in by_id[f"IMO {imo}"] if ship not in by_id[mmsi]]
    return dict(by_id)


def list_names(entries: Sequence[WatchedShip]) -> list[str]:
    return list(dict.fromkeys(ship.list_name for ship in entries if ship.list_name))


def badges(entries: Sequence[WatchedShip] | None) -> list[str]:
    """To stand beside a ship's name in a table."""
    return [f"★ {name}" for name in list_names(entries) or ["watched"]] if entries else []


def why_watched(entries: Sequence[WatchedShip]) -> str:
    def sentence(ship: WatchedShip) -> str:
        where = f"the list {ship.list_name}" if ship.list_name else "the watch list"
        return f"On {where} as {', '.join(filter(None, [ship.ids[0], ship.note.rstrip('.')]))}."

    return " ".join(dict.fromkeys(map(sentence, entries)))


def sightings() -> pl.DataFrame:
    """`mmsi, name, dataset_id, last`: when each data set last heard each watched MMSI, latest first."""
    ships = watched(None)
    known = (
        same_ship.identities(same_ship.revisions())
        if ships
        else REGISTER.to_frame().with_columns(dataset_id=pl.lit(""))
    )
    known = known.filter(pl.col("mmsi").is_in(list(ships))).reverse()
    names = known.filter(field="name").group_by("mmsi").agg(name=pl.first("value"))
    heard = known.filter(field="mmsi").join(names, "mmsi", "left", maintain_order="left")
    holds = [
        any(ship.dataset_id in ("", heard_in) for ship in ships[mmsi])
        for mmsi, heard_in in heard["mmsi", "dataset_id"].rows()
    ]
    return heard.filter(pl.Series(holds, dtype=pl.Boolean)).select("mmsi", "name", "dataset_id", "last")


def appearances() -> pl.DataFrame:
    """The sightings that the analyst has not been told of."""
    if (heard := sightings()).is_empty():
        return heard
    told_s = _sighting_key().replace_strict(workspace().recall(TOLD, {}), default=None, return_dtype=pl.Int64)
    return heard.filter((pl.col("last").dt.epoch("s") - told_s >= NEWS_AFTER.total_seconds()).fill_null(True))


def mark_as_told(told: pl.DataFrame) -> None:
    """`told` has rows of `sightings`."""
    times_s = dict(told.select(_sighting_key(), pl.col("last").dt.epoch("s")).iter_rows())
    workspace().remember(TOLD, workspace().recall(TOLD, {}) | times_s)


def _sighting_key() -> pl.Expr:
    return pl.format("{}/{}", "dataset_id", "mmsi")
