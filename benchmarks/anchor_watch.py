"""What the anchor watch finds in real traffic, and how soon it finds drags simulated on its anchored ships.

python -m benchmarks.anchor_watch FILE...
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from trajad_core import engine, geo
from trajad_core.ais.loading import load
from trajad_core.ais.traffic import Traffic
from trajad_core.events.settings import EventSettings
from trajad_core.motion.anchoring import at_rest
from trajad_core.motion.tracks import Tracks
from trajad_core.units import HOUR_S

KIND = "anchor_watch"
LAY_S, MOST_STAYS = (3 * HOUR_S, 10 * HOUR_S), 150
SPEEDS_KN, AFTER_MIN = (0.5, 1.0, 2.0), (15, 30, 60, 120)


def stays_in(traffic: Traffic, waters: engine.Waters) -> list[pl.DataFrame]:
    """Ships that lay at anchor for hours, by their status or else in an anchorage, and for two hours more."""
    tracks, rng, stays = Tracks(traffic, waters.settings), np.random.default_rng(0), []
    fixes, stops = tracks.fixes.thinned, tracks.stops
    rests = at_rest(fixes, tracks.stopped) & ~tracks.is_small(fixes)
    for first, last in zip(*stops.where(fixes.seconds(stops) >= LAY_S[0] + 3 * HOUR_S), strict=True):
        start_s = rng.uniform(fixes.time_s[first] + LAY_S[0], fixes.time_s[last] - 3 * HOUR_S)
        there = fixes.take(at := first + np.searchsorted(fixes.time_s[first:last], [start_s]))
        by_place = "status" not in traffic.reports and waters.stays.hold(there.lat, there.lon, "anchorage")[0]
        if rests[at[0]] and (by_place or there.says("status", "At anchor")[0]):
            its = traffic.reports[int(fixes.row[first]) : int(fixes.row[last])]
            its = its.with_columns(since_s=pl.col("time").dt.epoch("s") - there.time_s[0])
            stays.append(its.filter(pl.col("since_s").is_between(-LAY_S[1], 2 * HOUR_S)))
    return stays[:: len(stays) // MOST_STAYS + 1]


def dragged(stay: pl.DataFrame, knots: float, number: int) -> pl.DataFrame:
    """It goes astern from where it lay, or else away from the middle of its positions."""
    before = stay.filter(pl.col("since_s") <= 0)
    now = before.row(-1, named=True)
    middle_lat, middle_lon = before.select(pl.mean("lat", "lon")).row(0)
    away = geo.course_deg(*geo.offset_nm(middle_lat, middle_lon, now["lat"], now["lon"]))
    course = np.radians(float(away) if now.get("heading") is None else now["heading"] + 180)
    nm, is_dragging = knots * stay["since_s"].to_numpy().clip(0) / HOUR_S, pl.col("since_s") > 0
    lat, lon = geo.moved(now["lat"], now["lon"], nm * np.sin(course), nm * np.cos(course))
    moved: dict[str, pl.Series | pl.Expr] = {
        "lat": pl.Series(lat),
        "lon": pl.Series(lon),
        "sog": pl.lit(knots),
    }
    moved |= {"heading": pl.lit(now["heading"])} if "heading" in now else {}
    return stay.with_columns(
        **{name: pl.when(is_dragging).then(x).otherwise(name) for name, x in moved.items()},
        mmsi=pl.lit(str(200_000_000 + number), pl.Categorical),
    )


def measure(name: str, traffic: Traffic, waters: engine.Waters) -> None:
    def found_in(reports: pl.DataFrame) -> pl.DataFrame:
        parts = [engine.InMemory(Traffic(reports, traffic.summary))]
        return engine.search(parts, waters, None, kinds=[KIND], learn=False).findings

    real, stays = found_in(traffic.reports), stays_in(traffic, waters)
    print(f"{name}: {real['routine'].is_null().sum()} real findings, {real['routine'].count()} set aside")
    for knots in SPEEDS_KN if stays else ():
        planted = pl.concat(dragged(stay, knots, number) for number, stay in enumerate(stays))
        counts = [
            found_in(planted.filter(pl.col("since_s") <= 60 * minutes)).filter(pl.col("routine").is_null())
            for minutes in AFTER_MIN
        ]
        within = ", ".join(
            f"{x['mmsi'].n_unique()} after {n} min" for x, n in zip(counts, AFTER_MIN, strict=True)
        )
        print(f"  of {len(stays)} drags at {knots} kn: {within}")


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        traffic = load(path)
        learnt = engine.search(engine.parts_of(traffic), engine.Waters(EventSettings()), None, kinds=[])
        measure(path.name, traffic, learnt.waters)
