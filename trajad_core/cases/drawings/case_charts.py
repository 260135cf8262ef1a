"""Speed and course against time for one case, ready for the templates."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from trajad_core.cases.drawings.case_map import heard
from trajad_core.cases.drawings.sheet import joined, path_data
from trajad_core.cases.review.evidence import Evidence
from trajad_core.detectors.habits import Usual
from trajad_core.geo import mean_lon, wrap_deg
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


@dataclass(frozen=True)
class Chart:
    title: str
    line: str
    usual: str  # the band that other ships keep to
    ticks: list[Tick]  # from the top
    heading: str = ""  # where the bow pointed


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

    x, was_heard = (track.time_s - start_s) / (end_s - start_s) * WIDTH, heard(evidence)
    in_window = evidence.in_window(track.time_s)
    if usual:
        usual = Usual(**{name: of[evidence.in_window(usual.time_s)] for name, of in vars(usual).items()})
    usual_kn = np.nan_to_num(usual.speed_high_kn) if usual else []
    fastest_kn = np.r_[0, track.sog_kn[in_window], usual_kn].max()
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

    def direction_line(direction_deg: np.ndarray, known: np.ndarray) -> str:
        y = course_y(direction_deg)
        drawn = was_heard & known[1:] & known[:-1] & (np.abs(np.diff(y)) < HEIGHT / 2)
        return path_data(joined(x, y, drawn), BOX, 1)

    heading_deg = evidence.heading_deg
    heading = "" if heading_deg is None else direction_line(heading_deg, np.isfinite(heading_deg))
    speed_ticks = [(at, f"{top_kn * (1 - at):g}") for at in (0, 0.5, 1.0)]
    course_ticks = [(at, f"{(middle_deg + 180 - 360 * at) % 360:03.0f}°") for at in (0.25, 0.5, 0.75)]
    return Timeline(
        [
            Chart(
                "Speed, kn",
                path_data(joined(x, speed_y(track.sog_kn), was_heard), BOX, 1),
                speed_band,
                speed_ticks,
            ),
            Chart("Course", direction_line(track.cog_deg, steering), course_band, course_ticks, heading),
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
