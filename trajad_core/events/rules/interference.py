"""Far more ships than usual have bad positions at one place, together or in turn. Each has an event."""

import numpy as np
import polars as pl
from scipy.spatial import KDTree
from scipy.special import gammainc

from trajad_core.ais.bad_positions import LEAPT, SCATTERED, THROWN
from trajad_core.ais.steps import changes
from trajad_core.events import crowds
from trajad_core.events.receivers import SAME_FAULT_S, has_wrong_times
from trajad_core.events.rule import Measure, Rule, Scene
from trajad_core.events.rules.bad_position import FIGURES, spells_of, wording
from trajad_core.geo import points_nm
from trajad_core.motion.settings import Setting
from trajad_core.units import HOUR_S
from trajad_core.waters import Waters
from trajad_core.yardsticks import BRIEF_S, CONTACT_S, LASTING_S, NEIGHBOURHOOD_NM

# Within how many miles and seconds: a jammer is switched on, also a small one, or among sparse reports.
AT_ONCE = ((crowds.REACH_NM, 3 * 60), (NEIGHBOURHOOD_NM, CONTACT_S), (crowds.REACH_NM, CONTACT_S))
IN_TURN = (crowds.REACH_NM, 3 * HOUR_S)
FAULTS_AN_HOUR = 0.005  # of one ship's own equipment. The worst of nine real waters has a third of that
ON_ONE_SPOT = 0.01  # ships that a fault of their own puts on any one spot within SAME_SPOT_S
LONE_FIX = 0.6  # of a ship: one wild fix is common, so it takes five ships where three would do
LONG_STEP_S = 30 * 60  # a ship that is seldom heard shows its leap back this much later
SETTINGS = (
    Setting("interference_ships", 3, (2, 100), "Ships",
            "It takes at least this many ships with bad positions, and more where many are heard."),
)  # fmt: skip


def compare(scene: Scene, spells: pl.DataFrame) -> pl.DataFrame:
    """With how many ships were heard round each as it began, within NEIGHBOURHOOD_NM and within reach."""
    spells, fixes = spells.filter(scene.owns(pl.col("start_s"))), scene.fixes.thinned
    slot, own = fixes.time_s // CONTACT_S, spells["start_s"].to_numpy() // CONTACT_S
    at = np.flatnonzero(changes(slot) | changes(fixes.ship))
    at = at[np.isin(slot[at], [own - 1, own])]
    apart_nm = 2 * crowds.REACH_NM  # between slots
    heard = KDTree(np.column_stack([fixes.points_nm(at), slot[at] * apart_nm]), balanced_tree=False)
    asked = np.array([np.column_stack([_points(spells), when * apart_nm]) for when in (own - 1, own)])
    return spells.with_columns(
        pl.Series(
            f"heard_{nm:g}", heard.query_ball_point(asked, nm, return_length=True).max(axis=0), pl.Int64
        )
        for nm in dict(AT_ONCE)
    )


def conclude(spells: pl.DataFrame, waters: Waters) -> pl.DataFrame:
    spells = spells.sort("start_s", "mmsi", "is_hint").with_row_index("row").with_columns(size=1.0)
    is_wrong = has_wrong_times(spells)
    spells, mistimed = spells.filter(~is_wrong), spells.filter(is_wrong)
    signs, least = spells.filter(~pl.col("is_hint")), waters.settings.interference_ships
    is_lone_fix = (pl.col("fixes") == 1) & ((pl.col("off_nm") < crowds.SPOT_NM) | (pl.col("form") != LEAPT))
    weighed = signs.with_columns(weight=pl.when(is_lone_fix).then(LONE_FIX).otherwise(1))
    alarms = np.array([*(_alarm(weighed, *look, least) for look in AT_ONCE), _on_one_spot(weighed, least)])
    # Busy waters always have some brief faults. Those count only together, or a case would never end.
    start_s, next_since_s = (
        signs["start_s"].to_numpy(),
        np.fmin.accumulate(np.fmin.reduce(alarms)[::-1])[::-1],
    )
    counts = (
        (next_since_s <= start_s)
        | (signs["fixes"].to_numpy() >= 5)
        | (signs["end_s"].to_numpy() >= start_s + LASTING_S)
    )
    signs = signs.filter(counts)
    crowd = crowds.in_crowds(signs, [*alarms[:, counts], _alarm(signs, *IN_TURN, least)])
    found = [
        _members(each, spells)
        for each in signs.with_columns(crowd=crowd).filter(crowd >= 0).partition_by("crowd")
        if not _is_a_remainder(each, mistimed)
    ]
    members = pl.concat([spells.clear(), *found], how="diagonal_relaxed").unique("row", keep="first")
    return members.filter(pl.n_unique("mmsi").over(pl.Series(crowds.linked(members))) >= least)


