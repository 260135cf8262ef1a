"""The numbers that decide what Local habits finds, each with its reason.

Lengths hold for steps of a minute, and grow with the step. A change here needs a new `Habits.version`.
"""

from dataclasses import dataclass

# Reading the reports
STEPS_PER_PROBE = 3  # a manoeuvre lasts ten minutes or more, and so spans several probes
STEPS_PER_VOYAGE = 500  # on voyages of days, a step of a minute would only add noise and work
SPARSE_INTERVAL_S = 150.0  # reports farther apart smooth a track, so denser ones are thinned to match
SILENT_STEPS, SILENT_INTERVALS = 8, 3  # a wait longer than both is a silence, in which nothing counts
AGREEMENT_STEPS = 15  # to either side: over so long, late time stamps cancel out
AGREEMENT_SHARE, AGREEMENT_KN = 0.12, 0.3  # reported motion this close to the positions' is believed
ROUNDING_DOUBT = 0.3  # of a rounding cell: how far the smoothed path lies from the true one

# The ship's own passage
CRUISE_SHARE = 0.6  # of its distance is sailed below its cruising speed, however long it lies still
HALT_SHARE = 0.3  # of cruising speed: below it one leg of the voyage has ended
SWINGING_NM = 0.25  # a ship that never gets farther lies at anchor, and its movement is GPS scatter
ENDS_NM, ENDS_SHARE = 3.0, 0.2  # ships berth and anchor within the lesser of these from a voyage's ends
BERTHING_NM = 0.5  # this near a halt, a ship leaves the routes to reach its berth
ROUTINE_CELL_NM = 0.3  # about a step's sailing, so that each leg meets each cell on its way
ROUTINE_LEGS = 4  # through one cell make a shuttle's routine; two are only out and back
BEND_MIN = 10.0  # a ship turns back if this much cruising before and after ends in the same place
TURNING_STEPS, CIRCLING_STEPS = 5, 10  # to either side: a zigzag's tack, and a quarter to all of a loop

# Other ships
WITNESSES = 14  # enough for a usual speed and its spread; each one costs a search
HABIT_DAYS = 5  # a ship's own route is normal once it has sailed it on this many days, today included
CLASS_TRAJECTORIES, CLASS_SHIPS = 50, 10  # with less, a ship type knows too few routes to stand alone
COURSE_NM = 0.4  # a course that differs by a radian counts like this distance
CRUISE_NM = 0.5  # cruising e times faster counts like this distance: a ferry is no guide to a tug
OWN_PASSAGE_NM = 3.0  # the ship's own steady passage counts like a witness this far off
SAME_TRACK_NM = 0.03  # nearer than this, two tracks are the same
NEAR_NM = 0.2  # ships that pass farther off say nothing about what is usual at a place
CALL_NM = 1.0  # quays and landings lie about this near the traffic, or nearer
SPACING_SHARE = 0.5  # of the log: in water four times as loose, ships may stray twice as far
SPEED_SPREAD = 0.15  # speeds at one place differ by this share at least, whatever the witnesses did

# From evidence to a score
LONGEST_PROBES = 80  # four hours: over a whole working day, the faintest quirk would add up to an alarm
# A sort of voyage that is rarer than this is itself odd, and earns no more leeway than the rest.
# Otherwise a handful of like anomalies would excuse each other.
LEEWAY_LEVEL = 0.96
SOFTNESS = 0.2  # of the maximum over signs: one clear sign is enough, and several add a little
STANDS_OUT = 1.25  # a score that about a fifth of ordinary traffic reaches
EDGE_SHARE = 0.4  # the odd stretch grows while the evidence averages this share of its peak
LONGEST_STRETCH_S = 24 * 3600.0  # a longer one tells the analyst nothing about where to look

# The share of the evidence that each ordinary explanation takes away, where it holds in full.
EXCUSES = {
    "voyage_ends": 0.75,  # each ship berths, anchors and meets its pilot in its own way
    "berthing": 0.25,  # the last cables to a quay are slow, and off everyone else's track
    "routine": 0.5,  # a shuttle's crossing is odd only to those who do not know it
    "calling": 0.5,  # tugs and ferries stop and turn round all day
    "turning_place": 0.75,  # where everyone turns, turning more says little
}


@dataclass(frozen=True)
class Sign:
    """Cues that point the same way. Their mean surprise, less excuses, adds up over the worst stretch."""

    cues: tuple[str, ...]
    # An ordinary probe's surprise averages 1. Only what exceeds the allowance adds up, so a high one asks
    # for a sharp stretch and a low one lets a faint but long stretch count.
    allowance: float
    excuses: tuple[str, ...] = ()
    head_start: float = 0.0  # on the scale of scores: more for a sign that ordinary quirks seldom raise
    needs_times: bool = False


_OF_SPEED = ("voyage_ends", "calling")
SIGNS = {
    "route": Sign(("off_route", "excursion", "off_course"), 1.0, ("berthing", "routine")),
    "direction": Sign(("against_traffic", "off_course"), 0.75, ("voyage_ends", "routine"), head_start=0.1),
    "turning": Sign(("turning",), 2.0, ("voyage_ends", "turning_place"), head_start=0.1),
    "circling": Sign(("circling",), 2.75, ("voyage_ends", "routine"), head_start=-0.1),
    "slowing": Sign(("stopping", "slower"), 1.0, (*_OF_SPEED, "berthing"), needs_times=True),
    "speed": Sign(("changing_speed", "other_speed"), 1.5, _OF_SPEED, head_start=-0.1, needs_times=True),
}
