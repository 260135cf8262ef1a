"""A long table beside a map, a page at a time. Its chosen row opens into a card, so none covers the map.

Streamlit's own table sorts only the rows that it was sent, cuts long sentences, and cannot scroll to a row.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
import streamlit as st

from trajad_core.dashboard import state
from trajad_core.dashboard.hosting import component, mount
from trajad_core.towns import place_texts
from trajad_core.words import position_text

PAGE_ROWS = 50


@dataclass(frozen=True)
class TableColumn:
    name: str  # the column that it sorts by
    label: str
    width: str  # of a CSS grid track


@dataclass(frozen=True)
class PageLink:
    label: str
    page: str
    query: dict[str, str]


@dataclass(frozen=True)
class TableRow:
    cells: Sequence[str | PageLink]
    detail: str = ""  # a sentence under the cells, never cut
    badges: Sequence[str] = ()
    colour: str = ""  # CSS
    facts: Sequence[str] = ()  # these and the links show once the row is chosen
    links: Sequence[PageLink] = ()


@dataclass
class _Position:
    """Where a tab stands in a table."""

    page: int = 0
    sort: dict[str, Any] | None = None  # name, descending
    shown: tuple = (None, None, None)  # the listing, the sort and the chosen id of the last run


def ship_link(name: str | None, mmsi: str) -> PageLink:
    return PageLink(name or mmsi, "ships", {"ship": mmsi})


def where_text(lat: float, lon: float) -> str:
    return f"{position_text(lat, lon)}, {place_texts(lat, lon)[0]}"


def row_of(rows: pl.DataFrame, id_: str | None) -> dict[str, Any] | None:
    place = rows["id"].index_of(id_) if id_ else None
    return None if place is None else rows.row(place, named=True)


def paged_table(
    key: str,
    rows: pl.DataFrame,
    columns: Sequence[TableColumn],
    describe: Callable[[dict[str, Any], bool], TableRow],
    *,
    chosen: str | None,
    on_choice: Callable[[str | None], None],
    listing: Hashable = None,
    caption: str = "",
    empty: str = "",
) -> None:
    """It fills the rest of a `side_panel`. `rows` has an `id`; `describe` gets one, and whether it is chosen.

    The table turns to a newly `chosen` row, and starts again from the top when `listing` changes.
    """
    position: _Position = st.session_state.setdefault(f"{key}_position", _Position())
    if position.sort and position.sort["name"] in rows.columns:
        by = pl.col(position.sort["name"])
        by = by.str.to_lowercase() if rows.schema[position.sort["name"]] == pl.String else by
        how = {"descending": position.sort["descending"], "nulls_last": True, "maintain_order": True}
        order = rows.select(pl.arg_sort_by(by, **how)).to_series()
    else:
        order = pl.int_range(len(rows), eager=True)

    now = (listing, position.sort, chosen)
    if now[:2] != position.shown[:2]:
        position.page = 0
    is_sorted_anew = position.sort != position.shown[1]
    if chosen and now != position.shown and not is_sorted_anew:
        position.page = (rows["id"].gather(order).index_of(chosen) or 0) // PAGE_ROWS
    pages = -(-len(rows) // PAGE_ROWS)
    position.page, position.shown = max(min(position.page, pages - 1), 0), now

    first = position.page * PAGE_ROWS
    page = rows[order[first : first + PAGE_ROWS]].to_dicts()
    shown = {
        "columns": columns,
        "rows": [vars(describe(row, row["id"] == chosen)) | {"id": row["id"]} for row in page],
        "chosen": chosen,
        "sort": position.sort,
        "page": position.page,
        "pages": pages,
        "range": f"{first + 1:,} to {first + len(page):,} of {len(rows):,}" if page else "",
        "caption": caption,
        "empty": empty,
    }
    _mount(key, shown, position, on_choice)


def _mount(
    key: str, shown: dict[str, Any], position: _Position, on_choice: Callable[[str | None], None]
) -> None:
    def sort(sent: dict[str, Any]) -> None:
        """Rising, falling, and then as it was at first."""
        rising, falling = ({"name": sent["name"], "descending": way} for way in (False, True))
        position.sort = falling if position.sort == rising else None if position.sort == falling else rising

    def turn(sent: dict[str, Any]) -> None:
        position.page = sent["page"]

    acts = {"sort": sort, "turn": turn, "choose": lambda sent: on_choice(sent["id"]), "follow": None}
    if link := mount(component("table"), key, shown, **acts).get("follow"):
        if link["query"].get("data") not in (None, st.session_state["open"]["data"]):
            state.use_data(link["query"]["data"])
        st.switch_page(f"pages/{link['page']}.py", query_params=link["query"])
