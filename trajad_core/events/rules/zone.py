"""A ship enters one of the analyst's zones, or slows or stops in it."""

import numpy as np
import shapely

from trajad_core.ais.cleaning.tracks import impossible
from trajad_core.events.fixes import Fixes, Stretches
from trajad_core.events.kinds import Event, RuleOff
from trajad_core.events.scene import Scene
from trajad_core.events.zones import Zone
from trajad_core.words import duration_text

CHUNK = 32  # steps that share one bounding box
SAME_VISIT_S = 15 * 60  # a ship on the boundary wavers in and out
STOPPED_KN = 0.5
SLOW_FOR_S = 60
SLOWED_BY = 1.5  # a trawler that comes in at its working speed has not slowed


def find(scene: Scene) -> list[Event]:
    if not scene.zones:
        raise RuleOff("It needs zones from a GeoJSON file.")
    fixes = scene.fixes
    starts = np.arange(0, len(fixes), CHUNK)
    ends = np.minimum(starts + CHUNK, len(fixes) - 1)
    corners = [
        pick(pick.reduceat(axis, starts), axis[ends])
        for pick in (np.minimum, np.maximum)
        for axis in (fixes.lon, fixes.lat)
    ]
    boxes = shapely.STRtree(shapely.box(*corners))
    sog, events = fixes.numbers("sog"), []
    for zone in scene.zones:
        chunks = np.sort(boxes.query(zone.area, predicate="intersects"))
        near = np.unique(Stretches(starts[chunks], ends[chunks]).fixes()[0])
        events += _visits(scene, zone, near, sog)
    return events


def _visits(scene: Scene, zone: Zone, near: np.ndarray, sog: np.ndarray) -> list[Event]:
    fixes = scene.fixes
    shapely.prepare(zone.area)
    is_inside = shapely.intersects_xy(zone.area, fixes.lon[near], fixes.lat[near])
    inside = near[is_inside]
    crossing = _crossing_steps(
        fixes, zone, near[:-1][~is_inside[:-1] & ~is_inside[1:] & (np.diff(near) == 1)], scene
    )
    touched = np.union1d(inside, np.append(crossing, crossing + 1))
    visits = Stretches(touched, touched)
    break_s = fixes.seconds(visits.breaks())
    # Silent inside the zone, a ship is still on the same visit.
    visits = visits.joined((break_s <= SAME_VISIT_S) | ((np.diff(touched) == 1) & (break_s <= 24 * 3600)))

    events = []
    for first, last in zip(*visits, strict=True):
        at = inside[np.searchsorted(inside, first) : np.searchsorted(inside, last, "right")]
        seen_entering = first > 0 and fixes.step_s[first - 1] <= scene.settings.bridge_minutes * 60
        if len(at):
            approach = np.arange(max(first - 60, 0), first)
            approach = approach[
                (fixes.track[approach] == fixes.track[first])
                & (fixes.time_s[approach] > fixes.time_s[first] - 1800)
            ]
            came_kn = np.median(sog[approach]) if len(approach) else np.nan
            conduct, fix = _conduct(fixes, at, sog[at], scene.settings.zone_slow_kn, came_kn)
            if not conduct and not zone.report_entry:
                continue
            seconds = fixes.time_s[last] - fixes.time_s[first]
            sentence = f"{'Entered' if seen_entering else 'Was first heard inside'} {zone.name}"
            sentence += f" at {sog[at[0]]:.1f} kn" if np.isfinite(sog[at[0]]) else ""
            sentence += f" and was inside for {duration_text(seconds)}." if seconds else "."
            events.append(
                Event(
                    fixes.row[fix],
                    fixes.time_s[first],
                    fixes.time_s[last],
                    sentence + conduct,
                    zone=zone.name,
                )
            )
        elif zone.report_entry:
            step = shapely.linestrings(fixes.lon[first : first + 2], fixes.lat[first : first + 2])
            middle = (step & zone.area).representative_point()
            sentence = f"Crossed {zone.name} at {fixes.step_kn[first]:.1f} kn, between two reports."
            span_s = fixes.time_s[first], fixes.time_s[last]
            events.append(Event(fixes.row[first], *span_s, sentence, (middle.y, middle.x), zone=zone.name))
    return events


def _crossing_steps(fixes: Fixes, zone: Zone, step: np.ndarray, scene: Scene) -> np.ndarray:
    """Of steps with both ends outside, those that cross the zone: a cable is narrower than most steps."""
    sailed = (fixes.step_s[step] <= scene.settings.bridge_minutes * 60) & ~impossible(
        fixes.step_nm[step], fixes.step_s[step]
    )
    step = step[sailed & (np.abs(fixes.lon[step + 1] - fixes.lon[step]) < 180)]
    ends = step[:, None] + [0, 1]
    return step[shapely.intersects(zone.area, shapely.linestrings(fixes.lon[ends], fixes.lat[ends]))]


def _conduct(
    fixes: Fixes, at: np.ndarray, sog: np.ndarray, slow_kn: float, came_kn: float
) -> tuple[str, int]:
    """A sentence if the ship stopped or slowed at these fixes, and the fix that best shows the visit."""
    for limit_kn in (STOPPED_KN, max(slow_kn, came_kn / 2)):
        slow = sog < limit_kn
        if (seconds := np.diff(fixes.time_s[at])[slow[:-1] & slow[1:]].sum()) >= SLOW_FOR_S:
            kn = np.median(sog[slow])
            if limit_kn == STOPPED_KN:
                did = "Stopped there"
            elif np.fmax(came_kn, sog[: slow.argmax() + 1].max()) > SLOWED_BY * kn:
                did = f"Slowed there to {kn:.1f} kn"
            else:
                did = f"Kept to {kn:.1f} kn there"
            return f" {did} for {duration_text(seconds)}.", at[slow][slow.sum() // 2]
    return "", at[0]
