"""What this browser tab has open: a data set and its period, a model and its detector, a trajectory.

The URL says so too, which makes a refresh or a shared link land in the same place. Tabs share the
workspace and nothing else, so looking at something in one never changes another.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import NoReturn

import streamlit as st

from trajad_core.dashboard import actions
from trajad_core.errors import TrajadError
from trajad_core.model.model import Run
from trajad_core.model.training import FEWEST_TRAJECTORIES
from trajad_core.services.models import default_training, model_id_of
from trajad_core.services.opened import Data, open_data, open_run, workspace
from trajad_core.store.period import Period
from trajad_core.workspace.entries import ModelEntry

_IN_URL = ("data", "period", "model", "detector", "trajectory")


@dataclass(frozen=True)
class Scored:
    """The open data as the open model sees it, with the detector and threshold that the analyst chose."""

    data: Data
    model_id: str
    run: Run
    detector: str
    threshold: float


@dataclass(frozen=True)
class Deleted:
    kind: str  # "data" or "model"
    name: str


def restore() -> None:
    """Settle what is open, at the start of every full run."""
    if is_new_tab := "open" not in st.session_state:
        st.session_state.update(linked=st.query_params.to_dict(), held={})
    wanted = {key: (st.query_params if is_new_tab else st.session_state["open"]).get(key) for key in _IN_URL}
    wanted["model"] = _refreshed(wanted["data"], wanted["model"])
    datasets, models = workspace().datasets(), workspace().models()
    names = {data.id: data.name for data in datasets} | {model.id: model.name for model in models}
    # What is deleted under an open tab is not replaced until the analyst has read about it.
    for kind in ("model", "data"):
        if wanted[kind] not in names and (name := st.session_state.get("names", {}).get(wanted[kind])):
            st.session_state["deleted"] = Deleted(kind, name)
    st.session_state["names"] = names
    gone = st.session_state.get("deleted")

    data_ids = [] if gone and gone.kind == "data" else [entry.id for entry in datasets]
    data_id = _first_of((wanted["data"], workspace().recall("data"), *data_ids), data_ids)
    # A model named beside other data says nothing about this data.
    named = wanted["model"] if wanted["data"] in (None, data_id) else None
    if is_new_tab and data_id and "case" in st.session_state["linked"]:
        named = named or model_id_of(data_id)  # an alert's case is the watch's, whatever is on trial
    its_own = (entry.id for entry in models if data_id and entry.dataset_id == data_id)
    model_ids = [] if gone else [entry.id for entry in models]
    model_id = _first_of((named, workspace().recall(f"model/{data_id}"), *its_own), model_ids)
    detector = wanted["detector"] if model_id == wanted["model"] else None
    period = wanted["period"] if data_id == wanted["data"] else None
    settled = wanted | {"data": data_id, "period": period, "model": model_id, "detector": detector}
    st.session_state["open"] = settled  # in one step: a click can interrupt the run at any use of the state
    _set(**settled)
    for kind, what in {"data": "data set", "model": "model"}.items():
        if is_new_tab and wanted[kind] and wanted[kind] not in names:
            st.toast(f"The {what} in this link is not in this workspace.")


def _refreshed(data_id: str | None, model_id: str | None) -> str | None:
    """A tab that was using the data set's own model follows its refreshes. One that looks back does not."""
    if model_id == st.session_state.get("looking_back_at"):
        return model_id
    while successor := workspace().recall(f"successor/{data_id}/{model_id}"):
        model_id = successor
    return model_id


def _first_of(preferred: Iterable[str | None], existing: list[str]) -> str | None:
    return next((id_ for id_ in preferred if id_ in existing), None)


def has_lost_something() -> bool:
    """Whether the open data or model has been deleted since this tab's last full run."""
    opened = st.session_state.get("open", {})
    existing = [data.id for data in workspace().datasets()] + [model.id for model in workspace().models()]
    return not {opened.get("data"), opened.get("model")} <= {None, *existing}


def deleted_elsewhere() -> Deleted | None:
    return st.session_state.get("deleted")


def move_on() -> None:
    """Let the next run replace what is deleted with whatever else there is."""
    st.session_state.pop("deleted", None)
    st.session_state.pop("names", None)


def _set(**ids: str | None) -> None:
    st.session_state["open"] |= ids
    for key, id_ in ids.items():
        set_in_url(key, id_)


def set_in_url(key: str, value: str | None) -> None:
    """Only a change is sent, as browsers limit how often the URL may change.

    The URL that a click brings may be out of date: what was last sent can still be on its way to the browser.
    """
    last_sent = st.session_state.setdefault("sent_to_url", {})
    if not value == st.query_params.get(key) == last_sent.get(key, value):
        wanted = st.query_params.to_dict() | {key: value}
        st.query_params.from_dict({name: text for name, text in wanted.items() if text is not None})
    last_sent[key] = value


def held(name: str, in_url: str | None = None) -> str:
    """What this tab has typed or chosen on a page. It outlasts a visit to another page, and a reload."""
    values, in_url = st.session_state["held"], in_url or name
    value = values.setdefault(name, st.session_state["linked"].pop(in_url, ""))
    set_in_url(in_url, value or None)
    return value


def hold(**values: str) -> None:
    st.session_state["held"].update(values)


