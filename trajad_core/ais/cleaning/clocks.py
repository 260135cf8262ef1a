"""Reports with the right position and the wrong time.

A receiver whose clock is off, a clock that is set back, a relay or a satellite that delivers late, and the
hour that comes twice in autumn all make one ship look like two, of which one sails in the other's wake.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from trajad_core import geo, ragged
from trajad_core.ais.cleaning.tracks import CLOCK_SLACK_S, MAX_SPEED_KN, SUSPECT_SPEED_KN, chains_of
from trajad_core.ais.steps import SHORTEST_SILENCE_S, Steps, changes, runs, spread
from trajad_core.units import STOPPED_KN, UNDER_WAY_KN

LONGEST_DELAY_S = 15 * 3600  # the widest time zone
ON_TRACK_NM = 0.05  # two ships in one lane keep farther apart than this, and one GPS errs by less
BEND = 0.1  # of a step's length: how far the ship may have been from the straight line
BRIDGED_NM = 3.0  # the farthest that a track is carried on beyond its end
MOST = 0.8  # of the fixes must agree
FEWEST_FIXES = 3  # fewer are dropped as wild anyway
MOST_CHAINS = 60  # of one ship. Positions that scatter make more, and are no matter of the clock
ROUND_S = 15 * 60  # time zones differ by multiples of this
FASTER = 1.5  # a step this many times the ship's highest speed is not its own
EARLIER_COUNTS = 1.5  # times as much, in doubt of which clock is right: delivery is late and never early
MOST_CLOCKS = 4
NEIGHBOURS = 12  # along the track, that are asked when the ship passed a fix


class Mended(NamedTuple):
    shift_ms: np.ndarray  # to add to each fix's time
    is_late: np.ndarray  # it lies on the ship's track, and is a copy or has no delay in common with others


def mended(steps: Steps) -> Mended:
    """For fixes in order of ship and time. Each ship is judged by its own."""
    result = Mended(np.zeros(len(steps.first), np.int64), np.zeros(len(steps.first), bool))
    ships = runs(steps.first)
    troubled = spread(np.logical_or.reduceat(_too_fast(steps, SUSPECT_SPEED_KN), ships[:-1]), ships)
    if not troubled.any():
        return result
    at, steps = np.flatnonzero(troubled), steps.where(troubled)
    ships = runs(steps.first)
    limit_kn = spread(
        np.maximum(FASTER * np.maximum.reduceat(_held_kn(steps), ships[:-1]), SUSPECT_SPEED_KN), ships
    )
    chain = chains_of(steps, steps.first | _too_fast(steps, limit_kn), limit_kn)
    for first, end in pairwise(ships):
        own = np.s_[first:end]
        chains, sizes = np.unique(chain[own], return_counts=True)
        if 1 < (sizes >= FEWEST_FIXES).sum() <= MOST_CHAINS:
            fixes = Steps(steps.first[own], steps.time_ms[own], steps.lat[own], steps.lon[own])
            ship = _Ship(fixes, chain[own], limit_kn[first])
            for each in chains[np.argsort(sizes, kind="stable")][np.sort(sizes) >= FEWEST_FIXES]:
                ship.mend(each)
            ship.mend_by_neighbours()
            result.shift_ms[at[own]], result.is_late[at[own]] = ship.time_ms - fixes.time_ms, ship.is_late
    return result


def _held_kn(steps: Steps) -> np.ndarray:
    """The speed made good over three steps in a row. A position that goes to and fro makes none."""
    held_kn = np.full(len(steps.first), np.inf)
    held_kn[:3] = 0
    for count in (1, 2, 3):
        first, last = np.s_[:-count], np.s_[count:]
        hours = np.maximum(steps.time_ms[last] - steps.time_ms[first], 1) / 3.6e6
        made_kn = (steps.between(first, last) - steps.hop_nm[last]) / hours
        for end in range(4 - count):  # each run of so many among the three
            held_kn[3:] = np.minimum(held_kn[3:], made_kn[3 - count - end :][: len(held_kn[3:])])
    return np.where(held_kn < MAX_SPEED_KN, held_kn, 0)


def _velocity(steps: Steps) -> np.ndarray:
    """Knots east and north as a complex number, for the step to each fix. The first takes the second's."""
    east, north = geo.offset_nm(steps.lat[:-1], steps.lon[:-1], steps.lat[1:], steps.lon[1:])
    velocity = (east + 1j * north) * 3600 / np.maximum(steps.seconds[1:], 1)
    return np.append(velocity[:1], velocity)


