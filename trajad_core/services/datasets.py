"""Importing files and samples into the workspace, and taking files out again.

A question or a fault in a file is an outcome like any other.
"""

import secrets
import shlex
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from trajad_core.ais.columns.layout import Preview
from trajad_core.ais.formats.archives import some_of
from trajad_core.ais.loading import Rows, assemble, read_rows
from trajad_core.ais.options import ImportOptions, Question
from trajad_core.ais.summary import Reason, Summary
from trajad_core.errors import Cancelled, TrajadError
from trajad_core.model.settings import Settings
from trajad_core.progress import Progress, part, silent
from trajad_core.samples import SAMPLES
from trajad_core.services import growing
from trajad_core.services.importing import read
from trajad_core.services.models import ensure_a_model, train_and_save
from trajad_core.services.opened import add_data, open_data, workspace
from trajad_core.store import retention, sources
from trajad_core.store.manifest import Manifest
from trajad_core.words import count_text

_lock = threading.RLock()


@dataclass(frozen=True, eq=False)
class FileSource:
    """Files that can be imported, and imported again with other settings."""

    name: str
    paths: Callable[[], AbstractContextManager[Sequence[Path]]]  # an upload is on disk only while it is read
    origin: str = ""
    key: str = field(default_factory=lambda: secrets.token_hex(8))

    @classmethod
    def of_path(cls, path: Path) -> Self:
        return cls(path.name[-80:] or "Data", lambda: nullcontext([path]))

    @classmethod
    def of_sample(cls, key: str) -> Self:
        sample = SAMPLES[key]
        return cls(sample.title, lambda: nullcontext([sample.path]), sample.origin, key)


@dataclass(frozen=True, eq=False)
class ImportAttempt:
    source: FileSource
    options: ImportOptions = field(default_factory=ImportOptions)
    add_to: str | None = None  # the data set to add to; None makes a new one
    preview: Preview | None = None
    data_id: str | None = None  # None unless it succeeded
    problem: str | None = None
    asks_about: str | None = None  # see Question
    added: str | None = None  # what adding changed, in words
    added_nothing: bool = False  # and not because the data set had it all
    other_waters: bool = False  # the answer to that question


def options_for_adding(data_id: str) -> ImportOptions:
    """A further file is read as the first ones were, but it is bound to be of other days."""
    return replace(ImportOptions.from_dict(workspace().dataset(data_id).options), start=None, end=None)


def import_files(attempt: ImportAttempt, progress: Progress) -> ImportAttempt:
    """Save the files, and start training the default model if the data set has none."""
    source, options = attempt.source, attempt.options
    try:
        if source.key in SAMPLES and options == ImportOptions():
            data_id = add_sample(source.key)
        else:
            # The two stages of `load`, because the first rows are wanted even if the second fails.
            with source.paths() as paths:
                rows = read_rows(paths, options, part(progress, 0, 0.5))
            attempt = replace(attempt, preview=rows.preview)
            if attempt.add_to:
                data_id = attempt.add_to
                attempt = _add(attempt, data_id, rows, part(progress, 0.5, 1))
            else:
                traffic = assemble(rows, options, part(progress, 0.5, 0.8))
                del rows
                progress(0.8, "Saving")
                data_id = add_data(traffic, source.name, source.origin, options.to_dict())
                del traffic
    except Cancelled:
        raise
    except Question as question:
        return replace(attempt, preview=question.preview, problem=str(question), asks_about=question.about)
    except (TrajadError, OSError) as error:
        return replace(attempt, problem=str(error))
    ensure_a_model(open_data(data_id))
    return replace(attempt, data_id=data_id)


def _add(attempt: ImportAttempt, data_id: str, rows: Rows, progress: Progress) -> ImportAttempt:
    store = workspace().store(data_id)
    before = store.manifest
    try:
        growth = growing.add(data_id, rows, progress, attempt.other_waters)
    except Cancelled:
        if store.manifest.revision == before.revision:
            raise
        return replace(attempt, added="The reports were added before you cancelled.")
    finally:
        _forget_sample(data_id, before.revision)
    account = growth.account
    dropped = f" Left out: {dropped_text(account)}." * bool(account.dropped)
    if growth.new_reports:
        reports, cases = count_text(growth.new_reports, "report"), count_text(growth.new_cases, "new case")
        return replace(attempt, added=f"Added {reports}, with {cases}.{dropped}")
    if rows.kept.is_empty() and store.manifest.revision != before.revision:
        return replace(attempt, added=f"No report was added, only what it says of ships.{dropped}")
    if 0 < len(rows.kept) == account.dropped.get(Reason.REPEAT):
        return replace(attempt, added="The data set already had these reports.")
    return replace(attempt, added=f"Nothing was added.{dropped}", added_nothing=True)


def _forget_sample(data_id: str, revision: int) -> None:
    """Once it has changed, because a sample's button gives it as shipped."""
    if (sample := sample_in(data_id)) and workspace().dataset(data_id).revision != revision:
        workspace().remember(f"sample/{sample}", None)


def dropped_text(account: Summary) -> str:
    return ", ".join(f"{count_text(count, 'row')} ({reason})" for reason, count in account.dropped.items())


