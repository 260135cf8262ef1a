"""The Workspace page's data sets, models and verdicts."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import polars as pl
import streamlit as st
from streamlit.column_config import DatetimeColumn, TextColumn

from trajad_core.ais.options import SEGMENTATION, Segmentation
from trajad_core.cases.changes import kind_label
from trajad_core.cases.review.verdicts import DECISION, trajectory_matches, verdict_table
from trajad_core.dashboard import actions, state
from trajad_core.dashboard.sign_in import is_administrator
from trajad_core.dashboard.text import callback, explained, plain
from trajad_core.dashboard.views import holdings
from trajad_core.detectors.catalogue import title
from trajad_core.errors import TrajadError
from trajad_core.model import file as model_file
from trajad_core.model.model import retrain_advice
from trajad_core.services.models import choose, model_id_of, refresh_note
from trajad_core.services.opened import open_run, workspace
from trajad_core.services.reviewing import cases_of
from trajad_core.tables import table_bytes
from trajad_core.words import count_text, days_text, score_text
from trajad_core.workspace.entries import DatasetEntry, ModelEntry
from trajad_core.workspace.store import LONGEST_NAME

SHOWN_AT_FIRST = 4

COLUMNS = {
    "verdict": TextColumn("Verdict", width=80),
    "found": TextColumn("In the open data", width=115),
    "name": TextColumn("Ship", width=140),
    "mmsi": TextColumn("MMSI"),
    "kind": TextColumn("Case"),
    "start": DatetimeColumn("Start (UTC)", format="D MMM YYYY HH:mm"),
    "note": TextColumn("Note", width=380),
    "author": TextColumn("By"),
    "reason": TextColumn("Reason then", width=380),
    "given_on": TextColumn("Given on"),
}
NOTE_LINE, WRAPPING_ROW_PX = 60, 76  # characters; Streamlit wraps text only in a row that high


def show_datasets() -> None:
    entries, open_id = workspace().datasets(), st.session_state["open"]["data"]
    with st.container(horizontal=True, vertical_alignment="center", height=40, border=False):
        st.subheader("Data sets", anchor=False, width="stretch")
        st.page_link("pages/data.py", label="Load data", icon=":material/add:")
    if not entries:
        st.info("No data set is saved. Everything you load is kept here.")
    for entry in _some(entries, open_id, "data sets"):
        with _card(entry, entry.id == open_id, _dataset_facts(entry), entry.origin):
            if entry.id != open_id:
                st.button("Open", key=f"open_{entry.id}", on_click=callback(state.use_data), args=(entry.id,))
            if st.button(
                "Files…", key=f"files_{entry.id}", type="tertiary", help="Take a file out, or repair"
            ):
                holdings.open_files(entry.id)
            if (
                entry.days
                and is_administrator()
                and st.button("Keep for…", key=f"keep_{entry.id}", type="tertiary")
            ):
                holdings.choose_days_kept(entry.id)
            kept = "Its verdicts, the models trained on it and your original files stay."
            _manage(entry, workspace().rename_dataset, workspace().delete_dataset, kept)
        holdings.show_questions(entry)


def _dataset_facts(entry: DatasetEntry) -> str:
    days, counts = entry.traffic_days, entry.counts
    when = f"{days_text(days[0], days[-1])}: " if days else ""
    held = (
        f"{count_text(counts['reports'], 'report')}, {count_text(counts['ships'], 'ship')}, "
        f"{count_text(counts['trajectories'], 'trajectory', 'trajectories')}."
    )
    kept = f" Keeps its latest {count_text(entry.keep_days, 'day')}." if entry.keep_days else ""
    return f"{when}{held}{kept} Saved {entry.created:%d %b %Y %H:%M} UTC."


def show_models() -> None:
    entries, opened = workspace().models(), st.session_state["open"]
    with st.container(horizontal=True, vertical_alignment="center", height=40, border=False):
        st.subheader("Models", anchor=False, width="stretch")
        st.page_link("pages/train.py", label="Train", icon=":material/add:")
        if st.button("Upload a model", icon=":material/upload:", type="tertiary"):
            _upload()
    if not entries:
        st.info("No model is saved. Train one, or upload a .trajad file.")
    names = {entry.id: entry.label for entry in workspace().datasets()}
    watch_id = opened["data"] and model_id_of(opened["data"])
    for entry in _some(entries, opened["model"], "models"):
        chosen, tuned = workspace().tuning(entry.id)
        threshold = f"tuned threshold {score_text(tuned[chosen])}" if chosen in tuned else "default threshold"
        source = f"Trained on {names[entry.dataset_id]}" if entry.dataset_id in names else "Saved"
        facts = (
            f"{source}, {entry.created:%d %b %Y %H:%M} UTC. Scores with {title(chosen)} at its {threshold}."
        )
        detectors = "" if entry.name.startswith(entry.title) else f"Detectors: {entry.title}."
        watched = "The watch of the open data uses it." if entry.id == watch_id else ""
        remark = f"{watched} {detectors} {refresh_note(entry.id) or ''}".strip()
        with _card(entry, entry.id == opened["model"], facts, remark):
            if not entry.id == opened["model"] == watch_id and st.button(
                "Use",
                key=f"use_{entry.id}",
                disabled=not opened["data"],
                help="Score the open data with this model, and make it the one that its watch alerts from",
            ):
                st.session_state["to_score_with"] = entry.id
            actions.download(
                "Download",
                partial(_model_bytes, entry.id),
                f"{entry.name}.trajad",
                f"download_{entry.id}",
                help="One file with its tuned threshold, for `trajad score` or another workspace",
                type="tertiary",
            )
            if entry.title.count(" + ") and st.button(
                "Detector…", key=f"detector_{entry.id}", type="tertiary"
            ):
                _choose_saved_detector(entry.id)
            kept = "Its tuned thresholds go with it. Verdicts stay."
            _manage(entry, workspace().rename_model, workspace().delete_model, kept)


@actions.dialog("The model's own detector")
def _choose_saved_detector(model_id: str) -> None:
    with explained():
        model = workspace().open_model(model_id)
        chosen = st.radio(
            "A new tab, a download and Use score with",
            model.names,
            model.names.index(model.chosen),
            format_func=title,
        )
        st.caption("Setting a detector's threshold on the Map page also makes it this one.")
        if st.button("Save", type="primary"):
            workspace().choose_detector(model_id, chosen)
            st.rerun()


def score_if_asked() -> None:
    """Score the open data with the model whose Use button was pressed. A failure changes nothing."""
    if (model_id := st.session_state.pop("to_score_with", None)) and (data := state.current_data()):
        with explained():
            with st.spinner(f"Scoring {len(data.trajectories):,} trajectories"):
                open_run(data, model_id)
            choose(data.id, model_id)
            state.use_model(model_id)
            st.rerun()


def show_fit() -> None:
    """How well the open model suits the open data."""
    try:
        scored = state.current_scored()
    except TrajadError as error:  # this page is where a damaged data set or model gets deleted
        st.error(plain(error))
        return
    if scored is None:
        if (opened := state.current_data()) and len(opened.trajectories) and workspace().models():
            st.info(
                "No model has scored the open data yet. Press **Use** beside a saved model, or train one."
            )
        return
    data, model = workspace().dataset(scored.data.id), workspace().model(scored.model_id)
    flagged = scored.run.flagged(scored.detector, scored.threshold)
    advice = retrain_advice(scored.run.scores[scored.detector])
    with st.container(horizontal=True, vertical_alignment="center"):
        is_doubted = advice or scored.run.model.notes
        suits = " This traffic is like the traffic it learnt." * (
            not is_doubted and model.dataset_id != data.id
        )
        st.markdown(
            f"**{plain(model.name)}** flags **{flagged.sum():,} of {len(flagged):,}** "
            f"trajectories in **{plain(data.label)}**.{suits}",
            width="stretch",
        )
        st.page_link("pages/map.py", label="See the map", icon=":material/map:")
        st.page_link("pages/review.py", label="Review them", icon=":material/rate_review:")
    if advice:
        st.warning(advice)
    for note in scored.run.model.notes:
        st.info(plain(note))
    learnt, given = (
        Segmentation.from_dict(each).to_dict()
        for each in (scored.run.model.segmentation, data.options.get("segmentation", {}))
    )
    differing = [
        f"{label} = {learnt[name]:g}"
        for name, (label, _) in SEGMENTATION.items()
        if given[name] != learnt[name]
    ]
    if differing:
        cure = f"Import it again with {', '.join(differing)}, or retrain."
        st.warning(plain(f"This data was cut into trajectories differently from the model's. {cure}"))


def _model_bytes(model_id: str) -> bytes:
    return model_file.to_bytes(workspace().open_model(model_id))


def _some(entries: list, open_id: str | None, what: str) -> list:
    """The newest few and the open one, unless the analyst asks for all."""
    if len(entries) <= SHOWN_AT_FIRST or st.toggle(f"Show all {len(entries)} {what}", key=f"all_{what}"):
        return entries
    return [entry for place, entry in enumerate(entries) if place < SHOWN_AT_FIRST or entry.id == open_id]


def _card(
    entry: DatasetEntry | ModelEntry, is_open: bool, facts: str, remark: str
) -> st.delta_generator.DeltaGenerator:
    """Draws the name and the facts, and returns the place for buttons."""
    with st.container(border=True, gap="xxsmall", key=f"card_{entry.id}"):
        top = st.container(horizontal=True, vertical_alignment="center", wrap=False)
        top.markdown(f"**{plain(entry.name)}**{' :blue-badge[Open]' if is_open else ''}", width="stretch")
        st.caption(plain(f"{facts} {remark}"))
    return top


def _manage(
    entry: DatasetEntry | ModelEntry,
    rename: Callable[[str, str], None],
    delete: Callable[[str], None],
    kept: str,
) -> None:
    if st.button("Rename", key=f"rename_{entry.id}", type="tertiary"):
        _rename(entry.name, partial(rename, entry.id))

    def delete_here() -> None:
        delete(entry.id)
        state.move_on()

    if is_administrator() and st.button("Delete", key=f"delete_{entry.id}", type="tertiary"):
        confirm_delete(f"**{plain(entry.name)}** will be deleted for good. {kept}", delete_here)


@actions.dialog("Rename")
def _rename(name: str, rename: Callable[[str], None]) -> None:
    with st.form("rename", border=False):
        name = st.text_input("Name", name, max_chars=LONGEST_NAME)
        if st.form_submit_button("Save", type="primary"):
            _finish(partial(rename, name))


@actions.dialog("Delete?")
def confirm_delete(consequence: str, delete: Callable[[], None]) -> None:
    st.markdown(consequence)
    with st.container(horizontal=True):
        if st.button("Delete for good", type="primary"):
            _finish(delete)
        if st.button("Keep"):
            st.rerun()


@actions.dialog("Upload a model")
def _upload() -> None:
    uploaded = st.file_uploader("A .trajad file, from the dashboard or from `trajad fit`")
    if uploaded:

        def add() -> None:
            model = model_file.from_bytes(uploaded.getvalue(), f'"{uploaded.name}"')
            workspace().add_model(model, Path(uploaded.name).stem.strip() or model.settings.title)

        _finish(add)


def _finish(work: Callable[[], object]) -> None:
    """Close the dialog if the work succeeds. A dialog reruns alone, so it shows its own errors."""
    with explained():
        work()
        st.rerun()


def show_verdicts() -> None:
    standing = workspace().verdicts.standing()
    heading = st.container(horizontal=True, vertical_alignment="center")
    heading.subheader("Verdicts", anchor=False, width="content")
    if standing.is_empty():
        st.info("No verdict yet. Those you give on the Review page are kept here, whatever else you delete.")
        return
    table = verdict_table(standing)
    listed = table.with_columns(
        case_id=table["id"].replace_strict(_cases_found(standing), default=None, return_dtype=pl.String)
    )
    unmatched = listed["case_id"].null_count()
    heading.caption(f"{len(table):,} saved; {unmatched:,} without a match in the open data.", width="content")
    if heading.toggle("Only those without a match", key="unmatched_only"):
        listed = listed.filter(pl.col("case_id").is_null())
    shown = listed.with_columns(
        found=pl.when(pl.col("case_id").is_null()).then(pl.lit("No match")).otherwise(pl.lit("Found")),
        kind=pl.col("kind").replace({kind: kind_label(kind) for kind in table["kind"].unique()}),
    )
    # A selection is a list of positions, so it must not outlive the rows that it was made among.
    rows = st.dataframe(
        shown.select(list(COLUMNS)).to_arrow(),
        column_config=COLUMNS,
        hide_index=True,
        placeholder="",
        row_height=WRAPPING_ROW_PX if listed["note"].str.len_chars().gt(NOTE_LINE).any() else None,
        key=f"verdicts_{hash(tuple(listed['id']))}",
        on_select="rerun",
    )["selection"]["rows"]
    chosen = listed[rows]
    with st.container(horizontal=True, gap="xsmall"):
        can_open = len(chosen) == 1 and chosen["case_id"][0] is not None
        if st.button(
            "Open", disabled=not can_open, help="Tick one verdict that is found", key="open_verdict"
        ):
            st.switch_page("pages/review.py", query_params={"case": chosen["case_id"][0]})
        if st.button(
            "Ship", disabled=len(chosen) != 1, help="Tick one verdict to see its ship", key="its_ship"
        ):
            st.switch_page("pages/ships.py", query_params={"ship": chosen["mmsi"][0]})
        if is_administrator() and st.button(
            "Delete", disabled=not rows, help="Tick verdicts to delete them", key="delete_verdicts"
        ):
            consequence = f"The ticked verdicts ({len(rows):,}) and their notes will be deleted for good."
            confirm_delete(consequence, partial(workspace().verdicts.delete, *chosen["id"]))
        actions.download(
            "All as CSV", _all_as_csv, "trajad-verdicts.csv", "verdicts_csv", icon=":material/download:"
        )


def _all_as_csv() -> bytes:
    return table_bytes(verdict_table(workspace().verdicts.standing()).drop("id"), "csv")


def _cases_found(standing: pl.DataFrame) -> dict[int, str | None]:
    """Verdict id -> the case or trajectory of the open data that it, or another row of it, belongs to."""
    found: dict[int, str] = {}
    with suppress(TrajadError):  # damaged data matches nothing, and the page has said so above
        if data := state.current_data():
            pairs = trajectory_matches(data.trajectories, standing)
            found |= zip(
                pairs["id"], data.trajectories.table["trajectory_id"].gather(pairs["row"]), strict=True
            )
            judged = cases_of(data).drop_nulls("verdict").select("verdict_ids", "case_id")
            found |= judged.explode("verdict_ids").rows()
    part = pl.col("id").replace_strict(found, default=None, return_dtype=pl.String)
    return dict(standing.select("id", part=part.drop_nulls().first().over(DECISION)).rows())
