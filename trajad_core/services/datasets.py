"""Importing files into the workspace, where a question or a fault in them is an outcome like any other."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from trajad_core.ais.columns.layout import Preview
from trajad_core.ais.loading import Rows, assemble, read_rows
from trajad_core.ais.options import ImportOptions, Question
from trajad_core.errors import Cancelled, TrajadError
from trajad_core.progress import Progress, part
from trajad_core.samples import SAMPLES
from trajad_core.services import growing
from trajad_core.services.opened import open_data, workspace
from trajad_core.services.samples import add_sample, sample_in
from trajad_core.services.training import ensure_a_model
from trajad_core.words import count_text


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
                attempt = replace(attempt, added=_add(data_id, rows, part(progress, 0.5, 1)))
            else:
                traffic = assemble(rows, options, part(progress, 0.5, 0.8))
                del rows
                progress(0.8, "Saving")
                data_id = workspace().add_dataset(traffic, source.name, source.origin, options.to_dict())
                del traffic
    except Cancelled:
        raise
    except Question as question:
        return replace(attempt, preview=question.preview, problem=str(question), asks_about=question.about)
    except (TrajadError, OSError) as error:
        return replace(attempt, problem=str(error))
    ensure_a_model(open_data(data_id))
    return replace(attempt, data_id=data_id)


def _add(data_id: str, rows: Rows, progress: Progress) -> str:
    revision = workspace().dataset(data_id).revision
    try:
        growth = growing.add(data_id, rows, progress)
    except Cancelled:
        if workspace().dataset(data_id).revision == revision:
            raise
        return "The reports were added before you cancelled."
    finally:
        if (sample := sample_in(data_id)) and workspace().dataset(data_id).revision != revision:
            workspace().remember(f"sample/{sample}", None)  # its button gives the sample as shipped
    if not growth.new_reports:
        return "The data set already had these reports."
    return (
        f"Added {count_text(growth.new_reports, 'report')}, with {count_text(growth.new_cases, 'new case')}."
    )
