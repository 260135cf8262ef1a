"""A case keeps its id while data arrives and its episode grows."""

import polars as pl

SLACK = pl.duration(minutes=30)  # further reports can move the start or the end of an episode by this much


def with_known_ids(cases: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """`cases`, where each that continues a known case has that one's `case_id`.

    Both tables have `case_id, mmsi, other_mmsi, start, end`. A case continues one that has the same id, or
    else a ship in common and a span that meets its own. No id is given twice.
    """
    if cases.is_empty() or known.is_empty():
        return cases
    meets = (pl.col("start") <= pl.col("end_known") + SLACK) & (
        pl.col("start_known") <= pl.col("end") + SLACK
    )
    same_id = pl.col("case_id") == pl.col("case_id_known")
    overlap = pl.min_horizontal("end", "end_known") - pl.max_horizontal("start", "start_known")
    pairs = (
        _by_ship(cases)
        .join(_by_ship(known), on="ship", suffix="_known")
        .filter(same_id | meets)
        .group_by("case_id", "case_id_known")
        .agg(ships_in_common=pl.len(), overlap=overlap.first())
        .sort(same_id, "ships_in_common", "overlap", "case_id", "case_id_known", descending=True)
    )
    ids: dict[str, str] = {}
    taken: set[str] = set()
    for case_id, known_id in pairs.select("case_id", "case_id_known").iter_rows():
        if case_id not in ids and known_id not in taken:
            ids[case_id] = known_id
            taken.add(known_id)
    return cases.with_columns(pl.col("case_id").replace(ids))


def _by_ship(cases: pl.DataFrame) -> pl.DataFrame:
    ships = cases.select("case_id", "start", "end", ship=pl.concat_list("mmsi", "other_mmsi"))
    return ships.explode("ship").drop_nulls("ship")
