"""Which MMSIs in the workspace's data sets are one ship."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import polars as pl

from trajad_core.ais.senders import LEAST_HEARD_S, OWN_MMSI, handovers, is_imo
from trajad_core.errors import TrajadError
from trajad_core.services.opened import kept, workspace
from trajad_core.store.ships import REGISTER
from trajad_core.store.store import hours_of_ships

FIELDS = ("mmsi", "name", "imo", "length")
NOBODY = REGISTER.to_frame().with_columns(dataset_id=pl.lit(""))  # as `identities` gives them
Revisions = tuple[Path, tuple[tuple[str, int], ...]]


def revisions() -> Revisions:
    """Differs whenever a data set with times has changed."""
    return workspace().folder, tuple((each.id, each.revision) for each in workspace().datasets() if each.last)


@kept()
def identities(now: Revisions) -> pl.DataFrame:
    """The rows of every data set's register that say who a ship is, with `dataset_id`, oldest first."""
    registers = [NOBODY]
    for dataset_id, revision in now[1]:
        # A damaged data set says so when it is opened, and must not stop every page.
        with suppress(TrajadError):
            registers.append(_identities_in(now[0], dataset_id, revision))
    return pl.concat(registers).sort("last", maintain_order=True)


@kept(32)
def _identities_in(_: Path, dataset_id: str, revision: int) -> pl.DataFrame:
    with workspace().using(dataset_id) as store:
        return (
            store.register().filter(pl.col("field").is_in(FIELDS)).with_columns(dataset_id=pl.lit(dataset_id))
        )


def imo_numbers(mmsis: Collection[str]) -> dict[str, str]:
    """The IMO number of each of these that has one of its own: not one that a stranger gives too."""
    ships = _ships(frozenset(mmsis), revisions())
    return dict(ships.filter(~pl.col("is_shared")).select("mmsi", "imo").rows())


def mmsis_of_ships(mmsis: Collection[str]) -> dict[str, list[str]]:
    """For each of these MMSIs, all that its ship has used. The one heard last comes last."""
    ships = _ships(frozenset(mmsis), revisions()).filter(~pl.col("is_shared"))
    together = {mmsi: its for its in ships.group_by("imo").agg("mmsi")["mmsi"].to_list() for mmsi in its}
    return {mmsi: together.get(mmsi, [mmsi]) for mmsi in mmsis}


def strangers_to(mmsi: str) -> list[str]:
    """The MMSIs that give this ship's IMO number, and cannot be the same ship."""
    return [
        other for other in _ships(frozenset([mmsi]), revisions()).filter("is_shared")["mmsi"] if other != mmsi
    ]


@kept(16)
def _ships(mmsis: frozenset[str], now: Revisions) -> pl.DataFrame:
    """`mmsi, imo, is_shared` of these and of all that last gave the same numbers, in order of last report."""
    known = identities(now).filter(pl.col("mmsi").str.contains(OWN_MMSI))
    field, value = pl.col("field"), pl.col("value")
    numbers = known.filter(field == "imo", is_imo(value)).unique("mmsi", keep="last", maintain_order=True)
    wanted = numbers.filter(pl.col("mmsi").is_in(list(mmsis)))["value"].implode()
    its = numbers.filter(value.is_in(wanted)).select("mmsi", imo="value")
    ships = (
        known.join(its, "mmsi", maintain_order="left")
        .group_by("mmsi", "imo")
        .agg(
            length=value.filter(field == "length").last().cast(pl.Float32),
            first=pl.col("first").filter(field == "mmsi").min(),
            last=pl.col("last").filter(field == "mmsi").max(),
        )
        .filter((pl.col("last") - pl.col("first")).dt.total_seconds() >= LEAST_HEARD_S)
        .sort("last", "mmsi")
    )
    several = ships.filter(pl.col("imo").is_duplicated())
    one_ship = handovers(_spells(several, now))["imo"].to_list() if len(several) else []
    return ships.select(
        "mmsi", "imo", is_shared=pl.col("imo").is_duplicated() & ~pl.col("imo").is_in(one_ship)
    )


def _spells(ships: pl.DataFrame, now: Revisions) -> pl.DataFrame:
    """Each hour in which these ships were heard, as `handovers` takes it."""
    ends = {"lat": "start_lat", "lon": "start_lon", "to_lat": "end_lat", "to_lon": "end_lon"}
    times = {f"{end}_s": pl.col(end).dt.epoch("s") for end in ("start", "end")}
    spells = [pl.DataFrame(schema={"mmsi": pl.String} | dict.fromkeys([*ends, *times], pl.Float64))]
    for dataset_id in identities(now).join(ships, "mmsi", "semi")["dataset_id"].unique():
        with suppress(TrajadError), workspace().using(dataset_id) as store:
            if (hours := hours_of_ships(store, ships["mmsi"].to_list())).height:
                spells.append(hours.select(pl.col("mmsi").cast(pl.String), **ends, **times))
    return pl.concat(spells, how="vertical_relaxed").join(ships["mmsi", "imo", "length"], "mmsi")