def _is_a_remainder(crowd: pl.DataFrame, mistimed: pl.DataFrame) -> bool:
    """Of wrong times: on a bend, they make ships leap sideways too."""
    start_s, end_s = crowd.select(pl.min("start_s") - SAME_FAULT_S, pl.max("end_s") + SAME_FAULT_S).row(0)
    then = mistimed.filter(pl.col("end_s") > start_s, pl.col("start_s") < end_s)
    near = then.filter(KDTree(_points(crowd)).query(_points(then))[0] < crowds.REACH_NM)
    leaps = crowd["form"].is_in((THROWN, LEAPT, SCATTERED)).sum()
    return 2 * leaps > len(crowd) and 2 * len(near) >= len(crowd)


def _alarm(signs: pl.DataFrame, within_nm: float, within_s: float, least: float) -> np.ndarray:
    look = crowds.look_back(signs, within_nm, within_s)
    heard = np.maximum(signs[f"heard_{within_nm:g}"].to_numpy(), look.ships)
    return look.alarm(gammainc(look.ships, heard * FAULTS_AN_HOUR * max(within_s, CONTACT_S) / HOUR_S), least)


def _on_one_spot(signs: pl.DataFrame, least: float) -> np.ndarray:
    far_off = signs.with_columns(
        pl.when(pl.col("off_nm") > crowds.SPOT_NM).then(pl.col("seen_lat", "seen_lon"))
    )
    look = crowds.look_back(far_off, crowds.SPOT_NM, crowds.SAME_SPOT_S, "seen_")
    return look.alarm(gammainc(look.ships, ON_ONE_SPOT), least)


def _members(crowd: pl.DataFrame, spells: pl.DataFrame) -> pl.DataFrame:
    """A crowd's spells, and those of further ships that show the same among them, cut to its time."""
    start_s, end_s = crowd.select(pl.min("start_s"), pl.max("end_s")).row(0)
    is_leap, form = pl.col("form") == LEAPT, pl.col("form").replace(LEAPT, THROWN)
    others = spells.filter(pl.col("start_s") < end_s + is_leap * LONG_STEP_S, pl.col("end_s") > start_s)
    both = _turned(pl.concat([crowd, others.join(crowd, "row", "anti")], how="diagonal"), start_s)
    points, in_crowd = _points(both), both["crowd"].is_not_null().to_numpy()
    away_nm = np.linalg.norm(points - points[in_crowd].mean(axis=0), axis=1)
    both = both.filter(
        pl.Series(away_nm - away_nm[in_crowd].max())
        < pl.when("is_hint").then(NEIGHBOURHOOD_NM).otherwise(crowds.REACH_NM) / 2
    )
    # What sound ships show too, such as a stop, counts only if several others show it.
    is_common = (pl.col("crowd").is_not_null().any() & (pl.n_unique("mmsi") > 2)).over(form)
    both = both.filter(pl.col("is_sure") | ~pl.col("is_hint") | is_common)
    # A ship that is not seen to leap back is away for as long as it is heard, or until the others are back.
    is_away = pl.col("is_away")
    back_s = pl.col("end_s").filter(~is_away & pl.col("crowd").is_not_null()).max()
    until_s = pl.min_horizontal("heard_until_s", pl.when(back_s > pl.col("start_s")).then(back_s))
    both = both.with_columns(end_s=pl.when(is_away).then(until_s).otherwise("end_s"))
    last_s = pl.col("end_s").filter(pl.col("crowd").is_not_null()).max()
    # What began long before is a fault of that ship's own, and does not date the case.
    since_s = (
        pl.when(pl.col("start_s") > start_s - BRIEF_S, ~pl.col("is_hint")).then("start_s").otherwise(start_s)
    )
    return both.with_columns(pl.col("start_s", "end_s").clip(since_s.clip(upper_bound=start_s), last_s))