def take_out(data_id: str, file: str, progress: Progress = silent) -> str:
    """Remove the rows that only this file gave, and let the cases follow. Returns what it did, in words."""
    with workspace().using(data_id) as store:
        store.settle()
        before = store.manifest
        progress(0, f"Taking out {file}")
        source = store.take_out(file)
        after = store.manifest
    _let_cases_follow(data_id, before.revision, part(progress, 0.3, 1))
    fewer = count_text(max(before.summary.rows_kept - after.summary.rows_kept, 0), "report")
    said = f"Took out {sources.name_of(source)}, with {fewer} that no other file gave."
    if source in before.to_add_again and sources.REBUILT in after.sources():
        said += (
            f' Some of its rows may be among the "{sources.REBUILT}": add it again, and take it out again.'
        )
    return said


def repair(data_id: str, progress: Progress = silent) -> str:
    """Check every file, mend what is damaged, and let the cases follow. Returns what it found, in words."""
    progress(0, "Checking every file")
    revision = workspace().dataset(data_id).revision
    with workspace().using(data_id) as store:
        is_mended = store.repair() or store.manifest.to_add_again
    _let_cases_follow(data_id, revision, part(progress, 0.3, 1))
    return damage_notice(store.manifest) if is_mended else "Every file is sound."


def _let_cases_follow(data_id: str, revision: int, progress: Progress) -> None:
    _forget_sample(data_id, revision)
    manifest = workspace().store(data_id).manifest
    if manifest.revision != revision and manifest.summary.timed:
        growing.begin_growing(data_id)
        growing.search_changed_days(data_id, progress)


def damage_notice(manifest: Manifest) -> str:
    """On the latest damage, with the cure for all that is still missing."""
    files = some_of(sorted(set(map(sources.name_of, manifest.to_add_again))))
    return manifest.damage[-1] + f" To mend it fully, add again: {files}." * bool(files)


def retention_notice(name: str, manifest: Manifest) -> str | None:
    """See `retention.question`. With the commands that answer it."""
    command = f"trajad data {shlex.quote(name)}"
    return (question := retention.question(manifest)) and (
        f"{question} If the dates are wrong: {command} --take-out FILE. "
        f"If they are right: {command} --keep-days {manifest.keep_days}."
    )


def files_in(manifest: Manifest) -> list[dict[str, Any]]:
    """`file, rows, first_day, last_day` of each source, in order of first day."""
    given = manifest.sources()
    return [
        {
            "file": label,
            "rows": sum(given[source].values()),
            "first_day": str(min(given[source])),
            "last_day": str(max(given[source])),
        }
        for source, label in sources.labels_of(given).items()
        if manifest.summary.timed
    ]


def dataset_called(name: str) -> str:
    if not (data_id := workspace().dataset_named(name)):
        names = some_of([f'"{entry.name}"' for entry in workspace().datasets()]) or "none"
        raise TrajadError(f'There is no data set "{name}". The workspace has: {names}.')
    return data_id


def manage(
    name: str, keep_days: int | None, files_out: Sequence[str], to_repair: bool, progress: Progress = silent
) -> dict[str, Any]:
    """`trajad data`. Files go before old days do, so that a wrong file's dates delete nothing."""
    data_id = dataset_called(name)
    notices = [repair(data_id, progress)] if to_repair else []
    notices += [take_out(data_id, file, progress) for file in files_out]
    with workspace().using(data_id) as store:
        store.settle()
        if keep_days is not None:
            store.keep_days(keep_days or None)
        manifest, entry = store.manifest, workspace().dataset(data_id)
    if manifest.damage and damage_notice(manifest) not in notices:
        notices.insert(0, damage_notice(manifest))
    if question := retention_notice(entry.name, manifest):
        notices.append(question)
    return {
        "name": entry.name,
        **entry.counts,
        "days": len(entry.days),
        "first": entry.first and f"{entry.first:%Y-%m-%dT%H:%M:%SZ}",
        "last": entry.last and f"{entry.last:%Y-%m-%dT%H:%M:%SZ}",
        "stray_reports": entry.stray_reports,
        "keep_days": entry.keep_days,
        "rows_read": manifest.summary.rows_read,
        "dropped": dict(manifest.summary.dropped),
        "files": files_in(manifest),
        "notices": notices,
    }


def add_sample(key: str) -> str:
    """The whole sample's data set, imported unless the workspace already has it."""
    with _lock:
        data_id = workspace().recall(f"sample/{key}")
        if data_id not in [entry.id for entry in workspace().datasets()]:
            sample = SAMPLES[key]
            data_id = add_data(read(sample.path), sample.title, sample.origin)
            workspace().remember(f"sample/{key}", data_id)
            workspace().remember(f"chart/{data_id}", key)  # which stays, whatever is added to the data set
        return data_id


def sample_in(data_id: str | None) -> str | None:
    """The key of the sample that this data set is, if it is one."""
    return next((key for key in SAMPLES if data_id and workspace().recall(f"sample/{key}") == data_id), None)


def prepare_first_visit() -> None:
    """Once per workspace: import the Gdansk sample and train the default model on it."""
    with _lock:
        if not workspace().recall("visited"):
            only_the_sample = all(sample_in(entry.id) == "gdansk" for entry in workspace().datasets())
            if only_the_sample and not workspace().models():
                train_and_save(open_data(add_sample("gdansk")), Settings(), silent, is_default=True)
            workspace().remember("visited", True)