def _too_fast(steps: Steps, limit_kn: np.ndarray | float) -> np.ndarray:
    return steps.sure_nm > limit_kn / 3600 * np.maximum(steps.seconds, CLOCK_SLACK_S)


def passed_at(
    path: Steps, lat: np.ndarray, lon: np.ndarray, velocity: np.ndarray | None = None
) -> np.ndarray:
    """When one ship's path ran through each position, under way: a row of times in ms, with NaN for none.

    There are several, as a ferry passes one spot many times. With a `velocity`, only those at about that.
    """
    from scipy.spatial import KDTree  # takes a third of a second, and most files never need it

    steps = np.flatnonzero(path.kn > UNDER_WAY_KN)
    if not len(steps):
        return np.full((len(lat), 1), np.nan)
    ends = geo.points_nm(path.lat, path.lon)
    points, middles = geo.points_nm(lat, lon), (ends[steps - 1] + ends[steps]) / 2
    step = steps[KDTree(middles).query(points, list(range(1, min(len(steps), 6) + 1)))[1]]
    along, to_point = ends[step] - ends[step - 1], points[:, None] - ends[step - 1]
    share = np.vecdot(along, to_point) / np.vecdot(along, along)
    aside_nm = np.linalg.norm(to_point - share[..., None] * along, axis=2)
    beyond_nm = np.maximum(-share, share - 1).clip(0) * path.nm[step]
    is_open = np.append(path.seconds, np.inf) > SHORTEST_SILENCE_S
    is_open[0] = True
    may_go_on = np.where(share < 0, is_open[step - 1], is_open[step + 1]) & (beyond_nm < BRIDGED_NM)
    room_nm = ON_TRACK_NM + path.hop_nm[step] + BEND * (np.minimum(path.nm[step], BRIDGED_NM) + beyond_nm)
    is_on_it = (aside_nm < room_nm) & (may_go_on | (beyond_nm < room_nm))
    if velocity is not None:
        is_on_it &= (
            np.abs(_velocity(path)[step] - velocity[:, None]) < path.kn[step] / 2 + path.hop_nm[step] * 30
        )
    return np.where(is_on_it, path.time_ms[step - 1] + share * path.seconds[step] * 1000, np.nan)


