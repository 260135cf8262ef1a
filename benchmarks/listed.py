"""What reaches the list: simulated manoeuvres planted in real traffic, and the ordinary passages.

    python -m benchmarks.listed FILE...

Each file is one water, judged with default figures from the others. In each round, one passage for each kind
is replaced by its altered copy, and the model learns from that traffic, as `trajad cases` would.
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

ROUNDS = 12


def is_listed(findings: pl.DataFrame, spans: pl.DataFrame) -> pl.Series:
    """For rows of `mmsi, start, end`."""
    listed = join_cases(findings).filter(pl.col("set_aside").is_null())["findings"].explode().struct.unnest()
    met = spans.with_row_index().join(listed.filter(pl.col("set_aside").is_null()), "mmsi")
    met = met.filter(pl.col("start") <= pl.col("end_right"), pl.col("start_right") <= pl.col("end"))
    return pl.int_range(len(spans), eager=True).is_in(met["index"].implode())


def reports_of(tracks: Trajectories) -> pl.DataFrame:
    """Each ship keeps its type."""
    ships = tracks.table.select(pl.col("mmsi", "ship_type").cast(pl.String))[ragged.owners(tracks.offsets)]
    return ships.with_columns(time=as_times(tracks.time_s), lat=tracks.lat, lon=tracks.lon)


def with_manoeuvres(tracks: Trajectories, seed: int) -> tuple[Traffic, pl.DataFrame]:
    """The traffic, and the `kind, mmsi, start, end` of each manoeuvre and each ordinary passage."""
    shuffled = tracks.table.with_row_index().sample(fraction=1, shuffle=True, seed=seed)
    rows = shuffled.unique("mmsi", keep="first", maintain_order=True)["index"].to_list()
    planted = {
        (row, kind): plant(tracks.take([row]), kind, seed) for row, kind in zip(rows, KINDS, strict=False)
    }
    planted = {key: copy for key, copy in planted.items() if len(copy.trajectories)}
    ordinary = tracks.take(np.setdiff1d(np.arange(len(tracks)), [row for row, _ in planted]))
    spans = [ordinary.table.select("mmsi", "start", "end", kind=pl.lit("ordinary"))] + [
        copy.trajectories.table.select(
            "mmsi", start=as_times(copy.odd_start_s), end=as_times(copy.odd_end_s), kind=pl.lit(kind)
        )
        for (_, kind), copy in planted.items()
    ]
    reports = [reports_of(each) for each in (ordinary, *(copy.trajectories for copy in planted.values()))]
    return load(pl.concat(reports)), pl.concat(spans)


def shares(tracks: Trajectories) -> dict[str, float]:
    rounds = []
    for seed in range(ROUNDS):
        traffic, spans = with_manoeuvres(tracks, seed)
        run = train(traffic.trajectories, scores_only=True)
        found = search(parts_of(traffic), Waters(EventSettings()), run)
        rounds.append(spans.select("kind", listed=is_listed(found.findings, spans)))
    by_kind = pl.concat(rounds).group_by("kind", maintain_order=True).mean()
    return {"all manoeuvres": by_kind["listed"][1:].mean(), **dict(by_kind.rows())}


if __name__ == "__main__":
    waters = {Path(path).stem: importing.read(path, None) for path in sys.argv[1:]}
    tallies = {name: tally(traffic, find_events(traffic)) for name, traffic in waters.items()}
    for name, traffic in waters.items():
        others = [its for other, its in tallies.items() if other != name]
        figures = figures_of(others) if others else rarity.default_figures()
        with patch.object(rarity, "default_figures", return_value=figures):
            listed = shares(traffic.trajectories)
        print(name, ", ".join(f"{kind} {share:.1%}" for kind, share in listed.items()), flush=True)
