"""Parquet and GeoParquet."""

import json
from collections.abc import Collection
from pathlib import Path

import polars as pl

from trajad_core.ais.formats.nested import flattened
from trajad_core.ais.formats.table import BATCH_ROWS, HEAD_ROWS, Batches, Table, picked


def open_parquet(path: Path, name: str) -> Table:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    total = scan.select(pl.len()).collect().item()
    geo = json.loads(pl.read_parquet_metadata(path).get("geo", "null"))
    nested = not geo and any(kind.is_nested() for kind in scan.collect_schema().values())
    notes: list[str] = []

    def frames(batch_rows: int, columns: list[str] | None = None) -> Batches:
        if geo:
            from trajad_core.ais.formats.geometry import Vertices, geoparquet_points

            vertices = Vertices(name)
        wanted = scan.select(pl.selectors.by_name(columns)) if columns and not (geo or nested) else scan
        for start in range(0, max(total, 1), batch_rows):
            frame = wanted.slice(start, batch_rows).collect()
            frame = flattened(frame, name, notes.append) if nested else frame
            share = min((start + batch_rows) / max(total, 1), 1)
            yield geoparquet_points(frame, geo, vertices) if geo else frame, share

    def batches(columns: list[str], _: Collection[str]) -> Batches:
        return ((picked(frame, columns), share) for frame, share in frames(2 * BATCH_ROWS, columns))

    head, _ = next(frames(HEAD_ROWS))
    return Table(name, head.head(HEAD_ROWS), batches, notes=notes)
