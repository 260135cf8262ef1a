"""The ships that match the search or, without one, the watched ships and then those of the open data."""

from collections.abc import Callable
from typing import Any

import polars as pl
import streamlit as st

from trajad_core.dashboard import actions, state
from trajad_core.dashboard.paged_table import TableColumn, TableRow, paged_table, ship_link
from trajad_core.services import same_ship, watched_ships
from trajad_core.services.history import search_ships, search_text
from trajad_core.services.opened import Data, kept

EXACT, START, PART = range(3)


def search_box(name: str, on_change: Callable[[str], None] = lambda wanted: None) -> str:
    def typed(wanted: str) -> None:
        state.hold(**{name: wanted})
        on_change(wanted.strip())

    return st.text_input(
        "Search",
        wanted := state.held(name),
        placeholder="Search by name, MMSI or IMO",
        icon=":material/search:",
        label_visibility="collapsed",
        width=260,
        **actions.on_edit(name, wanted, typed),
    ).strip()


def match_quality(wanted: str, *columns: str) -> pl.Expr:
    """EXACT, START or PART, for the column that matches best; null if none does."""
    wanted = search_text(wanted).lower()
    text = pl.col(*columns).cast(pl.String).str.to_lowercase().str.replace_all(r"\s+", " ")
    return pl.min_horizontal(
        pl.when(text == wanted)
        .then(EXACT)
        .when(text.str.starts_with(wanted))
        .then(START)
        .when(text.str.contains(wanted, literal=True))
        .then(PART)
        .name.keep()
    )


def matching_ships(data: Data, wanted: str) -> pl.DataFrame:
    """`mmsi, quality` of the ships with this in their MMSI or in any name or IMO number, best first."""
    matches = names_of(data).select("mmsi", quality=match_quality(wanted, "mmsi", "name", "imo")).drop_nulls()
    return matches.group_by("mmsi").agg(pl.min("quality")).sort("quality", "mmsi")


@kept()
def names_of(data: Data) -> pl.DataFrame:
    """`mmsi, name, imo` for every ship, also those never under way, and every name. Its latest comes last."""
    reports = data.traffic.reports
    names = reports.select("mmsi", **{x: x if x in reports.columns else None for x in ("name", "imo")})
    changes = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
    return names.filter(changes).cast(pl.String).unique(keep="last", maintain_order=True)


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
    watched, found = watched_ships.watched(None), search_ships(wanted, MOST_LISTED)
    ships = pl.concat([found, _other_watched(watched, wanted)], how="diagonal_relaxed")
    ships = ships.unique("mmsi", keep="first", maintain_order=True)
    if not wanted:
        data = state.current_data()
        is_open = pl.col("mmsi").is_in(names_of(data)["mmsi"].to_list() if data else [])
        # Of a long list most ships never come, and they would bury those that have.
        typed_in = [ship for ship, its in watched.items() if not all(each.list_name for each in its)]
        is_first = pl.col("mmsi").is_in(list(watched)) & pl.col("last").is_not_null() | pl.col("mmsi").is_in(
            typed_in
        )
        ships = ships.sort(is_first, is_open, "last", descending=True, nulls_last=True, maintain_order=True)

    def describe(ship: dict[str, Any], _: bool) -> TableRow:
        former = [*(ship["former_names"] or ()), *(f"MMSI {mmsi}" for mmsi in ship["former_mmsis"] or ())]
        about = [ship["ship_type"], ship["flag"], ship["imo"] and f"IMO {ship['imo']}"]
        about.append(former and f"formerly {', '.join(former)}")
        entries = watched.get(ship["mmsi"], ())
        about += [f"listed as {each.note}" if each.list_name else each.note for each in entries if each.note]
        return TableRow(
            [
                ship_link(ship["name"], ship["mmsi"]),
                "" if ship["mmsi"].startswith("IMO ") else ship["mmsi"],
                f"{ship['last']:%d %b %Y %H:%M}" if ship["last"] else "Not yet",
            ],
            ", ".join(filter(None, about)),
            watched_ships.badges(entries),
            WATCHED_COLOUR * bool(entries),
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


def _other_watched(watched: watched_ships.Entries, wanted: str) -> pl.DataFrame:
    """`mmsi, name, last` of the watched ships whose entries match, also if they were never heard."""
    heard = watched_ships.sightings().unique("mmsi", keep="first", maintain_order=True).drop("dataset_id")
    its_mmsis = same_ship.mmsis_of_ships(heard["mmsi"].to_list())
    have_come = {entry for mmsi in heard["mmsi"] for entry in watched[mmsi]}
    unheard = dict.fromkeys(each.ids[0] for its in watched.values() for each in its if each not in have_come)
    heard = heard.filter(pl.col("mmsi").is_in([its[-1] for its in its_mmsis.values()]))
    ships = pl.concat([heard, pl.DataFrame({"mmsi": list(unheard)}, {"mmsi": pl.String})], how="diagonal")
    text = search_text(wanted)
    matching = [
        ship
        for ship in ships["mmsi"]
        if any(text in " ".join([*each.ids, each.note, each.list_name]).upper() for each in watched[ship])
    ]
    return ships.filter(pl.col("mmsi").is_in(matching))
