"""What can be odd about one probe, and what can explain it. A cue is higher the odder, in any unit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trajad_core.ais.speeds import STEERAGE_KN
from trajad_core.detectors.habits import tuning
from trajad_core.detectors.habits.comparison import Comparison

RESTLESS = 0.1  # radians a step: what ships turn in a winding harbour


@dataclass(frozen=True)
class Cue:
    measure: Callable[[Comparison], np.ndarray]
    least_unit: float  # in traffic without any spread, smaller differences are still no news
    reads_course: bool = False  # which means nothing at rest


def off_route(here: Comparison) -> np.ndarray:
    """Distance from any other ship's track."""
    return np.log(here.nearest_nm + tuning.SAME_TRACK_NM)


def off_course(here: Comparison) -> np.ndarray:
    """Distance from any ship on a like course, against how closely ships follow each other there."""
    return np.log(here.likest_nm + tuning.SAME_TRACK_NM) - tuning.SPACING_SHARE * here.spacing


def excursion(here: Comparison) -> np.ndarray:
    """Off the routes between two stretches on them, unlike a ship bound for a quiet berth."""
    off = np.log(here.traffic_nm + tuning.SAME_TRACK_NM)
    unfinished = here.motion.unfinished[here.runs.offsets[:-1]]
    return off + here.runs.held_before_and_after(-here.runs.mean_around(off, 1), unfinished)


def against_traffic(here: Comparison) -> np.ndarray:
    return -(here.flow_east * here.motion.east + here.flow_north * here.motion.north)


def turning(here: Comparison) -> np.ndarray:
    return (here.motion.turning - here.usual_turning) / (here.restless + 2 * RESTLESS)


def circling(here: Comparison) -> np.ndarray:
    return here.motion.circling - here.usual_circling


def stopping(here: Comparison) -> np.ndarray:
    """Drops below the speed that it held before and after, where others do not."""
    return here.motion.dip - here.usual_dip


def slower(here: Comparison) -> np.ndarray:
    """Keeps less of its cruising speed than others keep of theirs."""
    return (here.motion.slowness - here.usual_slowness) / here.slowness_spread


def changing_speed(here: Comparison) -> np.ndarray:
    lag, (before, after) = here.motion.slowness - here.usual_slowness, here.runs.window(1)
    return np.abs(lag[after] - lag[before]) / (here.usual_dip + tuning.SPEED_SPREAD)


def other_speed(here: Comparison) -> np.ndarray:
    """In plain knots and either way, which also shows a whole voyage sailed at an odd speed."""
    speeds_kn = (here.motion.speed_kn, here.motion.cruise_kn, here.theirs("speed_kn"))
    now, cruising, theirs = (np.log(kn + STEERAGE_KN) for kn in speeds_kn)
    usual, spread = here.usual(theirs, own=cruising)
    return np.abs(now - usual) / spread


CUES = {
    "off_route": Cue(off_route, 0.3),
    "off_course": Cue(off_course, 0.4, reads_course=True),
    "excursion": Cue(excursion, 0.4, reads_course=True),
    "against_traffic": Cue(against_traffic, 0.1, reads_course=True),
    "turning": Cue(turning, 0.1, reads_course=True),
    "circling": Cue(circling, 0.01, reads_course=True),
    "stopping": Cue(stopping, 0.03),
    "slower": Cue(slower, 0.15),
    "changing_speed": Cue(changing_speed, 0.4),
    "other_speed": Cue(other_speed, 0.4),
}


def excuses(here: Comparison) -> dict[str, np.ndarray]:
    """How far each of `tuning.EXCUSES` holds at each probe, from 0 to 1."""
    motion = here.motion
    return {
        "voyage_ends": motion.voyage_ends,
        "berthing": motion.berthing,
        "routine": motion.routine,
        # It goes back the way it came, as from a quay: but not far out, away from other ships.
        "calling": motion.turning_back / (1 + (here.traffic_nm / tuning.CALL_NM) ** 4),
        "turning_place": here.restless / (here.restless + RESTLESS),
    }
