"""Data sets of format 1: all reports in one file."""

import json
from pathlib import Path

import polars as pl

from trajad_core.ais.summary import Summary
from trajad_core.ais.traffic import Traffic
from trajad_core.store.pieces import Damaged

FILES = ("summary.json", "reports.parquet", "wild_fixes.parquet")


def read_format_1(folder: Path) -> Traffic:
    try:
        summary = Summary.from_dict(json.loads((folder / FILES[0]).read_bytes())["summary"])
        reports, wild_fixes = (
            pl.scan_parquet(folder / name, glob=False).cast({pl.String: pl.Categorical}).collect()
            for name in FILES[1:]
        )
    except (
        ValueError,
        TypeError,
        KeyError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        raise Damaged(folder) from error
    return Traffic(reports, summary, wild_fixes)
