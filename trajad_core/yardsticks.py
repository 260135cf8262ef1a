"""The times, distances and shares that the rules have in common, each set once.

A rule takes its numbers from here, or from `units.py`, wherever it means the same thing. Those that
decide rank are in `ranking.py`.
"""

from trajad_core.ranking import SQUARES_NM, WAIT_HOURS
from trajad_core.units import HOUR_S, MINUTE_S

CUSTOM = 3  # so many times, or so many ships, are a custom. Twice may be chance
MOSTLY = 2 / 3

# Reception
REPORT_S = 3 * MINUTE_S  # the AIS standard's longest wait between reports: at anchor, and for satellites
BRIEF_S = 2 * REPORT_S  # what lasts no longer may rest on one report, or on one that was lost
CONTACT_S = 5 * REPORT_S  # a few lost reports do not end a contact, and a ship's last word stands so long
AWAY_S = 6 * HOUR_S  # after a longer silence, what a ship did before says nothing

# How long things take
LASTING_S = 8 * MINUTE_S  # longer than taking a pilot, and short enough for an alert within 15 min
APPROACH_S = 30 * MINUTE_S  # for a large ship to slow down and come to a place, or to leave one
PASSAGE_S = HOUR_S  # shows the speed and course of a passage. A shorter return to them ends no episode
WAIT_S = WAIT_HOURS * HOUR_S  # a ship that lies longer is not hauling a net or taking a pilot: it stays
LOOK_BACK_S = 12 * HOUR_S  # the rules for a whole voyage read this much of it

# How near is "here"
QUAYSIDE_NM = 0.1  # about a ship's length
SAME_SPOT_NM = 0.2  # a ship that moves less has not left. It is also half the width of a channel
LANE_NM = 0.5  # half the width of a lane
NEARBY_NM = SQUARES_NM[-1]  # in open water, where large ships anchor a mile apart
NEIGHBOURHOOD_NM = 5.0  # a port, an anchorage, or a queue of several ships

# A ship on passage
PASSAGE_KN = 8.0  # no trawl is towed so fast, and no current carries a ship so
ADRIFT_KN = 3.0  # a gale carries a ship this fast, and its engine at dead slow hardly faster
STRAIGHT = 0.75  # it makes good this share of its way
DEPARTS = 0.25  # a quarter slower or 15° off course: wind, current and giving way stay under it
WELL_BELOW = 0.7  # of a speed. An anchor on the seabed takes a third to a half off it
FULL_TURN_DEG = 300  # the first and last of a full turn may fall between two fixes
