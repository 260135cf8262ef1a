"""A ship under way falls silent where and while other ships are heard."""

from typing import Any

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from trajad_core import ranking
from trajad_core.ais.cleaning.tracks import impossible
from trajad_core.ais.steps import changes
from trajad_core.events.rule import Measure, Need, Rule, Scene
from trajad_core.geo import distance_nm, points_nm
from trajad_core.motion.fixes import CITED, Stretches
from trajad_core.motion.settings import SILENCES, Setting
from trajad_core.motion.ships import CARGO_M, TYPED_WITHIN_S, change_text, draught_m
from trajad_core.units import HOUR_S, MOVING_KN, PASSING_KN
from trajad_core.waters import Waters
from trajad_core.waters.rarity import SILENCE
from trajad_core.waters.shore import near_shore
from trajad_core.words import distance_text, duration_text
from trajad_core.yardsticks import APPROACH_S, AWAY_S, BRIEF_S, CUSTOM, MOSTLY, NEIGHBOURHOOD_NM, WAIT_S

UNSURE_REACH = 0.4  # where few have passed, only a witness within this share of the reach shows coverage
MOMENTS = 5  # how often during a silence to listen for other ships
SHARES = (np.arange(MOMENTS) + 0.5) / MOMENTS  # of the way through it
MOST_WITNESSES = 32
ROADS_M = 4000
SETTINGS = (
    *SILENCES,
    Setting("gap_longest_hours", 48.0, (1, 10_000), "Silent for at most (h)",
            "A ship that is away for longer has left the area.", open_sea=720.0),
    Setting("heard_within_nm", 25.0, (1, 2000), "Others heard within (nm)",
            "With no other ship heard this near meanwhile, the receiver was at fault.", open_sea=300.0),
)  # fmt: skip


def needs(scene: Scene) -> list[Need]:
    every = np.ones(len(scene.fixes.mmsi_of_ships), bool)
    return [
        Need(every, "With one ship in the data, its silence cannot be told from the receiver's.", ships=2)
    ]


def follow(scene: Scene) -> pl.DataFrame:
    """Every silence, and whether it is `unexplained` by the ship's own track and by the edge of coverage."""
    fixes, silences = scene.fixes.thinned, np.flatnonzero(scene.silent)
    # Each test sees only what the cheaper ones before it have left.
    at = silences[fixes.step_s[silences] <= scene.settings.gap_longest_hours * 3600]
    at = at[~impossible(fixes.step_nm[at], fixes.step_s[at])]
    moved_cargo = _moved_cargo(scene, at)
    at, with_cargo = at[~_at_rest(scene, at) | moved_cargo], at[moved_cargo]
    unsure = at
    if len(at):
        at, unsure = (at[marked] for marked in scene.waters.coverage.surrounds(scene, at))
    return fixes.spans(Stretches(silences, silences + 1)).with_columns(
        track=fixes.take(silences).numbers("track"),
        to_lat=fixes.lat[silences + 1],
        to_lon=fixes.lon[silences + 1],
        usual_wait_s=scene.fixes.intervals_s(fixes.row[silences])[0],
        usual_kn=_usual_kn(scene, silences),
        before_m=draught_m(fixes, silences),
        after_m=draught_m(fixes, silences + 1, TYPED_WITHIN_S),
        moved_cargo=np.isin(silences, with_cargo),
        unexplained=np.isin(silences, at),
        unsure=np.isin(silences, unsure),
    )


def _usual_kn(scene: Scene, silences: np.ndarray) -> np.ndarray:
    """Of the speeds that the ship made good before and after each silence, the nearest to that across it."""
    fixes, longest_s = scene.fixes.thinned, scene.settings.bridge_minutes * 60
    before = fixes.knots(Stretches(fixes.reach(silences, -APPROACH_S, longest_s), silences))
    after = fixes.knots(Stretches(silences + 1, fixes.reach(silences + 1, APPROACH_S, longest_s)))
    return np.clip(fixes.step_kn[silences], np.minimum(before, after), np.maximum(before, after))


def _moved_cargo(scene: Scene, at: np.ndarray) -> np.ndarray:
    """Whether the ship stayed about where it was, clear of any quay, and came back with another draught."""
    fixes = scene.fixes.thinned
    moved = np.abs(draught_m(fixes, at + 1, TYPED_WITHIN_S) - draught_m(fixes, at)) >= CARGO_M
    moved &= (fixes.step_s[at] >= WAIT_S) & (fixes.step_kn[at] < scene.settings.slow_kn)
    # From the roads of a port, it may have been in and out again unheard.
    for end in (at, at + 1):
        lat, lon = fixes.lat[end[moved]], fixes.lon[end[moved]]
        moved[moved] = ~(near_shore(lat, lon, ROADS_M, still=True) | scene.waters.at_berth(lat, lon))
    return moved


