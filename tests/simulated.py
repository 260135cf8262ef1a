"""The tests' ships. A track is described by its legs, its waypoints or its speeds, whichever is plainest."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from trajad_core.ais.trajectories import as_times

DAY_S = 86_400
DAWN, OPEN_SEA = datetime(2024, 6, 15, 4, tzinfo=UTC), (56.0, 4.0)  # of `ship`: the middle of the North Sea
FIRST_DAY_S, HOME = 1_700_006_400, (54.5, 19.0)  # of `voyage`: a midnight in the Gulf of Gdansk
START = datetime(2025, 3, 14, 10, tzinfo=UTC)  # of `sail`


def reports(mmsi, times, east_nm, north_nm, origin, **columns):
    """On a flat chart round the origin. It does not use the product's geometry, which the tests check."""
    lon = origin[1] + east_nm / 60 / np.cos(np.radians(origin[0]))
    place = {"lat": origin[0] + north_nm / 60, "lon": (lon + 180) % 360 - 180}
    return pl.DataFrame({"mmsi": mmsi, "time": times, **place, **columns})


def ship(mmsi, legs, east=0.0, north=0.0, start=0.0, every_s=30, noise_m=3, origin=OPEN_SEA, dawn=DAWN):
    """Legs are (minutes, knots, course[, heading]). `east` and `north` are miles, `start` is minutes."""
    seconds = [round(leg[0] * 60) for leg in legs]
    knots, course, heading = (np.repeat([float(leg[n]) for leg in legs], seconds) for n in (1, 2, -1))
    at = np.arange(0, len(knots), every_s)
    noise = np.random.default_rng(mmsi).normal(0, noise_m / 1852, (2, len(at)))
    x = east + np.cumsum(knots * np.sin(np.radians(course)))[at] / 3600 + noise[0]
    y = north + np.cumsum(knots * np.cos(np.radians(course)))[at] / 3600 + noise[1]
    times = [dawn + timedelta(minutes=start, seconds=int(s)) for s in at]
    motion = {"sog": knots[at], "cog": course[at], "heading": heading[at]}
    return reports(219_000_000 + mmsi, times, x, y, origin, **motion)


def voyage(waypoints_nm, ship, day=0, speed_kn=12.0, every_s=60.0, origin=HOME):
    """Straight between waypoints, at one speed."""
    waypoints = np.array(waypoints_nm, float)
    legs = np.diff(waypoints, axis=0)
    reached_s = np.concatenate([[0], np.cumsum(np.hypot(*legs.T))]) / speed_kn * 3600
    time_s = np.append(np.arange(0, reached_s[-1] - 1, every_s), round(reached_s[-1]))
    east, north = (np.interp(time_s, reached_s, axis) for axis in waypoints.T)
    leg = np.minimum(np.searchsorted(reached_s, time_s, side="right") - 1, len(legs) - 1)
    times, course = as_times(FIRST_DAY_S + day * DAY_S + time_s), np.degrees(np.arctan2(*legs[leg].T)) % 360
    track = reports(str(ship), times, east, north, origin, sog=speed_kn, cog=course)
    return track.select(pl.lit(f"{ship}-{day}").alias("trajectory_id"), pl.all())


def sail(speeds_kn, mmsi=261000001, step_s=60, lat=54.5, lon=18.7, start_min=0, course=0.0):
    """One report per speed, sailed on a straight course: at 12 kn and 60 s, 0.2 nm or 1/300° a step."""
    speeds = np.asarray(speeds_kn, dtype=float)
    miles = np.concatenate([[0], np.cumsum(speeds[:-1])]) * step_s / 3600
    east, north = miles * np.sin(np.radians(course)), miles * np.cos(np.radians(course))
    times = [START + timedelta(minutes=start_min, seconds=step_s * i) for i in range(len(speeds))]
    track = reports(mmsi, times, east, north, (lat, lon), sog=speeds, cog=float(course))
    # Off the round numbers, which would pass for rounded positions.
    return track.with_columns((pl.col("lat") + 0.000123).round(6), pl.col("lon").round(6))


def during(first, last, dawn=DAWN):
    """From and to these minutes."""
    return pl.col("time").is_between(dawn + timedelta(minutes=first), dawn + timedelta(minutes=last), "none")


def moved(track, when, north_nm):
    """`when` is an expression, a mask, or the numbers of some rows."""
    when = when if isinstance(when, pl.Expr | pl.Series) else pl.int_range(pl.len()).is_in(list(when))
    return track.with_columns(pl.col("lat") + pl.when(when).then(north_nm / 60).otherwise(0))