def use_data(data_id: str) -> None:
    """Open a data set, with the model last used on it."""
    workspace().remember("data", workspace().dataset(data_id).id)
    move_on()
    _set(data=data_id, period=None, model=None, detector=None, trajectory=None)
    restore()


def use_period(period: Period | None) -> None:
    _set(period=f"{period.first_day}_{period.last_day}" if period else None, trajectory=None)


def chosen_period() -> Period | None:
    """None leaves it to `open_data`: all of a small data set, and the latest days of a large one."""
    try:
        first, last = map(date.fromisoformat, (st.session_state["open"]["period"] or "").split("_"))
        return Period.of_days(first, last)
    except (ValueError, OverflowError, TrajadError):  # there is none, or a link's is mistyped
        return None


def use_model(model_id: str) -> None:
    """Score the open data with this model from now on."""
    workspace().remember(f"model/{st.session_state['open']['data']}", model_id)
    look_with(model_id)


def look_with(model_id: str, detector: str | None = None) -> None:
    """Show this model's scores in this tab, by default those of its saved detector. Saves nothing."""
    move_on()
    is_outdated = workspace().recall(f"successor/{st.session_state['open']['data']}/{model_id}")
    st.session_state["looking_back_at"] = model_id if is_outdated else None
    _set(model=model_id, detector=detector)


def select(trajectory_id: str | None) -> None:
    _set(trajectory=trajectory_id)


def look_up(trajectory_id: str | None) -> None:
    """Choose a trajectory and bring the map to it, or with None back to all of the data."""
    select(trajectory_id)
    st.session_state["looked_up"] = trajectory_id


def selected_row(data: Data) -> int | None:
    return data.rows.get(st.session_state["open"]["trajectory"])


def current_data() -> Data | None:
    data_id = st.session_state["open"]["data"]
    return open_data(data_id, chosen_period()) if data_id else None


def current_scored() -> Scored | None:
    data, model_id = current_data(), st.session_state["open"]["model"]
    if data is None or model_id is None or not len(data.trajectories):
        return None
    run = open_run(data, model_id)
    model = run.model.with_tuning(*workspace().tuning(model_id))
    if (detector := st.session_state["open"]["detector"]) not in model.names:
        detector = model.chosen  # from now on the tab's own, whatever another saves
    _set(detector=detector)  # also in a fragment's run, as a click may have cut off the run that told the URL
    return Scored(data, model_id, run, detector, model.threshold(detector))


def models_of(data: Data) -> list[ModelEntry]:
    """Those trained on this data, and the open one."""
    open_id = st.session_state["open"]["model"]
    return [entry for entry in workspace().models() if entry.dataset_id == data.id or entry.id == open_id]


def model_labels(data: Data) -> dict[str, str]:
    """For a narrow menu of `models_of`: numbered by age, and without the settings that rivals share."""
    entries = models_of(data)
    parts = {entry.id: re.split(r" \(|, ", entry.title.removesuffix(")")) for entry in entries}
    labels = {}
    for place, entry in enumerate(entries):
        detectors, *settings = parts[entry.id]
        if len(rivals := [set(each) for each in parts.values() if each[0] == detectors]) > 1:
            settings = [setting for setting in settings if setting not in set.intersection(*rivals)]
        given_name = f"{entry.title} on {workspace().dataset(data.id).label}"
        name = entry.name.replace(given_name, ", ".join([detectors, *settings]))
        labels[entry.id] = f"{len(entries) - place}. {name}"
    return labels


def stop_with(message: str, page: str, label: str) -> NoReturn:
    """An empty state: what is missing, and the way there."""
    actions.unanswered_clicks().clear()
    st.info(message)
    st.page_link(page, label=label, icon=":material/arrow_forward:")
    st.stop()


def require_data() -> Data:
    if (data := current_data()) is None:
        stop_with("No data is open. Load a sample or your own files.", "pages/data.py", "Load data")
    if data.traffic.reports.is_empty():
        stop_with(no_reports_text(data), "pages/data.py", "Load data")
    return data


def no_reports_text(data: Data) -> str:
    return f"This data set has no reports {'in the days chosen at the top right' if data.period else 'yet'}."


def require_trajectories() -> Data:
    if not len((data := require_data()).trajectories):
        stop_with(
            "This data holds no trajectory: no ship in it moves for long enough. Load a longer period.",
            "pages/data.py",
            "Load data",
        )
    return data


def require_enough_to_train() -> Data:
    if (count := len((data := require_trajectories()).trajectories)) < FEWEST_TRAJECTORIES:
        stop_with(
            f"Training needs at least {FEWEST_TRAJECTORIES} trajectories, and this data has {count}. "
            "Load a longer period, or score it with a saved model on the Workspace page.",
            "pages/data.py",
            "Load data",
        )
    return data


def require_run() -> Scored:
    data = require_trajectories()
    with st.spinner("Scoring"):
        scored = current_scored()
    trainings = (default_training(data.id), st.session_state.get("jobs", {}).get("training"))
    if scored is None and any(job and job.running for job in trainings):
        st.info("A model is learning this traffic. The scores appear here when it is done.")
        st.stop()
    return scored or stop_with(
        "No model has scored this data. Train one, or use a saved one on the Workspace page.",
        "pages/train.py",
        "Train one",
    )
