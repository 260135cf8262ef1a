"""What reaches the list: simulated manoeuvres planted in real traffic, and the ordinary passages.

    python -m benchmarks.listed FILE...

Each file is one water, judged with default figures from the others. The model learns from half its ships,
and the passages of the other half are tested.
"""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

from benchmarks.default_figures import figures_of, tally
from trajad_core import ragged
from trajad_core.ais.loading import load
from trajad_core.ais.traffic import Traffic
from trajad_core.ais.trajectories import Trajectories, as_times
from trajad_core.calibration.manoeuvres import KINDS, plant
from trajad_core.cases.finding import join_cases
from trajad_core.engine import Waters, find_events, parts_of, search
from trajad_core.events.settings import EventSettings
from trajad_core.model.training import train
from trajad_core.services import importing
from trajad_core.waters import rarity

PLANTED_PER_KIND = 20  # many more would be each other's precedents


def share_listed(findings: pl.DataFrame, spans: pl.DataFrame) -> float:
    """Of rows of `mmsi, start, end`."""
    listed = join_cases(findings).filter(pl.col("set_aside").is_null())["findings"].explode().struct.unnest()
    met = spans.with_row_index().join(listed.filter(pl.col("set_aside").is_null()), "mmsi")
    met = met.filter(pl.col("start") <= pl.col("end_right"), pl.col("start_right") <= pl.col("end"))
    return met["index"].n_unique() / len(spans)


def as_traffic(tracks: Trajectories) -> Traffic:
    """Each ship keeps its type."""
    ships = tracks.table.select(pl.col("mmsi", "ship_type").cast(pl.String))[ragged.owners(tracks.offsets)]
    return load(ships.with_columns(time=as_times(tracks.time_s), lat=tracks.lat, lon=tracks.lon))


def shares(traffic: Traffic) -> dict[str, float]:
    tracks, rng = traffic.trajectories, np.random.default_rng(0)
    is_taught = tracks.table["mmsi"].cast(pl.String).rank("dense").to_numpy() % 2 == 0
    model, tested = (
        train(tracks.take(np.flatnonzero(is_taught))).model,
        tracks.take(np.flatnonzero(~is_taught)),
    )
    ordinary = search(parts_of(traffic), Waters(EventSettings()), model)
    spans = tested.table.select(pl.col("mmsi").cast(pl.String), "start", "end")
    result = {"ordinary": share_listed(ordinary.findings, spans)}
    for kind in KINDS:
        planted = plant(tested.take(rng.permutation(len(tested))[:PLANTED_PER_KIND]), kind)
        if len(planted.trajectories):
            found = search(parts_of(as_traffic(planted.trajectories)), ordinary.waters, model, learn=False)
            spans = planted.trajectories.table.select(
                pl.col("mmsi").cast(pl.String),
                start=as_times(planted.odd_start_s),
                end=as_times(planted.odd_end_s),
            )
            result[kind] = share_listed(found.findings, spans)
    return result


if __name__ == "__main__":
    waters = {Path(path).stem: importing.read(path, None) for path in sys.argv[1:]}
    tallies = {name: tally(traffic, find_events(traffic)) for name, traffic in waters.items()}
    for name, traffic in waters.items():
        others = [its for other, its in tallies.items() if other != name]
        figures = figures_of(others) if others else rarity.default_figures()
        with patch.object(rarity, "default_figures", return_value=figures):
            print(
                name, ", ".join(f"{kind} {share:.1%}" for kind, share in shares(traffic).items()), flush=True
            )
