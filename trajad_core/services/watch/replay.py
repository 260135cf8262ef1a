"""The last day of the New York sample as a feed, for those who have no receiver."""

import threading
import time
from collections.abc import Iterator
from datetime import datetime
from functools import reduce
from operator import xor

import polars as pl

from trajad_core.ais.columns.values import imo_number
from trajad_core.ais.loading import load
from trajad_core.samples import SAMPLES
from trajad_core.services.watch.receivers import Trouble

SAMPLE = SAMPLES["new_york"]
NAME = f"Replay of {SAMPLE.title}"
SPEED = 120  # a day in twelve minutes
SOURCE = f"Replay of a recording, at {SPEED} times its speed"
NO_SPEED, NO_COURSE, NO_HEADING = 102.3, 360, 511


def history_and_last_day() -> tuple[pl.DataFrame, pl.DataFrame]:
    reports = pl.read_parquet(SAMPLE.path).sort("time")
    is_last_day = pl.col("time").dt.date() == pl.col("time").dt.date().max()
    last_day = reports.filter(is_last_day)
    # The sample has no speeds or courses, and a receiver would give them.
    motion = load(last_day).reports.select(
        pl.col("mmsi").cast(pl.String).cast(pl.Int64), "time", "sog", "cog"
    )
    last_day = last_day.cast({"mmsi": pl.Int64, "time": motion["time"].dtype}).join(motion, ["mmsi", "time"])
    return reports.filter(~is_last_day), last_day.sort("time")


def sentences(reports: pl.DataFrame) -> Iterator[tuple[datetime, bytes]]:
    """Reports, in order of time, as a shore network would send them. Each ship's first brings its name."""
    from pyais import encode_dict  # here, as the Map page imports this module and seldom needs it

    introduced = set()
    for report in reports.iter_rows(named=True):
        position = {
            "type": 1,
            "status": 15,
            "lat": report["lat"],
            "lon": report["lon"],
            "heading": NO_HEADING,
        }
        motion = {
            "speed": _given(report.get("sog"), NO_SPEED),
            "course": _given(report.get("cog"), NO_COURSE),
        }
        messages = [position | motion]
        if report["mmsi"] not in introduced and report.get("name"):
            introduced.add(report["mmsi"])
            ship = {"shipname": report["name"], "ship_type": report.get("ship_type") or 0}
            messages.insert(0, {"type": 5, "imo": int(imo_number(str(report.get("imo"))) or 0)} | ship)
        tag = f"c:{report['time'].timestamp():.0f}"
        tag_block = f"\\{tag}*{reduce(xor, tag.encode()):02X}\\"
        for message in messages:
            for line in encode_dict(message | {"mmsi": report["mmsi"]}, sentence_type="VDM"):
                yield report["time"], f"{tag_block}{line}\r\n".encode()


def _given(value: float | None, not_available: float) -> float:
    return not_available if value is None else value


def replayed(reports: pl.DataFrame, stop: threading.Event, trouble: Trouble) -> Iterator[bytes]:
    """A receiver, once `reports` is given."""
    began_s, first = time.monotonic(), reports["time"][0]
    for sent, line in sentences(reports):
        if stop.wait(began_s + (sent - first).total_seconds() / SPEED - time.monotonic()):
            return
        yield line
