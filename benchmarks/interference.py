"""GNSS interference, simulated into real traffic in several forms, as a file and as a live feed.

    python -m benchmarks.interference FILE... [--feed] [--forms lost frozen] [--seed 0] [--days 3]

Each file is one water. The interference lasts two hours, where and when most ships are under way. One ship
that keeps sound positions really stops nearby meanwhile. Where passages are too thinly spread to meet,
`--days` replays them all within so many days.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl

from trajad_core import geo
from trajad_core.ais.loading import load, read_rows
from trajad_core.ais.options import ImportOptions
from trajad_core.ais.traffic import Traffic
from trajad_core.engine import parts_of
from trajad_core.events.settings import default_settings
from trajad_core.services import growing
from trajad_core.services.cases import brief
from trajad_core.services.findings import ledger_of
from trajad_core.services.opened import workspace
from trajad_core.services.watch import searcher
from trajad_core.services.watch.status import Status
from trajad_core.store.archive import Opened

FORMS = ("lost", "frozen", "scattered", "spot", "circle", "shifted", "mixed")
MINUTE = timedelta(minutes=1)
AFFECTED_FROM_NM, AFFECTED_REPORTS = 0.1, 3  # a ship at a berth whose position freezes shows nothing
STOP = 90 * MINUTE


@dataclass(frozen=True)
class Interference:
    lat: float
    lon: float
    start: datetime
    form: str = "lost"
    lasts: timedelta = 120 * MINUTE
    reach_nm: float = 12.0
    thrown_nm: float = 15.0
    scatter_nm: float = 0.5
    seed: int = 0

    def reaches(self, reports: pl.DataFrame) -> pl.Series:
        away_nm = geo.distance_nm(self.lat, self.lon, reports["lat"].to_numpy(), reports["lon"].to_numpy())
        return reports["time"].is_between(self.start, self.start + self.lasts) & pl.Series(
            away_nm < self.reach_nm
        )

    def spoils(self, reports: pl.DataFrame, spared: Any = None) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The reports as they are then sent, and the `mmsi` and `start` of each ship that is affected."""
        reports, rng = reports.sort("mmsi", "time"), np.random.default_rng(self.seed)
        is_hit = self.reaches(reports) & reports["mmsi"].ne_missing(spared)
        hit = reports.with_columns(visit=pl.struct("mmsi", is_hit.alias("is_hit")).rle_id()).filter(is_hit)
        form = hit.select(pl.col("mmsi").rank("dense") % 5).to_series().to_numpy()
        form = np.array(FORMS)[form] if self.form == "mixed" else np.full(len(hit), self.form)
        lat, lon = hit["lat"].to_numpy(), hit["lon"].to_numpy()
        bearing, noise = np.exp(2j * np.pi * rng.random()), rng.normal(size=(2, len(hit)))
        spot = geo.moved(self.lat, self.lon, self.thrown_nm * bearing.real, self.thrown_nm * bearing.imag)
        turned = hit["time"].dt.epoch("s").to_numpy() / 3600 * 20  # 20 kn round a circle of 1 nm
        false: dict[str, Any] = {
            "lost": (91.0, 181.0),
            "frozen": hit.select(pl.col("lat", "lon").first().over("visit")).to_numpy().T,
            "scattered": geo.moved(lat, lon, *(self.scatter_nm * noise)),
            "spot": geo.moved(*spot, *(0.01 * noise)),
            "circle": geo.moved(*spot, np.cos(turned), np.sin(turned)),
            "shifted": geo.moved(lat, lon, self.thrown_nm * bearing.real, self.thrown_nm * bearing.imag),
        }
        is_form = [form == name for name in false]
        seen = [np.select(is_form, [each[axis] for each in false.values()]).round(5) for axis in (0, 1)]
        sent = hit.drop("visit").with_columns(lat=seen[0], lon=seen[1])
        if "sog" in sent.columns:
            sog = np.select(
                [form == "lost", form == "spot", form == "circle"], [102.3, 0, 20], hit["sog"].to_numpy()
            )
            sent = sent.with_columns(pl.Series("sog", sog, nan_to_null=True).cast(sent["sog"].dtype))
        wrong = hit.filter(geo.distance_nm(lat, lon, *seen) > AFFECTED_FROM_NM)
        affected = (
            wrong.group_by("mmsi")
            .agg(pl.len(), start=pl.min("time"))
            .filter(pl.col("len") >= AFFECTED_REPORTS)
        )
        return pl.concat([reports.filter(~is_hit), sent]).sort("time", "mmsi"), affected.drop("len")


