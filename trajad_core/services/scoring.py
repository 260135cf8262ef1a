"""`trajad score`, for files of any size."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl
import shapely

from trajad_core.ais.options import ImportOptions
from trajad_core.ais.summary import Summary
from trajad_core.ais.trajectories import Trajectories
from trajad_core.model import file
from trajad_core.model.model import Model
from trajad_core.progress import Progress, part, silent
from trajad_core.shapes import lines_of
from trajad_core.store.archive import opened
from trajad_core.store.parts import Part
from trajad_core.store.work import Batching, Shared, stage
from trajad_core.tables import GEOMETRY, check_output, is_map


def score_archive(
    paths: Sequence[Path],
    output: Path,
    model: Model,
    options: ImportOptions,
    batching: Batching,
    progress: Progress = silent,
) -> tuple[pl.DataFrame, Summary]:
    """Write one row per trajectory. Returns its `flagged`, `p_value` and `outside_share`, and the summary."""
    with opened(paths, check_output(output, paths), options, batching, part(progress, 0, 0.5)) as read:
        if read.work and read.summary.trajectories:
            shared, scoring = (
                read.work.share(model, file.to_bytes, file.from_bytes),
                stage(progress, 0.5, 0.95, "Scoring"),
            )
            tables = [
                pl.scan_parquet(done.folder / "scores.parquet", glob=False, hive_partitioning=False)
                for done in read.work.map(score, read.parts, shared, is_map(output), progress=scoring)
                if done.result
            ]
        else:  # taken out of the list, to free the reports. Without trajectories, the model says so.
            trajectories = read.parts.pop().traffic().trajectories
            tables = [_scores(trajectories, model, is_map(output), part(progress, 0.5, 0.95)).lazy()]
        progress(0.95, f"Writing {output.name}")
        read.write(tables, output)
        return pl.concat(tables).select("flagged", "p_value", "outside_share").collect(), read.summary


def score(folder: Path, ships: Part, model: Shared[Model], drawn: bool) -> int:
    """A trajectory's score depends on the model alone, so parts are scored apart."""
    if len(trajectories := ships.traffic().trajectories):
        _scores(trajectories, model.value, drawn, silent).write_parquet(folder / "scores.parquet")
    return len(trajectories)


def _scores(trajectories: Trajectories, model: Model, drawn: bool, progress: Progress) -> pl.DataFrame:
    table = model.score(trajectories, progress)
    if drawn:
        return table.with_columns(pl.Series(GEOMETRY, shapely.to_wkb(lines_of(trajectories)), pl.Binary))
    return table
