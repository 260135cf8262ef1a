"""Joining days that were cleaned again to the stored days on either side, so that voyages keep their ids.

The cleaning has also seen the days next to those that are rewritten. So the same reports have two labels
there, a stored one and a new one, and the labels can be matched. All arguments are tables of `hours_of`.
"""

import polars as pl

TRACK = ("mmsi", "track")


def stored_tracks(new_before: pl.DataFrame, stored_before: pl.DataFrame) -> dict[tuple[str, int], int]:
    """For ships that share an MMSI: the stored track that each new track continues, where they differ."""
    matched = _last(new_before).join(
        stored_before, on=["mmsi", "end", "end_lat", "end_lon"], suffix="_stored"
    )
    swapped = matched.filter((pl.col("track") != pl.col("track_stored")).any().over("mmsi"))
    numbers: dict[tuple[str, int], int] = {}
    for (mmsi,), pairs in swapped.sort("end").group_by("mmsi"):
        by_stored = dict(pairs.select("track_stored", "track").iter_rows())
        chosen = {new: stored for stored, new in by_stored.items()}
        # Tracks whose numbers are taken get the numbers that were given up.
        chosen |= zip(
            sorted(by_stored.keys() - chosen.keys()), sorted(chosen.keys() - by_stored.keys()), strict=True
        )
        numbers |= {(str(mmsi), new): stored for new, stored in chosen.items()}
    return numbers


def ids_continued(new_before: pl.DataFrame, stored_before: pl.DataFrame) -> dict[str, str]:
    """New id -> stored id, for voyages that began before the rewritten days."""
    matched = _last(new_before).join(stored_before, on=[*TRACK, "end"], suffix="_stored")
    return _differing(matched, "trajectory_id", "trajectory_id_stored")


def ids_outdated(new_after: pl.DataFrame, stored_after: pl.DataFrame) -> dict[str, str]:
    """Stored id -> new id, for voyages after the rewritten days whose beginning has moved."""
    first = stored_after.sort("start").unique(TRACK, keep="first")
    matched = first.join(new_after, on=[*TRACK, "start"], suffix="_new")
    return _differing(matched, "trajectory_id", "trajectory_id_new")


def with_ids(table: pl.DataFrame, ids: dict[str, str]) -> pl.DataFrame:
    if not ids:
        return table
    voyages = table["trajectory_id"].rle().struct.unnest()
    renamed = voyages["value"].cast(pl.String).replace(ids).cast(pl.Categorical)
    return table.with_columns(trajectory_id=renamed.gather(table["trajectory_id"].rle_id()))


def with_tracks(table: pl.DataFrame, numbers: dict[tuple[str, int], int]) -> pl.DataFrame:
    if not numbers:
        return table
    schema = {"mmsi": pl.Categorical(), "track": pl.UInt8(), "stored": pl.UInt8()}
    stored = pl.DataFrame([(*track, number) for track, number in numbers.items()], schema, orient="row")
    both = table.join(stored, on=TRACK, how="left", maintain_order="left")
    return both.with_columns(track=pl.coalesce("stored", "track")).drop("stored")


def _last(hours: pl.DataFrame) -> pl.DataFrame:
    return hours.sort("end").unique(TRACK, keep="last")


def _differing(matched: pl.DataFrame, old: str, new: str) -> dict[str, str]:
    return dict(matched.select(old, new).filter(pl.col(old) != pl.col(new)).iter_rows())
