"""A study as CSV tables."""

import io
import zipfile
from dataclasses import asdict
from pathlib import Path

import polars as pl

from trajad_core.study.advice import recommend
from trajad_core.study.conclusions import conclusions
from trajad_core.study.results import StudyResults
from trajad_core.tables import table_bytes, write_table


def frames(results: StudyResults) -> dict[str, pl.DataFrame]:
    """By file name."""
    advice = recommend(results)
    verdicts = [asdict(each) | {"measure": each.measure.title} for each in conclusions(results)]
    return {
        **{f"table_{table.number}.csv": table.frame() for table in results.tables},
        "ranking.csv": results.frame(results.finalists),
        "recommendation.csv": results.frame([advice.settings]).with_columns(
            why=pl.lit(advice.why), scope=pl.lit(results.scope)
        ),
        "conclusions.csv": pl.DataFrame(verdicts),
        "cells.csv": results.frame(list(results.outcomes)),
    }


def write(results: StudyResults, folder: Path) -> list[str]:
    """Returns the files' names."""
    tables = frames(results)
    for name, frame in tables.items():
        write_table(frame, folder / name)
    return list(tables)


def zipped(results: StudyResults) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, frame in frames(results).items():
            archive.writestr(name, table_bytes(frame, "csv"))
    return content.getvalue()
