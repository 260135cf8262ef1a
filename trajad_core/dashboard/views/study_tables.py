"""The paper's tables 1 to 7 as heat maps, the ranking, and the paper's conclusions."""

from dataclasses import asdict, dataclass

import numpy as np
import streamlit as st

from trajad_core.dashboard.hosting import component
from trajad_core.dashboard.tab_jobs import start_training
from trajad_core.model.settings import Settings
from trajad_core.services.opened import Data
from trajad_core.study import advice as verdicts
from trajad_core.study.cell import (
    EVOLVED,
    HELD_OUT,
    MANOEUVRES,
    MEASURES,
    NETWORKS,
    PAPER_WAY,
    REVIEWED_SHARE,
    Measure,
)
from trajad_core.study.results import TRAJECTORIES, Entry, StudyResults, StudyTable

# Orange through white to blue reads with any colour vision, and all of it takes dark text.
_BAD_TO_GOOD = np.array([[240, 150, 90], [247, 244, 238], [120, 188, 214]])
BLANK = "#f1f5f7"


@dataclass(frozen=True)
class HeatCell:
    text: str
    colour: str = BLANK
    note: str = ""
    hint: str = ""
    marked: bool = False
    choice: str = ""  # what a click reports; empty: not clickable


@dataclass(frozen=True)
class HeatMap:
    title: str
    columns: dict[str, str]  # heading -> a note under it
    rows: dict[str, list[HeatCell]]


def shade(goodness: float) -> str:
    """From 0, bad, to 1, good."""
    return f"rgb{tuple(round(float(np.interp(goodness, [0, 0.5, 1], band))) for band in _BAD_TO_GOOD.T)}"


def show_grids(grids: list[HeatMap], key: str, sentences: bool = False) -> str | None:
    """Side by side as far as they fit. With `sentences`, notes are long and one grid takes the full width.

    Returns the `choice` of the cell that was just clicked.
    """
    shown = {"grids": [asdict(grid) for grid in grids], "sentences": sentences}
    return component("grids")(data=shown, key=key, on_chosen_change=lambda: None).chosen


CLICK = "Blue is good. **Click a cell to train that setting and open the map.**"
MEASURE_NOTES = {
    MANOEUVRES: f"with {REVIEWED_SHARE:.0%} of the traffic flagged; more is better",
    HELD_OUT: "real tracks that it never saw, flagged along with all random ones",
    PAPER_WAY: "the same, among the tracks that it learnt from",
}
VERDICT_GOODNESS = {verdicts.HOLDS: 0.9, verdicts.TIES: 0.62, verdicts.PARTLY: 0.62, verdicts.FAILS: 0.22}


def choose_measure(key: str, offered: tuple[Measure, ...] = (MANOEUVRES, HELD_OUT, PAPER_WAY)) -> Measure:
    by_title = {measure.title: measure for measure in offered}
    with st.container(horizontal=True, vertical_alignment="center"):
        title = st.segmented_control(
            "Measure",
            by_title,
            default=offered[0].title,
            required=True,
            key=key,
            label_visibility="collapsed",
            persist_state="session",
        )
        measure = by_title[title or offered[0].title]
        st.caption(measure.help, width="stretch")
    return measure


def show_detectors(data: Data, results: StudyResults) -> None:
    measure = choose_measure("table_measure")
    _show(data, results, [_grid(results, table, measure) for table in results.comparison_tables], "detectors")
    st.caption(
        f"{CLICK} {_paper_note(measure)} K is the number of diagnostic points, and each column uses the best "
        "representation for its K. "
        "The networks and Local habits read the tracks themselves, so K does not change them."
    )


def show_representations(data: Data, results: StudyResults) -> None:
    measure = choose_measure("table_measure")
    st.caption(
        "DBSCAN on each representation (rows) and way of placing the diagnostic points (columns). "
        f"{CLICK} {_paper_note(measure)} The framed cell won: fewest false positives the paper's way, then "
        "most manoeuvres caught." + " Each cell is the best of its draws and σ by that rule." * results.full
    )
    _show(data, results, [_grid(results, table, measure) for table in results.selection_tables], "selection")


def show_ranking(data: Data, results: StudyResults) -> None:
    st.caption(
        f"Best first. {CLICK} The manoeuvres are simulated, and Local habits was developed with the same "
        "kinds in view, so expect lower shares of real cases. Few false alarms alone prove little: random "
        "tracks are easy to spot."
    )
    measures = (MANOEUVRES, HELD_OUT, PAPER_WAY)
    rows = {
        f"{place}. {cell.title}": [_cell(results, cell, measure, measure.help) for measure in measures]
        for place, cell in enumerate(results.finalists, 1)
    }
    _show(data, results, [HeatMap("", _headings(measures), rows)], "ranking")