def _at_rest(scene: Scene, at: np.ndarray) -> np.ndarray:
    """Whether the ship had stopped, or was about to, where it is ordinary to turn the transponder off."""
    fixes = scene.fixes.thinned
    before = fixes.take(at)
    arrived_kn = fixes.knots(Stretches(np.maximum(at - 2, 0), at))
    stopped = scene.stopped[at - 1]
    stopped |= ~scene.speeds_derived[before.row] & (before.numbers("sog") < MOVING_KN)
    moved_nm, hours = fixes.step_nm[at], fixes.step_s[at] / 3600
    at_rest = stopped & ((moved_nm < 2) | before.says("status", "Moored", "At anchor"))
    at_rest |= np.maximum(moved_nm, arrived_kn * hours) < 1  # too slow to have gone anywhere

    # Boats also switch off on their way in, still in the fairway, and on again only after casting off.
    paused, overnight = fixes.step_kn[at] < arrived_kn / 3, fixes.step_s[at] > AWAY_S
    went_off_there = stopped | (paused & ((arrived_kn < PASSING_KN) | (moved_nm < 1) | overnight))
    came_on_there = paused & (moved_nm < np.where(overnight, NEIGHBOURHOOD_NM, 1))
    lay_there = stopped | (moved_nm < 0.5)
    for end, ask in ((at, went_off_there), (at + 1, came_on_there)):
        ask = ask & ~at_rest
        lat, lon = fixes.lat[end[ask]], fixes.lon[end[ask]]
        at_rest[ask] = near_shore(lat, lon, scene.settings.shore_m, lay_there[ask]) | scene.waters.stays.hold(
            lat, lon
        )
    return at_rest


def compare(scene: Scene, silences: pl.DataFrame) -> pl.DataFrame:
    """A row for each of several moments in each unexplained silence, with who else was heard then."""
    settings, gaps = scene.settings, silences.filter("unexplained")
    slot_s = max(settings.gap_minutes * 60 / 4, scene.waters.coverage.usual_wait_s)
    gap, share = np.repeat(np.arange(len(gaps)), MOMENTS), np.tile(SHARES, len(gaps))
    start_s, end_s = gaps["start_s"].to_numpy()[gap], gaps["end_s"].to_numpy()[gap]
    # Only slots that lie wholly inside the silence, so that neither the ship nor an outage's edge is heard.
    first, last = start_s // slot_s + 1, (end_s - 1) // slot_s - 1
    slot = np.rint(first + (last - first) * (0.1 + 0.8 * share)).astype(np.int64)
    owned = scene.owns(np.clip(slot * slot_s, start_s, end_s))
    if not owned.any():
        return pl.DataFrame()
    gap, share, slot = gap[owned], share[owned, None], slot[owned]
    start, end = _points(gaps)[gap], _points(gaps, "to_")[gap]
    heard_nm = _others_heard_nm(scene, start + share * (end - start), slot, slot_s)
    lost, extent_nm = _lost_together(gaps, silences, settings.heard_within_nm)
    return gaps[gap].with_columns(
        witness_nm=heard_nm[:, 0],
        lost_together=lost[gap],
        still_heard=(heard_nm <= np.maximum(extent_nm[gap], 1)[:, None]).sum(axis=1),
    )


def _points(silences: pl.DataFrame, end: str = "") -> np.ndarray:
    return points_nm(silences[end + "lat"].to_numpy(), silences[end + "lon"].to_numpy())


def _others_heard_nm(scene: Scene, points: np.ndarray, wanted: np.ndarray, slot_s: float) -> np.ndarray:
    """From each point, the distances to the nearest ships that were heard in its `wanted` slot of time."""
    fixes, reach_nm = scene.fixes.thinned, scene.settings.heard_within_nm
    slot = np.floor(fixes.time_s / slot_s).astype(np.int64)
    # A ship that reports every few minutes is being heard between its reports too.
    bridging = np.flatnonzero(
        (fixes.step_s > slot_s) & (fixes.step_s <= scene.settings.gap_minutes * 60 * MOSTLY)
    )
    between, step = Stretches(slot[bridging] + 1, slot[bridging + 1] - 1).fixes()
    reporting = np.flatnonzero((changes(slot) | changes(fixes.track)) & np.isin(slot, wanted))
    bridged = np.isin(between, wanted)
    heard, when = np.append(reporting, bridging[step[bridged]]), np.append(slot[reporting], between[bridged])
    tree = KDTree(np.column_stack([fixes.points_nm(heard), when * 2 * reach_nm]))
    asked = np.column_stack([points, wanted * 2 * reach_nm])
    return tree.query(asked, MOST_WITNESSES, distance_upper_bound=reach_nm)[0]


