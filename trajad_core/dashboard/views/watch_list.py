"""The watch list's editor, and the notice on every page when a watched ship appears."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

import polars as pl
import streamlit as st

from trajad_core.dashboard import actions
from trajad_core.dashboard.actions import drop_box
from trajad_core.dashboard.text import callback, plain
from trajad_core.services import same_ship, watched_ships
from trajad_core.services.opened import workspace
from trajad_core.words import count_text, ship_label
from trajad_core.workspace.database import now
from trajad_core.workspace.watch_list import WatchedShip

MOST_NAMED = 3
LARGEST_LIST_MB = 20


def show_appearances() -> None:
    if (news := watched_ships.appearances()).is_empty():
        return
    latest = news.unique("mmsi", keep="first", maintain_order=True)
    # Of a ship's MMSIs, the last one stands for all.
    ship = pl.col("mmsi").replace(
        {x: its[-1] for x, its in same_ship.mmsis_of_ships(latest["mmsi"].to_list()).items()}
    )
    latest, watched = latest.filter(ship.is_first_distinct()), watched_ships.watched(None)
    names = {entry.id: entry.label for entry in workspace().datasets()}

    def ship_text(mmsi: str, name: str | None) -> str:
        lists = " and ".join(watched_ships.list_names(watched.get(mmsi, ())))
        return f"**{plain(ship_label(name, mmsi))}**" + (plain(f", on {lists},") if lists else "")

    said = [
        f"{ship_text(mmsi, name)} was heard on {last:%d %b %Y at %H:%M} UTC in {plain(names.get(data_id))}."
        for mmsi, name, data_id, last in latest.head(MOST_NAMED).iter_rows()
    ]
    if len(latest) > MOST_NAMED:
        said.append(
            f"So {'was' if len(latest) == MOST_NAMED + 1 else 'were'} {len(latest) - MOST_NAMED:,} more."
        )
    with st.container(key="appearances", horizontal=True, vertical_alignment="center", wrap=False):
        st.info(f"On your watch list: {' '.join(said)}", icon=":material/visibility:")
        only_ship = {"ship": latest["mmsi"][0]} if len(latest) == 1 else {}
        st.page_link("pages/ships.py", label="Show", query_params=only_ship)
        st.button(
            "Dismiss", "cancel_appearances", on_click=callback(watched_ships.mark_as_told), args=(news,)
        )


def _entries_of(mmsis: Sequence[str]) -> list[WatchedShip]:
    watched = watched_ships.watched(st.session_state["open"]["data"] or "")
    return list(dict.fromkeys(entry for mmsi in mmsis for entry in watched.get(mmsi, ())))


def show_why_watched(mmsis: Sequence[str]) -> None:
    if entries := [each for each in _entries_of(mmsis) if each.list_name or each.note]:
        st.warning(plain(watched_ships.why_watched(entries)), icon=":material/star:")


def watch_button(*mmsis: str) -> None:
    """For one ship, by all its MMSIs with the latest last, or as "IMO 9074729"."""
    data_id, mmsi = st.session_state["open"]["data"] or "", mmsis[-1]

    def start() -> None:
        if mmsi.startswith("IMO "):
            watched_ships.watch(mmsi)
        else:  # with its IMO number, which then outlasts the data that gave it
            imo = same_ship.imo_numbers([mmsi]).get(mmsi, "")
            workspace().watch_list.add([WatchedShip(mmsi, "", now(), data_id, imo)])
        on_this_page = watched_ships.sightings().filter(pl.col("mmsi").is_in(mmsis))
        watched_ships.mark_as_told(on_this_page)

    if entries := _entries_of(mmsis):
        icon = ":material/visibility_off:"
        st.button("Stop watching", f"unwatch_{mmsi}", on_click=callback(_remove), args=entries, icon=icon)
    else:
        st.button("Watch", f"watch_{mmsi}", on_click=callback(start), icon=":material/visibility:")


def watch_list_editor() -> None:
    @callback
    def add(listed: str | bytes, list_name: str = "") -> None:
        before = {ship.ids[0] for ship in workspace().watch_list.all()}
        read = watched_ships.watch(listed, st.session_state["open"]["data"] or "", list_name)
        st.session_state["watch_list_read"] = read, list_name, len(before & read.notes.keys())
        st.session_state["ships_delisted"] = watched_ships.no_longer_on(list_name, read)

    with st.popover("Watch list", icon=":material/visibility:", key="watch_list"), st.container(width=440):
        st.caption("A watched ship's cases go to the top of Review, and its arrival is an alert.")
        with st.form("watch_form", clear_on_submit=True, border=False):
            st.text_area(
                "Ships to watch, one on each line",
                placeholder="219000001, seen near the cable\nIMO 9074729\nNORDIC STAR",
                help="An IMO number, an MMSI, or the name of a ship in your data. A note may follow a comma.",
                key="typed_ships",
            )
            st.form_submit_button(
                "Add", on_click=lambda: add(st.session_state["typed_ships"]), type="primary"
            )
        drop_box(
            "Or import a list, such as a sanctions list: text, CSV or xlsx",
            "watch_list",
            lambda files: add(files[0].getvalue(), PurePath(files[0].name).stem),
            max_upload_size=LARGEST_LIST_MB,
        )
        if read := st.session_state.pop("watch_list_read", None):
            _show_read(*read)
        _offer_delisting()
        _offer_undo()
        _show_watched()


def _remove(*ships: WatchedShip) -> None:
    leaving = {ship.key for ship in ships}
    if removed := [ship for ship in workspace().watch_list.all() if ship.key in leaving]:
        workspace().watch_list.remove(removed)
        st.session_state.setdefault("ships_removed", []).append(removed)


def _offer_delisting() -> None:
    if gone := tuple(set(st.session_state.get("ships_delisted", ())) & set(workspace().watch_list.all())):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.info(plain(f"This file lacks {count_text(len(gone), 'ship')} that {gone[0].list_name} had."))
            st.button("Remove", "remove_delisted", on_click=callback(_remove), args=gone)


def _offer_undo() -> None:
    def undo() -> None:
        if removals:  # a double click comes here twice
            workspace().watch_list.add(removals[-1])
            removals.pop()

    if removals := st.session_state.get("ships_removed"):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.info(f"Removed {count_text(len(removals[-1]), 'ship')}.")
            st.button(
                "Undo", f"undo_removal_{len(removals)}", on_click=callback(undo), icon=":material/undo:"
            )


def _show_read(read: watched_ships.ListRead, list_name: str, known: int) -> None:
    if read.notes:
        added = f"Added {count_text(len(read.notes) - known, 'ship')}{list_name and f' as {list_name}'}."
        if known:
            added += f" {known:,} {'was' if known == 1 else 'were'} watched already."
        st.success(plain(added))
    if read.unread:
        lines = count_text(len(read.unread), "line")
        st.warning(f"Left out {lines} with no valid IMO number or MMSI to tell which ship is meant:")
        st.code(
            "\n".join(read.unread), language=None, height=120 if len(read.unread) > MOST_NAMED else "content"
        )


def _show_watched() -> None:
    watched = workspace().watch_list.all()[::-1]
    if not watched:
        return
    names = dict(watched_ships.sightings().select("mmsi", "name").iter_rows())

    def label(ship: WatchedShip) -> str:
        imo, named = ship.imo and f"IMO {ship.imo}", ship_label(names.get(ship.mmsi), ship.mmsi)
        return ", ".join(filter(None, [imo, named, ship.note, ship.list_name]))

    labels = {ship: label(ship) for ship in watched}
    lists = Counter(ship.list_name for ship in watched if ship.list_name)
    on_lists = "".join(f", {count:,} on {name}" for name, count in lists.items())
    st.caption(plain(f"Watching {count_text(len({ship.ids[0] for ship in watched}), 'ship')}{on_lists}."))
    actions.removable(labels, "watched ship", lambda ship: "_".join(filter(None, ship.key)), _remove)
