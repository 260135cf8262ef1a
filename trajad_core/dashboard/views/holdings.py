"""What a data set holds: its files, how long it keeps its days, and what it needs an answer to."""

from collections.abc import Callable
from datetime import date

import streamlit as st

from trajad_core.dashboard import actions
from trajad_core.dashboard.sign_in import is_administrator
from trajad_core.dashboard.text import explained, plain
from trajad_core.services import datasets
from trajad_core.services.opened import workspace
from trajad_core.store import retention
from trajad_core.words import count_text, days_text
from trajad_core.workspace.entries import DatasetEntry

MOST_LISTED = 8


def show_questions(entry: DatasetEntry) -> None:
    if entry.to_add_again:
        st.warning(plain(datasets.damage_notice(workspace().store(entry.id).manifest)))
    if entry.question:
        st.warning(plain(f"{entry.question} Are those dates right?"))
    if entry.question and is_administrator():
        with st.container(horizontal=True):
            if st.button("No, take a file out…", key=f"dates_wrong_{entry.id}"):
                open_files(entry.id)
            if st.button("Yes, delete the old days…", key=f"dates_right_{entry.id}"):
                choose_days_kept(entry.id)


@actions.dialog("How long to keep reports")
def choose_days_kept(data_id: str) -> None:
    with explained():
        entry = workspace().dataset(data_id)
        days = st.number_input(
            f"Days of reports to keep in {plain(entry.name)}",
            min_value=1,
            value=entry.keep_days,
            placeholder="All",
            key=f"days_kept_{data_id}",
            help="Counts the days that have traffic, from the latest. Leave it empty to keep all.",
        )
        st.caption("Older reports are deleted now, and as new days arrive. Verdicts and models stay.")
        if doomed := retention.days_to_delete(workspace().store(data_id).manifest, days):
            reports = count_text(sum(doomed.values()), "report")
            st.warning(f"{reports} of {days_text(min(doomed), max(doomed))} will be deleted for good.")
        # The key names what goes, so a click made before that was on screen deletes nothing.
        label, key = ("Delete them", f"delete_{len(doomed)}_days") if doomed else ("Save", "save_days_kept")
        if st.button(label, key=key, type="primary"):
            workspace().keep_days(data_id, days)
            st.rerun()


def open_files(data_id: str) -> None:
    for left_by_an_earlier_visit in ("file_to_take_out", "files_outcome"):
        st.session_state.pop(left_by_an_earlier_visit, None)
    _files(data_id)


@actions.dialog("Files of this data set", width="medium")
def _files(data_id: str) -> None:
    top = st.container()
    with explained():
        if file := st.session_state.get("file_to_take_out"):
            _confirm_taking_out(data_id, file)
        else:
            _list_files(data_id)
            hint = "Reads every stored file, and rebuilds what is damaged from the rest."
            if st.button("Check and repair", key="repair", icon=":material/build:", help=hint):
                _carry_out("Checking every file", lambda: datasets.repair(data_id))
    if outcome := st.session_state.pop("files_outcome", None):
        top.info(plain(outcome))


def _list_files(data_id: str) -> None:
    manifest = workspace().store(data_id).manifest
    files = datasets.files_in(manifest)[::-1]
    if not manifest.summary.timed:
        st.write("This data has no times, so no file can be added or taken out.")
        return
    st.caption(
        f"**{plain(workspace().dataset(data_id).label)}** has rows from {count_text(len(files), 'file')}."
    )
    if len(files) > MOST_LISTED:
        wanted = st.text_input("Find a file", key="file_search", placeholder="Part of its name, or a day")
        files = [
            each for each in files if wanted.strip().lower() in " ".join(map(str, each.values())).lower()
        ]
    with st.container(gap=None):
        for each in files[:MOST_LISTED]:
            days = days_text(date.fromisoformat(each["first_day"]), date.fromisoformat(each["last_day"]))
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                st.text(each["file"], width="stretch")
                st.caption(f"{count_text(each['rows'], 'row')}, {days}", width="content")
                if is_administrator():
                    key = f"take_out_{each['file']}"
                    st.button("Take out", key, on_click=_choose, args=(each["file"],), type="tertiary")
    if len(files) > MOST_LISTED:
        st.caption(f"And {len(files) - MOST_LISTED:,} earlier.")


def _choose(file: str | None) -> None:
    st.session_state["file_to_take_out"] = file


def _confirm_taking_out(data_id: str, file: str) -> None:
    st.markdown(
        f"Take **{plain(file)}** out? Rows that no other file gave are deleted from the data set, and its "
        "cases follow. Verdicts and your original file stay."
    )
    with st.container(horizontal=True):
        is_sure = st.button("Take it out", key="take_it_out", type="primary")
        st.button("Keep", key="cancel_taking_out", on_click=_choose, args=(None,))
    if is_sure:
        _choose(None)
        _carry_out(f"Taking out {plain(file)}", lambda: datasets.take_out(data_id, file))


def _carry_out(doing: str, work: Callable[[], str]) -> None:
    with st.spinner(doing):
        st.session_state["files_outcome"] = work()
    st.rerun(scope="fragment")
