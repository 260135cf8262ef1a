"""Importing files into the workspace, where a question or a fault in them is an outcome like any other."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from trajad_core.ais.columns.layout import Preview
from trajad_core.ais.loading import assemble, read_rows
from trajad_core.ais.options import ImportOptions, Question
from trajad_core.errors import Cancelled, TrajadError
from trajad_core.progress import Progress, part
from trajad_core.samples import SAMPLES
from trajad_core.services.opened import open_data, workspace
from trajad_core.services.samples import add_sample
from trajad_core.services.training import ensure_a_model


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
    preview: Preview | None = None
    data_id: str | None = None  # None unless it succeeded
    problem: str | None = None
    asks_about: str | None = None  # see Question


def import_files(source: FileSource, options: ImportOptions, progress: Progress) -> ImportAttempt:
    """Save the files as a data set, and start training its default model."""
    attempt = ImportAttempt(source, options)
    try:
        if source.key in SAMPLES and options == ImportOptions():
            data_id = add_sample(source.key)
        else:
            # The two stages of `load`, because the first rows are wanted even if the second fails.
            with source.paths() as paths:
                rows = read_rows(paths, options, part(progress, 0, 0.6))
            attempt = replace(attempt, preview=rows.preview)
            traffic = assemble(rows, options, part(progress, 0.6, 0.85))
            del rows
            progress(0.85, "Saving")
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