def _lost_together(
    gaps: pl.DataFrame, silences: pl.DataFrame, reach_nm: float
) -> tuple[np.ndarray, np.ndarray]:
    """How many ships were lost and regained with each gap's own, itself included, and how far half lay."""

    def key(some: pl.DataFrame) -> np.ndarray:
        place, ends = _points(some) / reach_nm, some["start_s", "end_s"].to_numpy() / BRIEF_S
        # Many end in the same second. A trace of the place breaks such ties the same way in any window.
        return np.column_stack([place, ends + 1e-4 * place[:, :2]])

    found, other = KDTree(key(silences)).query(key(gaps), MOST_WITNESSES, p=np.inf, distance_upper_bound=1)
    apart_nm = np.linalg.norm(_points(silences).take(other, 0, mode="clip") - _points(gaps)[:, None], axis=2)
    apart_nm = np.sort(np.where(np.isfinite(found), apart_nm, np.inf), axis=1)
    lost = np.isfinite(found).sum(axis=1)
    return lost, apart_nm[np.arange(len(gaps)), lost // 2]


def conclude(moments: pl.DataFrame, waters: Waters) -> pl.DataFrame:
    reach_nm = waters.settings.heard_within_nm * pl.when("unsure").then(UNSURE_REACH).otherwise(1)
    lost, silence = pl.first("lost_together"), ("mmsi", "track", "start_s")
    in_outage = (lost >= CUSTOM) & (pl.median("still_heard") < lost / 4)
    witnessed = ((pl.col("witness_nm") <= reach_nm).sum() >= 2) & ~in_outage
    moments = moments.filter(witnessed.over(silence)).sort(silence)
    silences = moments.group_by(silence, maintain_order=True).agg(
        pl.exclude("witness_nm").first(), pl.min("witness_nm")
    )
    glimpsed = (pl.col("start_s") - pl.col("end_s").shift() <= BRIEF_S).over("mmsi", "track")
    gaps = silences.group_by(gap=(~glimpsed.fill_null(False)).cum_sum()).agg(
        pl.first(*CITED, "start_s", "usual_wait_s", "usual_kn", "before_m"),
        pl.last("end_s", "to_lat", "to_lon", "after_m"),
        pl.any("moved_cargo"),
        pl.min("witness_nm"),
        silences=pl.len(),
    )
    lat, lon, to_lat, to_lon = gaps["lat", "lon", "to_lat", "to_lon"].to_numpy().T
    seconds, moved_nm = (gaps["end_s"] - gaps["start_s"]).to_numpy(), distance_nm(lat, lon, to_lat, to_lon)
    usual_nm = gaps["usual_kn"].to_numpy() * seconds / HOUR_S
    change_m = (pl.col("after_m") - pl.col("before_m")).abs()
    moved_cargo = pl.col("moved_cargo") & (change_m >= CARGO_M)
    return gaps.with_columns(
        moved_nm=moved_nm,
        usual_nm=usual_nm,
        measure=pl.when(moved_cargo).then(pl.lit("cargo unheard")),
        size=pl.when(moved_cargo).then(change_m).otherwise(pl.Series(np.abs(usual_nm - moved_nm))),
        is_like=pl.when(~moved_cargo).then(pl.lit(SILENCE)),
    )


def wording(gap: Any) -> str:
    draught = change_text(gap.before_m, gap.after_m)
    return (
        f"{'Not' if gap.silences == 1 else 'Hardly'} heard for {duration_text(gap.duration_s)}, "
        f"though it reports every {duration_text(gap.usual_wait_s)} and other ships were heard as near "
        f"as {distance_text(gap.witness_nm)}. It reappeared {distance_text(gap.moved_nm)} away, "
        f"where its speed before and after accounts for {distance_text(gap.usual_nm)}."
        + (f" It gave {draught}." if draught else "")
    )


RULE = Rule(
    kind="gap",
    label="Gap",
    colour=(40, 40, 40),
    meaning="A ship falls silent where and while other ships are heard.",
    look_back_s=48 * HOUR_S,
    figures=(
        "duration_s",
        "silences",
        "usual_wait_s",
        "witness_nm",
        "moved_nm",
        "usual_nm",
        "before_m",
        "after_m",
    ),
    measures={
        "gap": Measure("miles that it cannot account for", ranking.UNACCOUNTED_NM),
        "cargo unheard": Measure("metres of draught", ranking.CARGO_MOVED_M, leads=True),
    },
    wording=wording,
    needs=needs,
    settings=SETTINGS,
    follow=follow,
    compare=compare,
    conclude=conclude,
)
