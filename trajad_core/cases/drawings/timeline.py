"""A case in time: its speed and course for the templates, and where the ships were at each moment."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from trajad_core.ais.steps import silent_after_s
from trajad_core.ais.trajectories import Trajectories
from trajad_core.cases.drawings.case_map import heard, is_heard
from trajad_core.cases.drawings.sheet import WIDTH as MAP_WIDTH
from trajad_core.cases.drawings.sheet import Sheet, joined, path_data
from trajad_core.cases.review.evidence import Evidence
from trajad_core.detectors.habits import Usual
from trajad_core.geo import distance_nm, mean_lon, wrap_deg
from trajad_core.units import MOVING_KN

WIDTH, HEIGHT = 4000, 400
BOX = (-10, -10, WIDTH + 10, HEIGHT + 10)
COURSE_BAND_DEG = 30
MOST_BARS = 500
MOST_TIME_TICKS = 8
TICK_STEPS_S = 60 * np.array(
    [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10_080, 43_200, 525_600]
)
SPEED_AXES_KN = (2, 4, 6, 10, 16, 20, 30, 40, 60, 110)

Tick = tuple[float, str]  # share of the axis, label

MOST_SHIPS = 40
MOMENTS = 200  # positions kept per neighbour
OWN_MOMENTS = 1500
NEAREST_WITHIN_NM = 12.0  # the nearest ship is looked for this far, also beyond the map
REACH = 0.6  # in map widths from the centre
LOST_AFTER_S = 1800  # a neighbour that is silent for longer is not drawn gliding between two reports


@dataclass(frozen=True)
class Chart:
    title: str
    line: str
    usual: str  # the band that other ships keep to
    ticks: list[Tick]  # from the top
    heading: str = ""  # where the bow pointed
    partner: str = ""  # the other ship's line


@dataclass(frozen=True)
class Timeline:
    charts: list[Chart]
    ticks: list[Tick]
    odd: list[tuple[float, float]]  # where each starts and how long it is, as shares
    events: list[tuple[dict[str, Any], tuple[float, float]]]


def draw_timeline(evidence: Evidence) -> Timeline:
    track, usual = evidence.track, evidence.usual
    start_s, end_s = (moment.timestamp() for moment in evidence.window)

    def share(time_s: Any) -> np.ndarray:
        return np.clip((time_s - start_s) / (end_s - start_s), 0, 1)

    def stretch(start: datetime, end: datetime) -> tuple[float, float]:
        return float(share(start.timestamp())), float(share(end.timestamp()) - share(start.timestamp()))

    was_heard, in_window = heard(evidence), evidence.in_window(track.time_s)
    if usual:
        usual = Usual(**{name: of[evidence.in_window(usual.time_s)] for name, of in vars(usual).items()})
    usual_kn = np.nan_to_num(usual.speed_high_kn) if usual else []
    partner = evidence.partner
    partner_kn = partner.sog_kn[evidence.in_window(partner.time_s)] if partner else []
    fastest_kn = np.r_[0, track.sog_kn[in_window], usual_kn, partner_kn].max()
    top_kn = next((top for top in SPEED_AXES_KN if top >= fastest_kn), SPEED_AXES_KN[-1])

    def speed_y(kn: np.ndarray) -> np.ndarray:
        return HEIGHT * (1 - np.minimum(kn / top_kn, 1))

    # The ship's main heading lies mid-axis, so that a northbound line does not flip from top to bottom.
    steering = track.sog_kn >= MOVING_KN  # a slower ship's course is GPS noise
    courses_deg = track.cog_deg[steering & in_window]
    middle_deg = 90 * round(mean_lon(courses_deg) / 90) if len(courses_deg) else 180

    def course_y(course_deg: np.ndarray) -> np.ndarray:
        return HEIGHT * (0.5 - wrap_deg(course_deg - middle_deg) / 360)

    speed_band = course_band = ""
    if usual and len(usual.time_s):
        # Where the ship was during a silence is not known, so neither is what is usual there.
        leg = np.clip(track.time_s.searchsorted(usual.time_s) - 1, 0, len(was_heard) - 1)
        usual_x, unknown = share(usual.time_s) * WIDTH, np.where(was_heard[leg], 0, np.nan)
        speed_band = _band(usual_x, speed_y(usual.speed_high_kn + unknown), speed_y(usual.speed_low_kn))
        middle, half = course_y(usual.course_deg + unknown), COURSE_BAND_DEG / 2 * HEIGHT / 360
        course_band = "".join(
            _band(usual_x, middle - half + turn, middle + half + turn) for turn in (-HEIGHT, 0, HEIGHT)
        )

    def line(ship: Trajectories, y: np.ndarray, drawn: np.ndarray) -> str:
        return path_data(joined((ship.time_s - start_s) / (end_s - start_s) * WIDTH, y, drawn), BOX, 1)

    def direction_line(ship: Trajectories, direction_deg: np.ndarray, legs_heard: np.ndarray) -> str:
        """A direction that is not known is NaN, and so is drawn from or to nowhere."""
        y = course_y(direction_deg)
        return line(ship, y, legs_heard & (np.abs(np.diff(y)) < HEIGHT / 2))

    def speed_and_course(ship: Trajectories, legs_heard: np.ndarray) -> tuple[str, str]:
        course_deg = np.where(ship.sog_kn >= MOVING_KN, ship.cog_deg, np.nan)
        return line(ship, speed_y(ship.sog_kn), legs_heard), direction_line(ship, course_deg, legs_heard)

    speed, course = speed_and_course(track, was_heard)
    its_speed, its_course = speed_and_course(partner, is_heard(partner.time_s)) if partner else ("", "")
    heading = "" if evidence.heading_deg is None else direction_line(track, evidence.heading_deg, was_heard)
    speed_ticks = [(at, f"{top_kn * (1 - at):g}") for at in (0, 0.5, 1.0)]
    course_ticks = [(at, f"{(middle_deg + 180 - 360 * at) % 360:03.0f}°") for at in (0.25, 0.5, 0.75)]
    return Timeline(
        [
            Chart("Speed, kn", speed, speed_band, speed_ticks, partner=its_speed),
            Chart("Course", course, course_band, course_ticks, heading, its_course),
        ],
        [(float(share(tick_s)), label) for tick_s, label in time_ticks(start_s, end_s)],
        [stretch(*span) for span in evidence.odd_spans],
        [
            (event, stretch(event["start"], event["end"]))
            for event in evidence.events
            if event["start"] <= evidence.window[1] and event["end"] >= evidence.window[0]
        ],
    )


def _band(x: np.ndarray, top: np.ndarray, bottom: np.ndarray) -> str:
    """One bar per sample, side by side. None where nothing is usual, which NaN says."""
    every = 1 + len(x) // MOST_BARS
    x, top, bottom = x[::every], top[::every], bottom[::every]
    edges = np.rint(np.r_[0, (x[1:] + x[:-1]) / 2, WIDTH])
    bars = np.column_stack([edges[:-1], edges[1:], np.maximum(top, 0), np.minimum(bottom, HEIGHT)])
    shown = np.rint(bars[bars[:, 2] < bars[:, 3]]).astype(int).tolist()
    return "".join(f"M{left} {high}H{right}V{low}H{left}z" for left, right, high, low in shown)


def time_ticks(start_s: float, end_s: float) -> list[tuple[float, str]]:
    step_s = TICK_STEPS_S[
        min(TICK_STEPS_S.searchsorted((end_s - start_s) / MOST_TIME_TICKS), len(TICK_STEPS_S) - 1)
    ]
    last_s = end_s - 0.03 * (end_s - start_s)  # a later label would hang over the edge
    ticks_s = np.arange(np.ceil(start_s / step_s) * step_s, last_s, step_s).tolist()
    return [(s, datetime.fromtimestamp(s, UTC).strftime("%H:%M" if s % 86_400 else "%d %b")) for s in ticks_s]


def replay(reports: pl.DataFrame, evidence: Evidence, sheet: Sheet) -> dict[str, Any]:
    """JSON for the time slider, with the ships on `sheet`. Times are seconds from the window's start."""
    case, track = evidence.case, evidence.track
    since, until = evidence.window
    start_s, duration_s = since.timestamp(), (until - since).total_seconds()
    own = pl.DataFrame({"t": track.time_s - start_s, "lat": track.lat, "lon": track.lon})
    own = _rounded(own.with_columns(sog=track.sog_kn, cog=track.cog_deg), sheet)
    step_s = max(duration_s / MOMENTS, 20)
    others = _others(reports, start_s, duration_s, step_s, sheet)

    own_lat, own_lon = (np.interp(others["t"], own["t"], own[axis]) for axis in ("lat", "lon"))
    apart = distance_nm(own_lat, own_lon, others["lat"].to_numpy(), others["lon"].to_numpy())
    namesake = pl.col("mmsi") == case["mmsi"]
    is_nearest = pl.col("apart") == pl.col("apart").min().over(pl.col("t") // step_s)
    ships = (
        others.with_columns(apart=apart)
        .filter(~namesake | (pl.col("track") != evidence.sender))
        .with_columns(is_nearest=is_nearest)
        .group_by("mmsi", "track", maintain_order=True)
        .agg(
            *("t", "lat", "lon", "sog", "cog"),
            pl.col("name").drop_nulls().last(),
            pl.col("apart").min(),
            pl.col("is_nearest").any(),
        )
        .with_columns(involved=pl.col("mmsi").is_in(case["ships"]))
        .sort(~pl.col("involved"), ~pl.col("is_nearest"), "apart")
    )
    # Any that is ever the nearest is drawn, however many there are, as the page names it.
    drawn = ships.filter(pl.col("involved") | pl.col("is_nearest") | (pl.int_range(pl.len()) < MOST_SHIPS))
    shown = own.gather(np.unique(np.linspace(0, len(own) - 1, OWN_MOMENTS).astype(int)))
    return {
        "start_s": start_s,
        "duration_s": duration_s,
        "opens_at_s": evidence.odd_spans[0][0].timestamp() - start_s if evidence.odd_spans else 0,
        "lost_after_s": max(LOST_AFTER_S, 3 * step_s),
        "silent_after_s": silent_after_s(shown["t"].to_numpy()),
        "moving_kn": MOVING_KN,
        "own": shown.to_dict(as_series=False),
        "ships": drawn.drop("track", "apart", "is_nearest").to_dicts(),
        "ship_count": len(ships),
        "nearest_within_nm": NEAREST_WITHIN_NM,
    }


def _others(
    reports: pl.DataFrame, start_s: float, duration_s: float, step_s: float, sheet: Sheet
) -> pl.DataFrame:
    """Reports on and round the sheet, moored ships' included, at most one per ship and step."""
    west, south, east, north = sheet.degrees(REACH + NEAREST_WITHIN_NM * sheet.units_per_nm / MAP_WIDTH)
    since, until = (
        datetime.fromtimestamp(s, UTC) for s in (start_s - LOST_AFTER_S, start_s + duration_s + LOST_AFTER_S)
    )
    name = pl.col("name") if "name" in reports.columns else pl.lit(None)
    near = (
        reports.lazy()
        .filter(pl.col("time").is_between(since, until), pl.col("lat").is_between(south, north))
        .filter((pl.col("lon") - west) % 360 <= east - west)
        .select(
            "mmsi",
            "track",
            "lat",
            "lon",
            "sog",
            "cog",
            name.alias("name"),
            t=pl.col("time").dt.epoch("ms") / 1000 - start_s,
        )
        .filter(pl.struct("mmsi", "track", pl.col("t") // step_s).is_first_distinct())
        .with_columns(pl.col("mmsi", "name").cast(pl.String))
    )
    return _rounded(near.collect(), sheet)


def _rounded(fixes: pl.DataFrame, sheet: Sheet) -> pl.DataFrame:
    """Longitudes run on past 180°, so that the browser can interpolate them."""
    return fixes.with_columns(
        pl.col("t", "cog").fill_null(0).round().cast(pl.Int64),
        pl.col("sog").fill_null(0).cast(pl.Float64).round(1),
        pl.col("lat").round(5),
        lon=(sheet.lon + wrap_deg(fixes["lon"].to_numpy() - sheet.lon)).round(5),
    )
