"""`trajad who` for an archive. A part holds whole ships, so parts are asked apart."""

from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from trajad_core.ais.options import ImportOptions
from trajad_core.ais.summary import Summary
from trajad_core.ais.traffic import Traffic
from trajad_core.batch.archive import open_archive
from trajad_core.batch.batching import Batching
from trajad_core.batch.work import working
from trajad_core.progress import Progress, part, silent
from trajad_core.store.who import NEAREST_FIRST


def who_in_archive(
    paths: Sequence[Path],
    output: Path,
    options: ImportOptions,
    ask: Callable[[Traffic], pl.DataFrame],
    batching: Batching,
    progress: Progress = silent,
) -> tuple[pl.DataFrame, Summary]:
    """`ask` gives the table of `who_was_here`. `output` only places the work folder."""
    with working(output, batching, progress) as work:
        archive = open_archive(paths, options, work, part(progress, 0, 0.9))
        progress(0.9, "Following each ship")
        return pl.concat(ask(each.traffic()) for each in archive.parts).sort(NEAREST_FIRST), archive.summary