def _turned(spells: pl.DataFrame, start_s: float) -> pl.DataFrame:
    """With `is_away` and `is_back`: a lone leap goes as other ships there were thrown, or undoes that."""
    is_leap = pl.col("form") == LEAPT
    as_it_begins = pl.col("start_s") < start_s + CONTACT_S / 3  # then no leap can be one back
    # A ship that regains its position may be thrown unseen, but no three then turn up on one spot.
    thrown = spells.drop_nulls("seen_lat").filter(
        pl.col("mmsi").is_in(spells.drop_nulls("crowd")["mmsi"].implode())
    )
    on_one_spot = pl.Series(
        crowds.look_back(thrown, crowds.SPOT_NM / 3, crowds.SAME_SPOT_S, "seen_").ships > 2
    )
    is_known = pl.col("crowd").is_not_null() & (~is_leap | pl.col("is_sure") | as_it_begins)
    known = thrown.filter(is_known)
    known = known if len(known) else thrown.filter(on_one_spot, pl.col("is_hint"))
    if known.is_empty():
        return spells.filter(~is_leap | ~pl.col("is_hint")).with_columns(is_back=False, is_away=False)
    throws, trues = _points(known, "seen_") - _points(known), KDTree(_points(known))
    here, there = _points(spells), np.nan_to_num(_points(spells, "seen_"))
    away_nm, back_nm = (
        np.linalg.norm(false - true - throws[trues.query(true)[1]], axis=1)
        for true, false in ((here, there), (there, here))
    )
    fits = pl.Series(np.minimum(away_nm, back_nm)) < pl.col("off_nm") / 2
    # One that was first heard meanwhile, and leaps to where the others really are, was false until then.
    leaps_in = pl.Series(trues.query(there)[0] < trues.query(here)[0]) & (pl.col("heard_since_s") > start_s)
    spells = spells.with_columns(
        is_back=is_leap & pl.when(fits).then(pl.Series(back_nm < away_nm)).otherwise(leaps_in),
        is_away=is_leap & fits & pl.Series(back_nm >= away_nm),
    ).filter(~is_leap | ~pl.col("is_hint") | fits)
    is_borne_out = pl.col("is_away") & pl.col("mmsi").is_in(thrown["mmsi"].implode())
    spells = spells.with_columns(crowd=pl.when(is_borne_out).then(pl.max("crowd")).otherwise("crowd"))
    swapped = {"start_s": "heard_since_s", "end_s": "start_s"}
    for axis in ("lat", "lon"):
        swapped |= {axis: f"seen_{axis}", f"seen_{axis}": axis, f"seen_{axis}_deg": axis}
    return spells.with_columns(
        pl.when("is_back").then(new).otherwise(name).alias(name) for name, new in swapped.items()
    )


def _points(spells: pl.DataFrame, place: str = "") -> np.ndarray:
    return points_nm(spells[f"{place}lat"].to_numpy(), spells[f"{place}lon"].to_numpy())


RULE = Rule(
    kind="interference",
    label="GNSS interference",
    colour=(150, 40, 120),
    meaning="Far more ships than usual send no position or a false one, at one place and time.",
    look_back_s=HOUR_S,
    figures=(*FIGURES, "to_lat_deg", "to_lon_deg"),
    measures={"interference": Measure("spells")},
    wording=wording,
    settings=SETTINGS,
    follow=spells_of,
    compare=compare,
    conclude=conclude,
)
