"""Importing from the dashboard: in the background, and the open data changes only when it succeeds."""

import secrets
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import streamlit as st
from streamlit.typing import UploadedFile

from trajad_core.ais.columns.layout import Preview
from trajad_core.ais.loading import assemble, read_rows
from trajad_core.ais.options import ImportOptions, Question
from trajad_core.dashboard import jobs, state
from trajad_core.dashboard.text import plain
from trajad_core.dashboard.uploads import Uploads
from trajad_core.errors import Cancelled, TrajadError
from trajad_core.progress import Progress, part
from trajad_core.samples import SAMPLES
from trajad_core.services.opened import workspace

_AT_ONCE_S = 1.5  # an import this quick shows no progress bar


@dataclass(frozen=True, eq=False)
class Source:
    """Files that can be imported, and imported again with other settings."""

    name: str
    files: Sequence[Path] | Uploads
    origin: str = ""
    key: str = field(default_factory=lambda: secrets.token_hex(8))


@dataclass(frozen=True, eq=False)
class Attempt:
    source: Source
    options: ImportOptions = field(default_factory=ImportOptions)
    preview: Preview | None = None
    data_id: str | None = None
    problem: str | None = None
    asks_about: str | None = None  # see Question


def sample_source(key: str) -> Source:
    sample = SAMPLES[key]
    return Source(sample.title, [sample.path], sample.origin, key=key)


def uploaded_source(files: Sequence[UploadedFile]) -> Source:
    uploads = Uploads(files)
    more = f" and {len(files) - 1} more" if len(files) > 1 else ""
    return Source(uploads.names[0] + more, uploads)


def last_attempt() -> Attempt | None:
    """What this tab imported or tried to import, or else the open sample."""
    attempt, data_id = st.session_state.get("import_attempt"), st.session_state["open"]["data"]
    if attempt and attempt.data_id in (None, data_id):
        return attempt
    sample = next(
        (key for key in SAMPLES if data_id and workspace().recall(f"sample/{key}") == data_id), None
    )
    return Attempt(sample_source(sample), data_id=data_id) if sample else None


def forget_attempt() -> None:
    st.session_state.pop("import_attempt", None)


def offer(source: Source, options: ImportOptions | None) -> None:
    """Import new files at once, or keep them until the settings are complete."""
    if options:
        start_import(source, options)
    else:
        problem = f"{source.name} is waiting. Complete the settings, then import it."
        st.session_state["import_attempt"] = Attempt(source, problem=problem)


def start_import(source: Source, options: ImportOptions) -> None:
    if earlier := _job():
        earlier.cancel()
        jobs.forget(("import", _token()))
    # In the URL, so that a refresh finds the job again.
    st.query_params["import"] = st.session_state["import_job"] = token = secrets.token_hex(8)
    jobs.start(("import", token), lambda progress: _import(source, options, progress)).wait(_AT_ONCE_S)


def _token() -> str | None:
    return st.session_state.get("import_job") or st.query_params.get("import")


def _job() -> jobs.Job | None:
    return jobs.find(("import", _token()))


def follow_import() -> bool:
    """Show this tab's import while it runs, and open its data when it ends. True while it runs."""
    if (job := _job()) is None:
        return False
    if job.running:
        jobs.show_progress(job, "import")
        return True
    jobs.forget(("import", _token()))
    st.session_state.pop("import_job", None)
    st.query_params.pop("import", None)
    if job.result:
        st.session_state["import_attempt"] = job.result
        if job.result.data_id:
            state.use_data(job.result.data_id)
            st.rerun()  # the header names the open data, and is drawn before the page
    elif job.error:
        st.error(plain(job.error))
    else:
        st.info("The import was cancelled. Nothing has changed.")
    return False


def _import(source: Source, options: ImportOptions, progress: Progress) -> Attempt:
    preview = None
    try:
        files = source.files
        with files.as_files() if isinstance(files, Uploads) else nullcontext(files) as paths:
            rows = read_rows(paths, options, part(progress, 0, 0.6))
        preview = rows.preview
        traffic = assemble(rows, options, part(progress, 0.6, 0.85))
        del rows
        progress(0.85, "Saving")
        data_id = workspace().add_dataset(traffic, source.name, source.origin, options.to_dict())
    except Cancelled:
        raise
    except Question as question:
        return Attempt(source, options, question.preview, problem=str(question), asks_about=question.about)
    except (TrajadError, OSError) as error:
        return Attempt(source, options, preview, problem=str(error))
    return Attempt(source, options, preview, data_id)
