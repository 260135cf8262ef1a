"""`trajad score` for an archive. A trajectory's score depends on the model alone, so parts score apart."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import polars as pl
import shapely

from trajad_core.ais.lines import lines_of
from trajad_core.ais.options import ImportOptions
from trajad_core.ais.summary import Summary
from trajad_core.batch.archive import Part, open_archive, stage
from trajad_core.batch.batching import Batching
from trajad_core.batch.work import working
from trajad_core.model import file
from trajad_core.model.model import Model
from trajad_core.progress import Progress, part, silent
from trajad_core.tables import GEOMETRY, check_output, is_map, write_parts

_model_in = lru_cache(maxsize=1)(file.load)  # the file is named by its content


def score_archive(
    paths: Sequence[Path],
    output: Path,
    model: Model,
    options: ImportOptions,
    batching: Batching,
    progress: Progress = silent,
) -> tuple[pl.DataFrame, Summary]:
    """Write one row per trajectory. Returns its `flagged`, `p_value` and `outside_share`, and the summary."""
    with working(check_output(output, paths), batching, progress) as work:
        archive = open_archive(paths, options, work, part(progress, 0, 0.5))
        if not archive.summary.trajectories:
            model.assess(archive.parts[0].traffic().trajectories)  # raises, as for a small file
        shared = (work.share(file.to_bytes(model)), is_map(output))
        scored = work.map(score, archive.parts, *shared, progress=stage(progress, 0.5, 0.95, "Scoring"))
        tables = [
            pl.scan_parquet(done.folder / "scores.parquet", glob=False, hive_partitioning=False)
            for done in scored
            if done.result
        ]
        progress(0.95, f"Writing {output.name}")
        with work.writing(output) as draft:
            write_parts(tables, draft)
        return pl.concat(tables).select("flagged", "p_value", "outside_share").collect(), archive.summary


def score(folder: Path, part: Part, model: Path, drawn: bool) -> int:
    trajectories = part.traffic().trajectories
    if len(trajectories):
        table = _model_in(model).score(trajectories)
        if drawn:
            table = table.with_columns(pl.Series(GEOMETRY, shapely.to_wkb(lines_of(trajectories)), pl.Binary))
        table.write_parquet(folder / "scores.parquet")
    return len(trajectories)