class _Ship:
    """One MMSI's fixes, in chains that one ship could have sailed."""

    def __init__(self, fixes: Steps, chain: np.ndarray, limit_kn: float) -> None:
        self.fixes, self.chain, self.limit_kn = fixes, chain.copy(), limit_kn
        self.time_ms, self.is_late = fixes.time_ms.copy(), np.zeros(len(chain), bool)

    def _steps(self, at: np.ndarray, time_ms: np.ndarray) -> Steps:
        at = at[np.argsort(time_ms[at], kind="stable")]
        return Steps(np.arange(len(at)) == 0, time_ms[at], self.fixes.lat[at], self.fixes.lon[at])

    def mend(self, chain: int) -> None:
        """If it takes turns with a longer chain, and lies on that one's track."""
        is_own = (self.chain == chain) & ~self.is_late
        own = np.flatnonzero(is_own)
        if len(own) < FEWEST_FIXES:
            return
        first_ms, last_ms = self.time_ms[own].min(), self.time_ms[own].max()
        bursts = runs(np.diff(own, prepend=-2) > 1)
        longest_s = (self.time_ms[own[bursts[1:] - 1]] - self.time_ms[own[bursts[:-1]]]).max() / 1000
        # A long stretch in place of the ship's own positions is a false position.
        beside = longest_s < SHORTEST_SILENCE_S
        meanwhile = np.s_[max(own[0] - beside, 0) : own[-1] + 1 + beside]
        if len(others := self.chain[meanwhile][~(is_own | self.is_late)[meanwhile]]) < 2:
            return
        other = np.bincount(others - others.min()).argmax() + others.min()
        is_near = np.abs(self.time_ms - self.time_ms.clip(first_ms, last_ms)) < LONGEST_DELAY_S * 1000
        theirs = np.flatnonzero((self.chain == other) & is_near & ~self.is_late)
        path, odd = self._steps(theirs, self.time_ms), self._steps(own, self.time_ms)
        if len(theirs) < FEWEST_FIXES or _is_unsteady(path, first_ms, last_ms):
            return
        delays_s = (odd.time_ms[:, None] - passed_at(path, odd.lat, odd.lon, _velocity(odd))) / 1000
        delays_s = delays_s[np.abs(delays_s) < LONGEST_DELAY_S]
        delay_s = _common_delay_s(delays_s)
        if delay_s and (shifted := self._shifted(own, theirs, delay_s)) is not None:
            moved, both = shifted != self.time_ms, np.append(own, theirs)
            places = self.fixes.lat + 1j * self.fixes.lon
            if not self.fixes.coarse.any():
                self.is_late |= moved & np.isin(places, places[both[~moved[both]]])
            self.time_ms, self.chain[own] = shifted, other
        elif beside:
            # Bursts bear the time of their delivery. A second ship in the same lane keeps a steady pace.
            is_on_track = ~np.isnan(passed_at(path, odd.lat, odd.lon)).all(axis=1)
            is_paced = (odd.kn < self.limit_kn) & (odd.seconds >= CLOCK_SLACK_S)
            if is_on_track.mean() >= MOST and (is_paced.mean() < MOST or len(bursts) == 2):
                self.is_late[own] = odd.extent_nm(np.array([0, len(own)]))[0] > 2 * ON_TRACK_NM

    def mend_by_neighbours(self) -> None:
        """Chains mix the clocks if the delay is only a few reports long. The smoothest result stands."""
        at, given_ms, tried = np.flatnonzero(~self.is_late), self.fixes.time_ms, [self.time_ms]
        for time_ms in (self.time_ms, given_ms)[: 1 + (self.time_ms != given_ms).any()]:
            for _ in range(MOST_CLOCKS):
                at, better_ms = at[np.argsort(time_ms[at], kind="stable")], time_ms.copy()
                before = self._steps(at, time_ms)
                better_ms[at] -= np.rint(_late_by_s(before) * 1000).astype(np.int64)
                after = self._steps(at, better_ms)
                too_fast = [_too_fast(each, self.limit_kn).sum() for each in (before, after)]
                # A false position on the ship's own track leaves a silence where it is taken out.
                if (better_ms != given_ms).sum() < FEWEST_FIXES or _silent_s(after) > _silent_s(before):
                    break
                if too_fast[1] >= too_fast[0] and _kinks(after) >= _kinks(before):
                    break
                tried.append(time_ms := better_ms)
        too_fast = [self._flaws(at, time_ms, 0)[0] for time_ms in (given_ms, *tried[1:])]
        tried[1:] = [ms for ms, left in zip(tried[1:], too_fast[1:], strict=True) if left < too_fast[0] / 2]
        self.time_ms = min(tried, key=lambda ms: (_kinks(self._steps(at, ms)), _moved(given_ms, ms)))

    def _shifted(self, own: np.ndarray, theirs: np.ndarray, delay_s: float) -> np.ndarray | None:
        """All times, with those of one of the two chains moved by the delay, if they are then one track."""
        both, hole_s = np.append(own, theirs), max(0.9 * abs(delay_s), SHORTEST_SILENCE_S)
        too_fast, holes = self._flaws(both, self.time_ms, hole_s)
        first_ms = max(self.time_ms[own].min(), self.time_ms[theirs].min())
        last_ms = min(self.time_ms[own].max(), self.time_ms[theirs].max())
        options = []
        for chain, by_s in ((own, -delay_s), (theirs, delay_s)):
            # Only between the silences round the time in which both were heard.
            chain = chain[np.argsort(self.time_ms[chain])]
            spell = np.cumsum(
                np.diff(self.time_ms[chain], prepend=0) > max(hole_s, 3 * SHORTEST_SILENCE_S) * 1000
            )
            ends = spell[np.searchsorted(self.time_ms[chain], [first_ms, last_ms]).clip(max=len(chain) - 1)]
            time_ms, wrong = self.time_ms.copy(), chain[(spell >= ends[0]) & (spell <= ends[1])]
            time_ms[wrong] += round(by_s * 1000)
            still_too_fast, holes_now = self._flaws(both, time_ms, hole_s)
            if still_too_fast < too_fast / 2:
                # The positions show only the difference. The right clock leaves no hole as long as that. Or
                # else it is that of most reports.
                options.append((holes_now - holes, _moved(self.time_ms, time_ms), time_ms))
        best = min(options, key=lambda option: option[:2], default=None)
        return best[2] if best and best[0] <= 0 else None

    def _flaws(self, at: np.ndarray, time_ms: np.ndarray, hole_s: float) -> tuple[int, int]:
        """How many steps are too fast, and how many last about so long."""
        steps = self._steps(at, time_ms)
        is_hole = (steps.seconds >= hole_s) & (steps.seconds < 1.5 * hole_s)
        return int(_too_fast(steps, self.limit_kn).sum()), int(is_hole.sum())


