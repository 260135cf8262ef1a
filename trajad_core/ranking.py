"""Every hand-set number that decides a case's rank, each with its reason. All else is counted.

Rarity and priority are in powers of ten: a rarity of 3 is once in 1,000 ship-days, and priority is that
many ship-days times the stakes.
"""

# How rarity is counted: see `waters/rarity.py`
SQUARES_NM = (12.0, 1.5)  # three by three of each: the approaches of a port, then the width of a lane
SMALLER_COUNTS_BY = 2  # as a power: half as much counts a quarter, or the worst of a crowd would stand alone
# The default figures differ by the miles to land: pilotage, coastal traffic, where ships wait for a port.
WATERS_NM = {"inshore": 3.0, "coastal": 24.0, "offshore": 120.0}
KNOWN_SHIP_DAYS = 300  # the most that other waters weigh: one precedent here leaves a case listed, few do not
UNSEEN_ONE_IN = 1000  # for what the default figures have never seen: listed, until the waters show better
SLOWED_TO = 0.6  # of its own speed, as for a pilot: where many do, a crawl or a loop is a ship that is early
RAREST_ONE_IN = 30_000  # no count here is large enough to show more
BRIEF_WAIT_HOURS = 0.25  # longer than it takes to board a pilot
WAITS_LOOK_ODD = 10  # times as often as passages: ships circle and creep about before they wait or berth
BOATS_LOOK_ODD = 3  # times as often as ships, at least: what turns or stops among boats is likely one
GRAVE = 5.0  # a collision, a grounding or a distress call: above all that is counted
AREA = 4.7  # interference, or a crowd: above what one ship can do, and below the gravest of the smallest
LIVES = 10.0  # the stakes of a distress beacon: it comes before any collision or grounding

# The stakes: 1 for a ship of which nothing is known, outside any zone
ORDINARY_LENGTH_M = 100.0  # a coaster. The stakes grow with the root of the length,
SMALL_CRAFT_M = 30.0  # from a boat that stops and turns as it likes
LARGE_SHIP_M = 200.0  # to a ship that can close a fairway
FOR_HAZARD = 1.2  # a tanker or a passenger ship: oil, or many lives
IN_A_ZONE = 10.0  # a cable, a closed area or a lane: the analyst or the chart says that this water matters
ODD_TRACK = 2.0  # of a ship, not a boat: only about half of the tracks that are so odd also stray so far
HARMLESS = 0.001  # rare or not, it is mostly a fault of the data or has an ordinary reason

# The size from which each measure matters in full. A smaller one is at stake by the same power as it counts.
# It is 1 where none is given: an hour stopped on passage, or a stop in the ship's own length.
WAIT_HOURS = 2.0  # stopped, adrift or beside another ship. Nor is longer odder: ships wait days for orders
GROUNDING_IMPACT = 0.5  # from 7 kn in two lengths, and then stuck fast: no engine does that
BLOCKING = 4.0  # knots lost times the root of the hours: from 10 kn, a quarter of an hour in a busy lane
BUSY_SHIPS = 15  # that pass a spot make it a busy lane. Elsewhere a stopped or disabled ship matters less
BRIEF_IN_A_ZONE = (
    0.4  # of that full size: a minute on a cable or in a closed area is a case, below hours there
)
BRIEF_TOW = 0.7  # gear on the seabed needs no time to do harm
WRONG_WAY_NM = 5.0  # half an hour against a lane. A mile or so is mostly a corner cut at its end
RETRACED_NM = 40.0  # three hours of steaming for nothing
ASTRAY_NM = 2.5  # of an odd track: a quarter of an hour at 10 kn. Less is a ship that gives way
GAINED_TIMES = 2  # a mile gained counts so many lost: ships give way by slowing, not by speeding
HELD_BACK = 0.25  # of its speed: an anchor on the seabed takes that or more
UNACCOUNTED_NM = 10.0  # room for a meeting or a call that nobody heard
CARGO_MOVED_M = 3.0  # of draught, unheard: less may be ballast that was pumped at anchor
DRAGGED_NM = 0.05  # beyond the swinging circle: an anchor watch must ring at once
CLOSE_TIMES = 1.5  # closer than their mean length: the hulls are then about to touch
DISABLED_HOURS = 0.5  # not under command: less is mostly an engine that is restarted

# The list
LISTED_FROM = 2.0  # once in 100 ship-days: a busy strait then gives a case or two a day
EVER_LISTED_FROM = 1.3  # 1 in 20: a track or a breach of the chart that is commoner is ordinary at any stakes
CHART_FEW_SHIPS = 4  # a day in one zone. More are a fleet, of which only the rare are listed
REPEATS_YIELD_BY = 0.25  # as a power of n, for a ship's nth of a kind: all are listed, but others show too
PRESSING_PRIORITY = 3.0  # a feed alerts it at once, and waits with a weaker case until that is over
DRAGGING_ANCHOR = 3.5  # its rarity is not counted: a gale in which several ships drag excuses none of them
GRAVER_BY = 1.0  # a stop grows rarer by the hour, and is news again only when it is ten times so
