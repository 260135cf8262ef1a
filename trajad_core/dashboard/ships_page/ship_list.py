"""The ships that match the search or, without one, the watched ships and then those of the open data."""

from typing import Any

import polars as pl

from trajad_core.dashboard import state
from trajad_core.dashboard.paged_table import TableColumn, TableRow, paged_table, ship_link
from trajad_core.dashboard.ships_page.search import names_of
from trajad_core.services.history import search_ships
from trajad_core.services.opened import workspace
from trajad_core.services.watched_ships import sightings

MOST_LISTED = 1000
WATCHED_COLOUR = "#0b6380"
COLUMNS = [
    TableColumn("name", "Ship", "minmax(0, 1fr)"),
    TableColumn("mmsi", "MMSI", "5.6em"),
    TableColumn("last", "Last heard (UTC)", "9em"),
]


def open_ship(mmsi: str | None) -> None:
    state.set_in_url("ship", mmsi)
    state.set_in_url("time", None)  # each ship has a period of its own


def open_only_match(wanted: str) -> None:
    """One match needs no list."""
    found = search_ships(wanted, 2)["mmsi"]
    open_ship(found[0] if wanted and len(found) == 1 else None)


def ship_table(wanted: str) -> None:
    notes = {ship.mmsi: ship.note for ship in workspace().watch_list.all()}
    ships = found = search_ships(wanted, MOST_LISTED)
    if not wanted:
        # Also the watched ships that were heard long ago, or never.
        watched = pl.DataFrame({"mmsi": list(notes)}, {"mmsi": pl.String})
        watched = watched.join(
            sightings().unique("mmsi", keep="first"), "mmsi", "left", maintain_order="left"
        )
        ships = pl.concat([found, watched], how="diagonal_relaxed").unique("mmsi", keep="first")
        data = state.current_data()
        is_open = pl.col("mmsi").is_in(names_of(data)["mmsi"].to_list() if data else [])
        order = (pl.col("mmsi").is_in(list(notes)), is_open, "last", "mmsi")
        ships = ships.sort(order, descending=True, nulls_last=True)

    def describe(ship: dict[str, Any], _: bool) -> TableRow:
        former = f"formerly {', '.join(ship['former_names'])}" if ship["former_names"] else None
        about = [ship["ship_type"], ship["flag"], ship["imo"] and f"IMO {ship['imo']}", former]
        return TableRow(
            [
                ship_link(ship["name"], ship["mmsi"]),
                ship["mmsi"],
                f"{ship['last']:%d %b %Y %H:%M}" if ship["last"] else "Not yet",
            ],
            ", ".join(filter(None, [*about, notes.get(ship["mmsi"])])),
            ["watched"] * (ship["mmsi"] in notes),
            WATCHED_COLOUR * (ship["mmsi"] in notes),
        )

    paged_table(
        "ship_table",
        ships.with_columns(id="mmsi"),
        COLUMNS,
        describe,
        chosen=None,
        on_choice=open_ship,
        listing=wanted,
        caption=f"The first {MOST_LISTED:,}. Search for others."
        if len(found) == MOST_LISTED
        else "In all data sets.",
        empty="No ship has that MMSI, name or IMO number in any data set with times."
        if wanted
        else "No data set with times holds a ship yet. Load one on the Data page.",
    )