def _moved(given_ms: np.ndarray, time_ms: np.ndarray) -> float:
    return (time_ms < given_ms).sum() + EARLIER_COUNTS * (time_ms > given_ms).sum()


def _silent_s(path: Steps) -> float:
    return path.seconds[path.silent].sum()


def _kinks(path: Steps) -> int:
    """How many fixes lie far from where the step before would have led."""
    return int((np.abs(np.diff(_velocity(path))) * path.seconds[1:] / 3600 > 4 * ON_TRACK_NM).sum())


def _late_by_s(path: Steps) -> np.ndarray:
    """For each fix 0, or the commonest delay either way. Steady fixes show when the ship passed near them.

    Fixes that agree on that have one clock, and give way to any clock with more.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    velocity, points = _velocity(path), geo.points_nm(path.lat, path.lon)
    is_steady = (np.abs(np.diff(velocity)) < path.kn[1:] / 4) & (path.kn[1:] > UNDER_WAY_KN)
    if not len(steady := np.flatnonzero(is_steady[1:]) + 1):
        return np.zeros(len(points))
    apart_nm, near = KDTree(points[steady]).query(points, list(range(1, min(len(steady), NEIGHBOURS) + 1)))
    near = steady[near]
    east, north = geo.offset_nm(path.lat[near], path.lon[near], path.lat[:, None], path.lon[:, None])
    hours = (east + 1j * north) / velocity[near]  # of sailing: ahead, and to one side
    is_on_track = np.abs(hours.imag * velocity[near]) < ON_TRACK_NM + BEND * apart_nm
    late_s = (path.time_ms[:, None] - path.time_ms[near]) / 1000 - hours.real * 3600
    room_s = CLOCK_SLACK_S + BEND * np.abs(hours.real) * 3600
    off_s = np.abs(late_s)
    delay_s = _common_delay_s(off_s[is_on_track & (off_s > 2 * room_s) & (off_s < LONGEST_DELAY_S)])
    is_clear, fix = is_on_track & (2 * room_s < delay_s), np.indices(near.shape)[0]
    same, later, earlier = (is_clear & (np.abs(late_s - by_s) < room_s) for by_s in (0, delay_s, -delay_s))
    links = coo_array((same[same], (fix[same], near[same])), (len(points), len(points)))
    clock = connected_components(links, directed=False)[1]
    size, votes = np.bincount(clock)[clock], np.zeros(len(points))
    for is_pair, late, early in ((later, fix, near), (earlier, near, fix)):
        late, early = late[is_pair], early[is_pair]
        goes_back = size[late] <= EARLIER_COUNTS * size[early]
        is_apart = clock[late] != clock[early]
        np.add.at(votes, clock[np.where(goes_back, late, early)], np.where(goes_back, 1, -1) * is_apart)
    return delay_s * np.sign(votes[clock]) * (np.abs(votes[clock]) >= 2)


def _is_unsteady(path: Steps, first_ms: int, last_ms: int) -> bool:
    """Whether it swerves at most fixes round that time, as positions that scatter do."""
    once_a_minute = path.where(changes(path.time_ms // 60_000))
    since, until = np.searchsorted(once_a_minute.time_ms, [first_ms, last_ms])
    swerve_kn = np.abs(np.diff(_velocity(once_a_minute)[max(since - 2, 0) : until + 2]))
    return not len(swerve_kn) or (np.median(swerve_kn) > 2 * UNDER_WAY_KN and not path.coarse.any())


def _common_delay_s(delays_s: np.ndarray) -> float:
    """The one that most fixes have, or 0."""
    if not len(delays_s):
        return 0
    given = np.sort(delays_s)
    ends = np.searchsorted(given, given + CLOCK_SLACK_S)
    first = int((ends - np.arange(len(given))).argmax())
    delay_s = float(np.median(given[first : ends[first]]))
    zone_s = round(delay_s / ROUND_S) * ROUND_S
    return zone_s if zone_s and abs(delay_s - zone_s) < CLOCK_SLACK_S else round(delay_s)


# Times and positions that repeat while the ship sails on.

A_MINUTE_NM = 0.7  # fixes of one minute that lie farther apart include a wild one, or another ship's
POLLED_EVERY_S = (5, 600)  # a sooner repeat is another receiver's copy
LEAST_HOP_NM = 0.03
HOP_CELLS = 1.5  # a rounded position also stands still, and then hops to the next cell


def echoes(steps: Steps) -> np.ndarray:
    """The same position again within one second: one message, heard by another receiver."""
    return ~(steps.first | changes(steps.time_ms // 1000) | changes(steps.lat) | changes(steps.lon))


def later_in_the_minute(steps: Steps) -> np.ndarray:
    """Where times have lost their seconds: all of a minute's fixes but the one that the ship passed first."""
    later = np.zeros(len(steps.first), bool)
    moments = runs(steps.first | changes(steps.time_ms))
    tied = np.flatnonzero(np.diff(moments) > 1)
    tied = tied[steps.time_ms[moments[tied]] % 60_000 == 0]
    if not len(tied):
        return later
    starts, ends = moments[tied], moments[tied + 1]
    before, after = starts - ~steps.first[starts], ends - np.append(steps.first, True)[ends]
    onward = geo.offset_nm(steps.lat[before], steps.lon[before], steps.lat[after], steps.lon[after])
    at, minutes = ragged.gather(moments, tied)
    own = spread(starts, minutes)
    fixes = Steps(at == own, steps.time_ms[at], steps.lat[at], steps.lon[at])
    east, north = geo.offset_nm(steps.lat[own], steps.lon[own], fixes.lat, fixes.lon)
    astern = -(east * spread(onward[0], minutes) + north * spread(onward[1], minutes))
    later[at] = spread(fixes.extent_nm(minutes) <= A_MINUTE_NM, minutes)
    later[at[ragged.argmax(astern, minutes)]] = False
    return later


