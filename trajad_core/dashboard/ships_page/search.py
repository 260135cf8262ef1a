"""Finding ships by what an analyst types."""

from collections.abc import Callable

import polars as pl
import streamlit as st

from trajad_core.dashboard import actions, state
from trajad_core.services.history import search_text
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
