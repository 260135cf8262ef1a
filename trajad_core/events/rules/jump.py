"""A position moves faster than any ship can. Many ships jumping together is suspected GNSS interference."""

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from trajad_core.events.fixes import Fixes, groups
from trajad_core.events.kinds import Event
from trajad_core.events.scene import Scene
from trajad_core.words import distance_text, duration_text

SAME_TROUBLE_S = 30 * 60
TOGETHER_S = 10 * 60
TOGETHER_NM = 50
NEIGHBOURS = 16
MOST_NAMED = 12
LASTING_S = 10 * 60  # a position that stays false this long is no slip of a receiver's clock
RARITY, LASTING_RARITY, INTERFERENCE_RARITY = 0.35, 0.55, 1.2


def find(scene: Scene) -> list[Event]:
    fixes, settings = scene.fixes, scene.settings
    at = scene.jumps
    wild = scene.before_wild_fixes
    if not len(at) and not len(wild):
        return []

    # A ship's jumps are one episode if they follow closely, or if the second undoes the first.
    soon = (np.diff(fixes.track[at]) == 0) & (np.diff(fixes.time_s[at]) <= SAME_TROUBLE_S)
    follows = np.flatnonzero(soon | np.isin(at[1:], scene.displaced.last))
    episode = groups(len(at), follows, follows + 1)

    every = np.append(at, wild)
    key = np.column_stack([fixes.points_nm(every) / TOGETHER_NM, fixes.time_s[every] / TOGETHER_S])
    # One jump for each ship and few minutes, so that a ship's own do not crowd out its neighbours'.
    slot = fixes.ship[every].astype(np.int64) << 32 | (2 * key[:, 3]).astype(np.int64) % 2**32
    _, chosen, stand_in = np.unique(slot, return_index=True, return_inverse=True)
    apart, neighbour = KDTree(key[chosen]).query(key[chosen], NEIGHBOURS, p=np.inf, distance_upper_bound=1)
    ship = np.sort(np.append(fixes.ship[every[chosen]], -1)[neighbour], axis=1)
    ships = (np.diff(ship, axis=1, prepend=-1) != 0).sum(axis=1)
    # Lone wild fixes are common, so it takes more ships if that is all there is.
    lasting = np.append(chosen < len(at), False)[neighbour].sum(axis=1)
    crowded = ships >= settings.interference_ships + 2 * (lasting < 2)
    one, rank = np.nonzero(crowded[:, None] & np.isfinite(apart))
    group = groups(
        len(every),
        np.concatenate([chosen[one], follows, np.arange(len(every))]),
        np.concatenate([chosen[neighbour[one, rank]], follows + 1, chosen[stand_in]]),
    )
    together = np.isin(group, group[chosen[crowded]])

    jumps = pl.DataFrame({"fix": every, "group": group, "lasting": np.arange(len(every)) < len(at)})
    alone = pl.DataFrame({"fix": at, "episode": episode}).filter(~together[: len(at)])
    return [
        *(_interference(fixes, each) for each in jumps.filter(together).partition_by("group")),
        *(_episode(fixes, np.array(each)) for each in alone.group_by("episode").agg("fix")["fix"].to_list()),
    ]


def _episode(fixes: Fixes, at: np.ndarray) -> Event:
    longest = at[fixes.step_nm[at].argmax()]
    miles, seconds = fixes.step_nm[longest], fixes.step_s[longest]
    start_s, end_s = fixes.time_s[at[0]], fixes.time_s[at[-1] + 1]
    sentence = f"Its position jumped {distance_text(miles)} in {duration_text(seconds)}, "
    sentence += f"which would take {fixes.step_kn[longest]:,.0f} kn."
    if len(at) > 1:
        sentence += f" It jumped {len(at)} times in {duration_text(end_s - start_s)}."
    rarity = LASTING_RARITY if len(at) > 1 and end_s - start_s >= LASTING_S else RARITY
    return Event(fixes.row[at[0]], start_s, end_s, sentence, rarity=rarity)


def _interference(fixes: Fixes, jumps: pl.DataFrame) -> Event:
    at = jumps["fix"].to_numpy()
    lasting = at[jumps["lasting"].to_numpy()]
    at = at[np.argsort(fixes.time_s[at], kind="stable")]
    # Each ship's first jump starts from where it truly was.
    firsts = at[np.sort(np.unique(fixes.ship[at], return_index=True)[1])]
    points = fixes.points_nm(firsts)
    central = firsts[np.linalg.norm(points - np.median(points, axis=0), axis=1).argmin()]
    start_s, end_s = fixes.time_s[at[0]], fixes.time_s[np.append(at, lasting + 1)].max()
    how_far = f", typically by {distance_text(np.median(fixes.step_nm[lasting]))}" if len(lasting) else ""
    names = ", ".join(fixes.ship_label(fix) for fix in firsts[:MOST_NAMED])
    more = f" and {len(firsts) - MOST_NAMED} more" if len(firsts) > MOST_NAMED else ""
    sentence = (
        f"Suspected GNSS interference: the positions of {len(firsts)} ships jumped within "
        f"{duration_text(end_s - start_s)}{how_far}. The ships: {names}{more}."
    )
    return Event(fixes.row[central], start_s, end_s, sentence, ships=len(firsts), rarity=INTERFERENCE_RARITY)
