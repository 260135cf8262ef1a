"""A ship under way falls silent where and while other ships are heard."""

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from trajad_core.ais.cleaning.tracks import impossible
from trajad_core.ais.resampling import Resampler
from trajad_core.ais.speeds import MOVING_KN, STOPPED_KN
from trajad_core.ais.steps import changes
from trajad_core.events.fixes import Fixes, Stretches
from trajad_core.events.kinds import Event, RuleOff
from trajad_core.events.places.coverage import Coverage
from trajad_core.events.places.paths import Paths
from trajad_core.events.places.shore import near_shore
from trajad_core.events.scene import Scene
from trajad_core.words import distance_text, duration_text

UNSURE_REACH = 0.4  # where few have passed, only a witness within this share of the reach shows coverage
BERTHING_KN = 5.0
OVERNIGHT_HOURS = 6
MOMENTS = 5  # how often during a silence to listen for other ships
MOST_WITNESSES = 32
TOGETHER_S = 300
GLIMPSE_S = 300  # heard for no longer than this, a ship is still in the same gap
RECEPTION_NM = 2.0  # passages this near the unheard line show how well ships are heard along it
POOR_SHIPS = 4  # reception is poor where so many other ships were lost,
POOR_SHARE = 0.1  # if they are this share of those that passed
WELL_KNOWN_SHIPS = 10
HARBOUR_M = 2000


def find(scene: Scene) -> list[Event]:
    fixes = scene.fixes.thinned
    if fixes.ship[-1] == 0:
        raise RuleOff("With one ship in the data, its silence cannot be told from the receiver's.")
    at, nearest_nm = witnessed(scene, unexplained(scene), np.flatnonzero(scene.silent))
    return described(scene, fixes, at, scene.fixes.intervals_s(fixes.row[at])[0], nearest_nm)


def unexplained(scene: Scene) -> np.ndarray:
    """The thinned fixes before those silences that the ship's own track gives no reason for."""
    fixes = scene.fixes.thinned
    # Each test sees only what the cheaper ones before it have left.
    at = np.flatnonzero(scene.silent & (fixes.step_s <= scene.settings.gap_longest_hours * 3600))
    at = at[~impossible(fixes.step_nm[at], fixes.step_s[at])]
    return at[~_at_rest(scene, at)]