def held(steps: Steps, sog_kn: np.ndarray | None) -> np.ndarray:
    """Fixes of a polled feed that give the last known position again, under a new time."""
    stale = np.zeros(len(steps.first), bool)
    moved = steps.first | changes(steps.lat) | changes(steps.lon)
    again = np.flatnonzero(~moved)
    if not len(again):
        return stale
    # A hold runs from the fix that gave the position up to the next one that gives another.
    holds = runs(changes(again - np.arange(len(again))))
    given, fresh = again[holds[:-1]] - 1, again[holds[1:] - 1] + 1
    ship = np.searchsorted(runs(steps.first), given, side="right") - 1
    held_s = (steps.time_ms[fresh - 1] - steps.time_ms[given]) / 1000
    poll_s = held_s / (fresh - 1 - given)
    hop_nm, hop_s = np.append(steps.nm, 0)[fresh], np.append(steps.seconds, 0)[fresh]
    may_be = (POLLED_EVERY_S[0] <= poll_s) & (poll_s <= POLLED_EVERY_S[1])
    if sog_kn is not None:
        may_be &= ~(sog_kn[fresh - 1] < STOPPED_KN)
    sailed = (
        may_be
        & (hop_nm > np.maximum(LEAST_HOP_NM, HOP_CELLS * geo.NM_PER_DEGREE * steps.rounding_deg[given]))
        & (hop_nm > UNDER_WAY_KN * (held_s + hop_s) / 3600)
    )
    # One hold may be a brief stop. A feed does it again at once, and a last time when the ship is lost.
    follows = sailed[:-1] & (given[1:] - fresh[:-1] <= 1) & (ship[1:] == ship[:-1])
    again_at_once = follows & sailed[1:]
    lost = follows & may_be[1:] & (held_s[1:] <= 2 * held_s[:-1]) & ((hop_s == 0) | (hop_s > 3 * poll_s))[1:]
    lost &= np.append(False, again_at_once)[:-1]
    polled = np.append(again_at_once, False) | np.append(False, again_at_once | lost)
    stale[again] = spread(polled, holds)
    return stale
