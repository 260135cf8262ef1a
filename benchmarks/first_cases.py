"""Plots the first cases of any AIS files, for judging them by eye.

    python -m benchmarks.first_cases FILE... --output FOLDER [--first 10] [--each-left-out]

Each file is one water, and gets a PNG for each case and its whole list as CSV. With --each-left-out, the
default figures for each water are made from the other files alone.
"""

import argparse
import textwrap
from datetime import timedelta
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.default_figures import figures_of, tally
from trajad_core.ais.traffic import Traffic
from trajad_core.engine import find_events, parts_of
from trajad_core.events.settings import default_settings
from trajad_core.geo import NM_PER_DEGREE, moved, offset_nm
from trajad_core.services import importing
from trajad_core.services.cases import brief
from trajad_core.store.archive import Opened
from trajad_core.units import STEERAGE_KN
from trajad_core.waters import rarity
from trajad_core.waters.shore import land_around

AROUND = timedelta(hours=3)
CLOSE_NM, WIDER = 1.5, 6  # the least reach of the close map, and how much wider the other is
MOST_DOTS, LAND_DOTS = 30_000, 120


def draw_map(
    axes: Axes, reports: pl.DataFrame, ships: list[pl.DataFrame], case: Any, reach_nm: float
) -> None:
    def miles(rows: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        return offset_nm(case["lat"], case["lon"], rows["lat"].to_numpy(), rows["lon"].to_numpy())

    east, north = np.meshgrid(*[np.linspace(-reach_nm, reach_nm, LAND_DOTS)] * 2)
    land = land_around(*moved(case["lat"], case["lon"], east.ravel(), north.ravel()), 0)[0]
    axes.contourf(east, north, land.reshape(east.shape), [0.5, 1], colors="wheat")
    others = reports.filter((pl.col("lat") - case["lat"]).abs() < reach_nm / NM_PER_DEGREE)
    others = others.filter(np.abs(miles(others)[0]) < reach_nm, ~pl.col("mmsi").is_in(case["ships"]))
    others = others.gather_every(len(others) // MOST_DOTS + 1)
    colours = np.where(others["sog"].to_numpy() < STEERAGE_KN, "darkorange", "0.65")
    axes.scatter(*miles(others), s=3, c=colours, linewidths=0)
    for track, colour in zip(ships, ("tab:blue", "tab:green"), strict=False):
        axes.plot(*miles(track), ".-", color=colour, linewidth=0.7, markersize=3)
    during = ships[0].filter(pl.col("time").is_between(case["start"], case["end"]))
    axes.plot(*miles(during), ".-", color="red", linewidth=1, markersize=4)
    axes.plot(*miles(ships[0].head(1)), "ks", 0, 0, "k+")
    axes.set(xlim=(-reach_nm, reach_nm), ylim=(-reach_nm, reach_nm), aspect=1, xlabel="nm")


def draw(reports: pl.DataFrame, case: Any) -> Figure:
    around = max(AROUND, (case["end"] - case["start"]) / 2)
    then = reports.filter(pl.col("time").is_between(case["start"] - around, case["end"] + around))
    ships = [then.filter(pl.col("mmsi") == mmsi) for mmsi in case["ships"][:2]]
    during = ships[0].filter(pl.col("time").is_between(case["start"], case["end"]))
    extent_nm = np.abs(
        offset_nm(case["lat"], case["lon"], during["lat"].to_numpy(), during["lon"].to_numpy())
    )
    reach_nm = max(CLOSE_NM, 1.3 * extent_nm.max(initial=0))

    figure = Figure((15, 6), layout="constrained")
    wide, close, speeds = figure.subplots(1, 3)
    draw_map(wide, reports, ships, case, WIDER * reach_nm)
    draw_map(close, reports, ships, case, reach_nm)
    wide.set_title("Red: the case. Square: where the track shown begins", fontsize=9)
    close.set_title("Other ships at any time: grey under way, orange stopped", fontsize=9)
    for track, colour in zip(ships, ("tab:blue", "tab:green"), strict=False):
        hours = (track["time"] - case["start"]).dt.total_seconds() / 3600
        speeds.plot(hours, track["sog"], ".-", color=colour, linewidth=0.5, markersize=3)
    speeds.axvspan(0, (case["end"] - case["start"]) / timedelta(hours=1), color="red", alpha=0.15)
    speeds.set(xlabel="hours from the start of the case", ylabel="kn", ylim=0)
    given = (during if len(during) else ships[0]).select(
        pl.selectors.by_name("ship_type", "length", "status", require_all=False).drop_nulls().first()
    )
    about = ", ".join(
        f"{name} {x:.0f}" if name == "length" else x for name in given.columns if (x := given[name][0])
    )
    title = f"{case['rank']}. {case['mmsi']} ({about or 'no particulars'}), {case['start']:%d %b %Y}. "
    figure.suptitle(textwrap.fill(title + case["sentence"], 180), fontsize=10)
    return figure


def plot_first_cases(traffic: Traffic, stem: Path, first: int) -> None:
    briefing = brief(
        Opened(parts_of(traffic), traffic.summary), None, default_settings(traffic.summary.sparse)
    )
    cases = briefing.table()
    cases.with_columns(pl.col("kinds", "ships").list.join(",")).write_csv(f"{stem}.csv")
    for case in cases.head(first).to_dicts():
        draw(traffic.reports, case).savefig(f"{stem}-{case['rank']:02d}.png", dpi=90)
    print(f"{stem.name}: {len(cases)} listed", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--first", type=int, default=10)
    parser.add_argument("--each-left-out", action="store_true")
    asked = parser.parse_args()
    asked.output.mkdir(parents=True, exist_ok=True)
    waters = {path: importing.read(path, None) for path in asked.files}
    tallies = {path: tally(its, find_events(its)) for path, its in waters.items() if asked.each_left_out}
    for path, traffic in waters.items():
        others = [its for other, its in tallies.items() if other != path]
        figures = figures_of(others) if others else rarity.default_figures()
        with patch.object(rarity, "default_figures", return_value=figures):
            plot_first_cases(traffic, asked.output / path.name.partition(".")[0], asked.first)


if __name__ == "__main__":
    main()