def witnessed(scene: Scene, at: np.ndarray, silences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of these silences in which the ship should have been heard, and how near another was."""
    fixes = scene.fixes.thinned
    if not len(at):
        return at, np.zeros(0)
    covered, unsure = Coverage(fixes, silences).surrounds(at)
    at, unsure = at[covered], unsure[covered]
    if not len(at):
        return at, np.zeros(0)
    heard_nm = _others_heard_nm(fixes, at, scene)
    reach_nm = scene.settings.heard_within_nm * np.where(unsure, UNSURE_REACH, 1)
    heard = (heard_nm[:, :, 0] <= reach_nm[:, None]).sum(axis=1) >= 2
    heard &= ~_in_outage(fixes, at, silences, heard_nm, scene)
    return at[heard], heard_nm[heard].min(axis=(1, 2))


def described(
    scene: Scene, fixes: Fixes, at: np.ndarray, usual_s: np.ndarray, nearest_nm: np.ndarray
) -> list[Event]:
    if not len(at):
        return []
    gaps = Stretches(at, at + 1)
    gaps = gaps.joined(fixes.seconds(gaps.breaks()) <= GLIMPSE_S)
    lost, heard = _reception(scene, fixes, gaps)
    # Near land, a boat that got nowhere while unheard has most likely lain at some quay.
    ashore = near_shore(fixes.lat[gaps.first], fixes.lon[gaps.first], HARBOUR_M, still=True)
    doubtful = (heard < WELL_KNOWN_SHIPS) | (ashore & (fixes.knots(gaps) < STOPPED_KN))
    events = []
    for n, (first, last, seconds, miles) in enumerate(
        zip(*gaps, fixes.seconds(gaps), fixes.miles(gaps), strict=True)
    ):
        its = np.arange(*np.searchsorted(at, [first, last]))
        sentence = (
            f"{'Not' if len(its) == 1 else 'Hardly'} heard for {duration_text(seconds)}, "
            f"though it reports every {duration_text(usual_s[its[0]])} and other ships were heard as near "
            f"as {distance_text(nearest_nm[its].min())}. It reappeared {distance_text(miles)} away."
        )
        lost_share = lost[n] / max(lost[n] + heard[n], 1)
        if poor := lost[n] >= POOR_SHIPS and lost_share >= POOR_SHARE:
            sentence += f" At least {lost[n]} other ships also went unheard along that line."
        # 0.45 after 40 minutes by the coastal thresholds, and less where few ships vouch for the reception.
        rarity = min(0.25 * np.log2(1 + seconds / 60 / scene.settings.gap_minutes), 0.8)
        rarity *= 0.55 if doubtful[n] or lost_share > POOR_SHARE / 2 else 1
        span_s, routine = (fixes.time_s[first], fixes.time_s[last]), "poor reception" if poor else None
        events.append(Event(fixes.row[first], *span_s, sentence, rarity=rarity, routine=routine))
    return events


def _reception(scene: Scene, fixes: Fixes, gaps: Stretches) -> tuple[np.ndarray, np.ndarray]:
    """How many other ships went unheard and how many were heard, at the worst point of each gap's line."""
    count, own = len(gaps.first), fixes.mmsi_of_ships.gather(fixes.ship[gaps.first])
    gap, share = np.repeat(np.arange(count), MOMENTS), np.tile((np.arange(MOMENTS) + 0.5) / MOMENTS, count)
    lat, lon = Resampler(gaps.first[gap], gaps.last[gap], share).positions(fixes.lat, fixes.lon)

    near = Paths(scene.learnt("unheard")).near(lat, lon, RECEPTION_NM).unique(["at", "mmsi"])
    near = near.filter(pl.col("mmsi") != own.gather(gap[near["at"]]))
    lost = np.bincount(near["at"], minlength=len(gap)).reshape(count, MOMENTS)
    worst = np.arange(count) * MOMENTS + lost.argmax(axis=1)
    return lost.max(axis=1), scene.passing.ships_round(lat[worst], lon[worst])


def _at_rest(scene: Scene, at: np.ndarray) -> np.ndarray:
    """Whether the ship had stopped, or was about to, where it is ordinary to turn the transponder off."""
    fixes = scene.fixes.thinned
    before = fixes.take(at)
    arrived_kn = fixes.knots(Stretches(np.maximum(at - 2, 0), at))
    stopped = arrived_kn < STOPPED_KN
    stopped |= ~scene.speeds_derived[before.row] & (before.numbers("sog") < MOVING_KN)
    moved_nm, hours = fixes.step_nm[at], fixes.step_s[at] / 3600
    at_rest = stopped & ((moved_nm < 2) | before.says("status", "Moored", "At anchor"))
    at_rest |= np.maximum(moved_nm, arrived_kn * hours) < 1  # too slow to have gone anywhere

    # Boats also switch off on their way in, still in the fairway, and on again only after casting off.
    paused, overnight = fixes.step_kn[at] < arrived_kn / 3, hours > OVERNIGHT_HOURS
    went_off_there = stopped | (paused & ((arrived_kn < BERTHING_KN) | (moved_nm < 1) | overnight))
    came_on_there = paused & (moved_nm < np.where(overnight, 5, 1))
    lay_there = stopped | (moved_nm < 0.5)
    for end, ask in ((at, went_off_there), (at + 1, came_on_there)):
        ask = ask & ~at_rest
        lat, lon = fixes.lat[end[ask]], fixes.lon[end[ask]]
        at_rest[ask] = near_shore(lat, lon, scene.settings.shore_m, lay_there[ask]) | scene.stays.hold(
            lat, lon
        )
    return at_rest


def _others_heard_nm(fixes: Fixes, at: np.ndarray, scene: Scene) -> np.ndarray:
    """For each silence and several moments in it, the distances to the nearest ships heard then."""
    reach_nm = scene.settings.heard_within_nm
    slot_s = max(
        scene.settings.gap_minutes * 60 / 4, float(np.median(fixes.step_s[np.isfinite(fixes.step_s)]))
    )
    share = (np.arange(MOMENTS) + 0.5) / MOMENTS
    # Only slots that lie wholly inside the silence, so that neither the ship nor an outage's edge is heard.
    first, last = fixes.time_s[at] // slot_s + 1, (fixes.time_s[at + 1] - 1) // slot_s - 1
    slots = np.rint(first[:, None] + (last - first)[:, None] * (0.1 + 0.8 * share))
    slot = np.floor(fixes.time_s / slot_s).astype(np.int64)
    # A ship that reports every few minutes is being heard between its reports too.
    bridging = np.flatnonzero(
        (fixes.step_s > slot_s) & (fixes.step_s <= scene.settings.gap_minutes * 60 * 0.7)
    )
    between, step = Stretches(slot[bridging] + 1, slot[bridging + 1] - 1).fixes()
    wanted = slots.astype(np.int64)
    reporting = np.flatnonzero((changes(slot) | changes(fixes.track)) & np.isin(slot, wanted))
    bridged = np.isin(between, wanted)
    heard, when = np.append(reporting, bridging[step[bridged]]), np.append(slot[reporting], between[bridged])
    tree = KDTree(np.column_stack([fixes.points_nm(heard), when * 2 * reach_nm]))
    start = fixes.points_nm(at)[:, None]
    where = start + share[:, None] * (fixes.points_nm(at + 1)[:, None] - start)
    asked = np.concatenate([where, slots[:, :, None] * 2 * reach_nm], axis=2)
    return tree.query(asked, MOST_WITNESSES, distance_upper_bound=reach_nm)[0]


def _in_outage(
    fixes: Fixes, at: np.ndarray, silences: np.ndarray, heard_nm: np.ndarray, scene: Scene
) -> np.ndarray:
    """Whether more ships round each one were lost and regained with it than were still heard among them."""
    reach_nm = scene.settings.heard_within_nm

    def key(fix: np.ndarray) -> np.ndarray:
        ends = np.column_stack([fixes.time_s[fix], fixes.time_s[fix + 1]]) / TOGETHER_S
        return np.column_stack([fixes.points_nm(fix) / reach_nm, ends])

    found, other = KDTree(key(silences)).query(key(at), MOST_WITNESSES, p=np.inf, distance_upper_bound=1)
    apart_nm = np.linalg.norm(
        fixes.points_nm(np.append(silences, 0)[other]) - fixes.points_nm(at)[:, None], axis=2
    )
    apart_nm = np.sort(np.where(np.isfinite(found), apart_nm, np.inf), axis=1)
    lost = np.isfinite(found).sum(axis=1)  # the ship itself too
    extent_nm = apart_nm[np.arange(len(at)), lost // 2]
    still_heard = np.median((heard_nm <= np.maximum(extent_nm, 1)[:, None, None]).sum(axis=2), axis=1)
    return (lost >= 3) & (still_heard < lost / 4)
