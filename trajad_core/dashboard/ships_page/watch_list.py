"""The watch list's editor, and the notice on every page when a watched ship appears."""

from functools import partial

import streamlit as st

from trajad_core.dashboard import actions
from trajad_core.dashboard.text import callback, plain
from trajad_core.dashboard.uploads import drop_box
from trajad_core.services import watched_ships
from trajad_core.services.opened import workspace
from trajad_core.words import count_text, ship_label

MOST_NAMED = 3
LARGEST_LIST_MB = 5


def show_appearances() -> None:
    if (news := watched_ships.appearances()).is_empty():
        return
    latest = news.unique("mmsi", keep="first", maintain_order=True)
    names = {entry.id: entry.label for entry in workspace().datasets()}
    said = [
        f"**{plain(ship_label(name, mmsi))}** was heard on {last:%d %b %Y at %H:%M} UTC "
        f"in {plain(names.get(data_id))}."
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


def watch_button(mmsi: str) -> None:
    data_id = st.session_state["open"]["data"] or ""

    def start() -> None:
        workspace().watch_list.add(mmsi, dataset_id=data_id)
        watched_ships.mark_as_told(watched_ships.sightings().filter(mmsi=mmsi))  # its page is open

    if mmsi in workspace().watch_list.mmsis(data_id):
        stop = callback(partial(workspace().watch_list.remove, dataset_id=data_id))
        st.button(
            "Stop watching", f"unwatch_{mmsi}", on_click=stop, args=(mmsi,), icon=":material/visibility_off:"
        )
    else:
        hint = "Its cases go to the top of Review, and every page says when it appears."
        st.button("Watch", f"watch_{mmsi}", hint, callback(start), icon=":material/visibility:")


def watch_list_editor() -> None:
    @callback
    def add(listed: str | bytes) -> None:
        st.session_state["watch_list_read"] = watched_ships.watch(
            listed, st.session_state["open"]["data"] or ""
        )

    with st.popover("Watch list", icon=":material/visibility:", key="watch_list"), st.container(width=440):
        with st.form("watch_form", clear_on_submit=True, border=False):
            st.text_area(
                "Ships to watch, one on each line",
                placeholder="219000001, seen near the cable\nNORDIC STAR",
                help="An MMSI, or the name or IMO number of a ship in your data. A note may follow a comma.",
                key="typed_ships",
            )
            st.form_submit_button(
                "Add", on_click=lambda: add(st.session_state["typed_ships"]), type="primary"
            )
        drop_box(
            "Or import a list: text, CSV or xlsx",
            "watch_list",
            lambda files: add(files[0].getvalue()),
            max_upload_size=LARGEST_LIST_MB,
        )
        if read := st.session_state.pop("watch_list_read", None):
            _show_read(read)
        _offer_undo()
        _show_watched()


def _remove(*mmsis: str) -> None:
    leaving = set(mmsis)
    if removed := [ship for ship in workspace().watch_list.all() if ship.mmsi in leaving]:
        workspace().watch_list.remove(*leaving)
        st.session_state.setdefault("ships_removed", []).append(removed)


def _offer_undo() -> None:
    def undo() -> None:
        if removals:  # a double click comes here twice
            workspace().watch_list.add_all(removals[-1])
            removals.pop()

    if removals := st.session_state.get("ships_removed"):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.info(f"Removed {count_text(len(removals[-1]), 'ship')}.")
            st.button(
                "Undo", f"undo_removal_{len(removals)}", on_click=callback(undo), icon=":material/undo:"
            )


def _show_read(read: watched_ships.ListRead) -> None:
    if read.notes:
        st.success(f"Added {count_text(len(read.notes), 'ship')}.")
    if read.unread:
        examples = ", ".join(f'"{line[:40]}"' for line in read.unread[:MOST_NAMED])
        lines = count_text(len(read.unread), "line")
        st.warning(
            plain(f"Left out {lines} with no MMSI, and no name of exactly one known ship: {examples}.")
        )


def _show_watched() -> None:
    watched = workspace().watch_list.all()[::-1]
    if not watched:
        return
    names = dict(watched_ships.sightings().select("mmsi", "name").iter_rows())
    labels = {
        ship.mmsi: ", ".join(filter(None, [ship_label(names.get(ship.mmsi), ship.mmsi), ship.note]))
        for ship in watched
    }
    st.caption(f"Watching {count_text(len(watched), 'ship')}.")
    actions.removable(labels, "watched ship", str, _remove)