def with_a_stop(reports: pl.DataFrame, mmsi: str, start: datetime) -> pl.DataFrame:
    """The ship lies where it was at `start`, with a GPS's noise, and then sails on."""
    own = reports.filter(mmsi=mmsi).sort("time")
    before, after = own.filter(pl.col("time") <= start), own.filter(pl.col("time") > start)
    waits = pl.Series(np.arange(1, STOP // (2 * MINUTE)) * 120_000).cast(pl.Duration("ms"))
    noise_deg = np.random.default_rng(0).normal(0, 5e-5, (2, len(waits)))
    lying = before[[-1] * len(waits)].with_columns(
        pl.col("time") + waits,
        pl.col("lat") + noise_deg[0],
        pl.col("lon") + noise_deg[1],
        pl.selectors.by_name("sog", require_all=False) * 0,
    )
    return pl.concat(
        [reports.filter(pl.col("mmsi") != mmsi), before, lying, after.with_columns(pl.col("time") + STOP)]
    )


def listed(reports: pl.DataFrame) -> pl.DataFrame:
    traffic = load(reports)
    read = Opened(parts_of(traffic), traffic.summary)
    return brief(read, None, default_settings(traffic.summary.sparse)).table()


def fed(reports: pl.DataFrame, clocks: list[datetime]) -> Iterator[tuple[datetime, dict[str, Any]]]:
    """Each alert with the feed's time. What lies before the first clock is there already.

    These are the watch's own searches, the quick one first, but one after another so that no run differs.
    """
    dataset_id = workspace().add_dataset(load(reports.filter(pl.col("time") <= clocks[0])), "feed")
    growing.begin_growing(dataset_id)
    growing.search_changed_days(dataset_id)
    status, ledger = Status(dataset_id, lambda notice: None), ledger_of(dataset_id)
    searches, told = searcher.Searcher(status), ledger.latest_number()
    for since, clock in pairwise(clocks):
        if len(new := reports.filter(pl.col("time").is_between(since, clock, "right"))):
            status.receive(read_rows(new, ImportOptions()))
        searches.note(since, clock)
        searches._know_the_waters(clock)
        with patch.object(searcher, "URGENT_AFTER_S", 0):
            searches._search_urgent(clock)
        searches._search_last_hours(clock)
        yield from ((clock, alert) for _, alert in ledger.alerts_after(told))
        told = ledger.latest_number()


def within_days(traffic: Traffic, days: int) -> Traffic:
    """Each passage as a ship of its own, set out at a random time."""
    passages = traffic.as_table().drop_nulls("trajectory_id").drop(traffic.summary.derived)
    number = pl.col("trajectory_id").cast(pl.String).rank("dense")
    sets_out_s = np.random.default_rng(0).integers(0, days * 86_400, traffic.summary.trajectories + 1)
    sailed = pl.col("time") - pl.min("time").over("trajectory_id")
    time = pl.min("time") + pl.duration(seconds=pl.lit(pl.Series(sets_out_s)).gather(number)) + sailed
    return load(passages.with_columns(mmsi=number, time=time).drop("trajectory_id"))


def busiest(reports: pl.DataFrame, seed: int) -> Interference:
    """Not as the recording begins. Another seed takes a less busy time, and other sizes."""
    sailing = reports.filter(pl.col("sog") > 5, pl.col("time") > pl.min("time") + 20 * MINUTE)
    cell = geo.Grid(10).cells(sailing["lat"].to_numpy(), sailing["lon"].to_numpy())
    slots = sailing.group_by(pl.col("time").dt.truncate("30m"), cell=pl.Series(cell)).agg(
        pl.n_unique("mmsi"), pl.median("lat", "lon")
    )
    # Four half hours in a row, so that an outage of the feed does not cut it short.
    slots = slots.sort("time").with_columns(
        pl.col("mmsi").cast(pl.Int64).rolling_sum_by("time", "2h").over("cell"),
        time=pl.max_horizontal(pl.col("time") - 90 * MINUTE, pl.min("time") + 15 * MINUTE),
    )
    slot = slots.sort("mmsi", "time", "cell", descending=True).row(5 * seed % len(slots), named=True)
    sizes = {"thrown_nm": (15.0, 4.0, 60.0)[seed % 3], "scatter_nm": (0.5, 0.2, 3.0)[seed % 3]}
    return Interference(slot["lat"], slot["lon"], slot["time"] + 7 * MINUTE, seed=seed, **sizes)  # type: ignore[arg-type]


def with_a_listed_stop(reports: pl.DataFrame, jam: Interference) -> tuple[pl.DataFrame, str | None]:
    """The first of the fastest ships there whose stop is listed without any interference."""
    start = jam.start + 20 * MINUTE
    there = reports.filter(replace(jam, start=start - 5 * MINUTE, lasts=5 * MINUTE).reaches(reports))
    for mmsi in (
        there.filter(pl.col("sog") < 22).sort("sog", descending=True)["mmsi"].unique(maintain_order=True)[:6]
    ):
        if _has_the_stop(listed(stopped := with_a_stop(reports, mmsi, start)), mmsi, jam):
            return stopped, mmsi
    return reports, None


def _has_the_stop(cases: pl.DataFrame, mmsi: str | None, jam: Interference) -> bool:
    return (
        len(cases.filter(pl.col("mmsi") == mmsi, pl.col("start").is_between(jam.start, jam.start + STOP))) > 0
    )


def measured(
    reports: pl.DataFrame, jam: Interference, stopper: str | None, usual: pl.DataFrame, feed: bool
) -> dict[str, Any]:
    """An artefact is a case of an affected ship within half an hour of it, and not among the `usual` ones."""
    sent, affected = jam.spoils(reports, stopper)
    cases, began = listed(sent), affected["start"].sort()
    areas, hit = cases.filter(pl.col("mmsi").is_null()), reports.filter(jam.reaches(reports))["mmsi"].unique()
    is_hit = pl.col("mmsi").is_in(hit.implode()) & pl.col("mmsi").ne_missing(stopper)
    around = (jam.start - 30 * MINUTE, jam.start + jam.lasts + 30 * MINUTE)
    is_hit &= (pl.col("end") >= around[0]) & (pl.col("start") <= around[1])
    result = {
        "form": jam.form,
        "cases": len(areas),
        "rank": areas["rank"].min(),
        "affected": len(affected),
        "never_sound": len(set(affected["mmsi"]) - set(reports.filter(~jam.reaches(reports))["mmsi"])),
        "named": len(set(affected["mmsi"]) & {ship for ships in areas["ships"] for ship in ships}),
        "start_off_min": round((areas["start"][0] - began[0]) / MINUTE) if len(areas) else None,
        "artefacts": len(cases.filter(is_hit).join(usual, ["mmsi", "start"], "anti")),
        "stop_found": _has_the_stop(cases, stopper, jam) if stopper else None,
    }
    if feed:
        minutes = [*range(-1, 30, 2), *range(30, jam.lasts // MINUTE + 200, 15)]
        alerts = list(fed(sent, [jam.start + each * MINUTE for each in minutes]))
        of_areas = [clock for clock, alert in alerts if alert["mmsi"] is None]
        alerts = [
            (clock, x)
            for clock, x in alerts
            if x["end"] >= f"{around[0]:%FT%T}" and x["start"] <= f"{around[1]:%FT%T}"
        ]
        known = {stopper, *usual["mmsi"]}
        result |= {
            "alerts": len(of_areas),
            "alerted_after_min": round((of_areas[0] - began[0]) / MINUTE) if of_areas else None,
            "artefact_alerts": sum(
                str(x["mmsi"]) in set(hit) - known and x["change"] == "new" for _, x in alerts
            ),
            "stop_alerted": any(str(alert["mmsi"]) == stopper for _, alert in alerts) if stopper else None,
        }
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=FORMS)
    parser.add_argument("--feed", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--days", type=int)
    asked = parser.parse_args()
    for path in asked.files:
        traffic = within_days(load(path), asked.days) if asked.days else load(path)
        jam = busiest(traffic.reports, asked.seed)
        reports = traffic.as_table().drop("trajectory_id").cast({pl.Categorical: pl.String})
        reports, stopper = with_a_listed_stop(reports, jam)
        reports, results = reports.drop(traffic.summary.derived), []
        usual = listed(reports)
        for form in asked.forms:
            with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, TRAJAD_HOME=home):
                results.append(measured(reports, replace(jam, form=form), stopper, usual, asked.feed))
        with pl.Config(
            tbl_cols=-1, tbl_width_chars=220, tbl_formatting="ASCII_MARKDOWN", tbl_hide_column_data_types=True
        ):
            print(f"{path.name}, from {jam.start:%d %b %H:%M}", pl.DataFrame(results), flush=True)


if __name__ == "__main__":
    main()