def show_networks(data: Data, results: StudyResults) -> None:
    st.caption(
        "These networks predict each next point of a track. Their error on tracks they never saw is given "
        'as a share of the error of guessing "stay where you are": under 100% they have learnt something. '
        + ("" if results.full else "The full grid adds the networks trained by evolution. ")
        + CLICK
    )
    measures, rows = (MANOEUVRES, HELD_OUT, PAPER_WAY), {}
    for cell in results.finalists_of(*NETWORKS, *EVOLVED):
        outcome = results.outcomes[cell]
        error, repeated = outcome.prediction_error, outcome.repeat_last_move_error
        errors = [HeatCell("–")] * 2
        if error is not None:
            errors = [
                HeatCell(f"{error:.1%}", shade(1 - error), choice=repr(cell)),
                HeatCell(f"{repeated:.1%}"),
            ]
        rows[cell.title] = errors + [_cell(results, cell, measure, measure.help) for measure in measures]
    columns = {"Prediction error": "held out", "Repeating the last move": "its error, to compare"}
    _show(data, results, [HeatMap("", columns | _headings(measures), rows)], "networks")


def show_conclusions(results: StudyResults) -> None:
    rows: dict[str, list[HeatCell]] = {}
    for each in verdicts.conclusions(results):
        colour = shade(VERDICT_GOODNESS.get(each.verdict, 0.5))
        cells = rows.setdefault(each.claim, [HeatCell("")] * len(MEASURES))
        cells[MEASURES.index(each.measure)] = HeatCell(each.verdict, colour, each.evidence, each.measure.help)
    columns = dict.fromkeys((measure.title for measure in MEASURES), "")
    show_grids(
        [HeatMap("Do the paper's conclusions hold on this traffic?", columns, rows)],
        "verdicts",
        sentences=True,
    )
    st.caption(
        "The first two set the claim's best cell under By representation against the best of the others. "
        "The third compares the paper's detectors by their means under By detector. A ship at anchor "
        "stays within half a nautical mile."
    )


def _show(data: Data, results: StudyResults, grids: list[HeatMap], key: str) -> None:
    if choice := show_grids(grids, key):
        for cell in results.outcomes:
            if repr(cell) == choice:
                start_training(data, cell)


def _headings(measures: tuple[Measure, ...]) -> dict[str, str]:
    return {measure.title: MEASURE_NOTES[measure] for measure in measures}


def _paper_note(measure: Measure) -> str:
    if measure.is_share:
        return ""
    return f"Small figures are the paper's, measured its way on its own {TRAJECTORIES} tankers."


def _grid(results: StudyResults, table: StudyTable, measure: Measure) -> HeatMap:
    is_selection = table in results.selection_tables
    columns: dict[str, str] = {}
    rows: dict[str, list[HeatCell]] = {}
    for entry in table.entries:
        winner = "\n".join(entry.settings.encoding.title.split(", ")[1:3])
        columns.setdefault(entry.column, "" if is_selection else winner)
        note = "" if entry.in_paper is None or measure.is_share else f"paper {entry.in_paper}"
        marked = is_selection and entry.settings in results.winners.values()
        rows.setdefault(entry.row, []).append(
            _cell(results, entry.settings, measure, _hint(entry), note, marked)
        )
    reads = "Position only" if table.dims == 2 else "Position, speed and course"
    return HeatMap(f"{reads} ({table.title}; the paper's table {table.number})", columns, rows)


def _hint(entry: Entry) -> str:
    lines = [entry.settings.title + (f", seed {entry.settings.seed}" if entry.settings.seed else "")]
    lines += [f"{m.title}: {m.text(value)}" for m in MEASURES if (value := entry.value(m)) is not None]
    if (fresh := entry.outcome.fresh_random_caught_paper_way) is not None:
        lines.append(f"Fresh random tracks caught at the paper's threshold: {fresh:.0%}")
    return "\n".join(lines)


def _cell(
    results: StudyResults,
    settings: Settings,
    measure: Measure,
    hint: str,
    note: str = "",
    marked: bool = False,
) -> HeatCell:
    outcome = results.outcomes[settings]
    if (value := getattr(outcome, measure.column)) is None:
        return HeatCell("–", note=note, hint=outcome.problem or "No manoeuvre could be planted in this data.")
    # Counts go on a log scale: the step from 0 to 5 matters as much as that from 50 to 300.
    goodness = value**0.5 if measure.is_share else 1 - np.log1p(value) / np.log1p(len(results.trajectories))
    return HeatCell(measure.text(value), shade(goodness), note, hint, marked, repr(settings))
