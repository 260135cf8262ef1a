"""Copies of one voyage under several ids are one witness, so a search sees only one of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from trajad_core.ais.traffic import Traffic
from trajad_core.store.parts import InMemory, Part
from trajad_core.words import count_text

MOSTLY = 0.8  # of an id's hours under way. Ships that a spoofer puts on one track share only some


@dataclass(frozen=True)
class _WithoutCopies:
    whole: Part
    copies: list[str]

    def traffic(self) -> Traffic:
        traffic, is_kept = self.whole.traffic(), ~pl.col("mmsi").is_in(self.copies)
        return replace(traffic, reports=traffic.reports.filter(is_kept), uncleaned=None)


def without_copies(parts: Sequence[Part]) -> tuple[Sequence[Part], list[str]]:
    """The parts, and a note if any id was left out of them."""
    if not parts:
        return parts, []
    if len(parts) == 1:  # which is then read only once
        parts = [InMemory(parts[0].traffic())]
    hours = pl.concat(_hours_under_way(each.traffic()) for each in parts)
    hours = hours.with_columns(own=pl.len().over("mmsi")).sort("own", "mmsi", descending=[True, False])
    repeats = hours.filter(~pl.col("digest").is_first_distinct())
    copies = sorted(set(repeats.filter(pl.len().over("mmsi") >= MOSTLY * pl.col("own"))["mmsi"]))
    if not copies:
        return parts, []
    note = (
        f"{count_text(len(copies), 'id')} only repeated the times and positions of another, so each such "
        f"voyage was judged once. The first that was left out is {copies[0]}."
    )
    return [_WithoutCopies(each, copies) for each in parts], [note]


def _hours_under_way(traffic: Traffic) -> pl.DataFrame:
    """A `digest` of the times and positions of each `mmsi` in each hour in which it sailed."""
    reports = traffic.reports if traffic.timed else traffic.reports.clear()
    hour = reports["time"].dt.epoch("s").to_numpy() // 3600
    ship = reports["mmsi"].to_physical().to_numpy()
    first = np.flatnonzero(np.diff(hour, prepend=-1) | (np.diff(ship, prepend=ship[:1]) != 0))
    last = np.append(first[1:], len(ship))[: len(first)] - 1
    ends = [reports.select("time", "lat", "lon")[at] for at in (first, (first + last) // 2, last)]
    digest = pl.DataFrame(
        {f"{name}{n}": end[name] for n, end in enumerate(ends) for name in end.columns}
    ).hash_rows()
    has_sailed = (ends[0]["lat"] - ends[2]["lat"]).abs() + (ends[0]["lon"] - ends[2]["lon"]).abs() > 0.02
    hours = pl.DataFrame({"mmsi": reports["mmsi"].gather(first).cast(pl.String), "digest": digest})
    return hours.filter(has_sailed & pl.Series(last - first >= 2))
