"""A ship sails against a charted lane. To cross one is lawful."""

from typing import Any

import numpy as np
import polars as pl
import shapely

from trajad_core import geo, ranking
from trajad_core.ais.cleaning.tracks import impossible
from trajad_core.events.rule import Measure, Need, Rule, Scene, near_zones
from trajad_core.events.rules.zone import AT_WORK, is_at_work
from trajad_core.motion.fixes import Stretches
from trajad_core.units import HOUR_S, UNDER_WAY_KN
from trajad_core.waters.visits import touches
from trajad_core.words import distance_text, duration_text

AGAINST_DEG = 140  # off the lane's course. A ship that crosses at right angles is set by the current too
LEAST_NM = 1.0  # less is a turn at the lane's end, or a report out of order
ROUNDED_TO_DEG = 0.01  # so a rounded position shows its lane only this far from the edge
BETWEEN_LANES_S = 45 * 60  # to pass a junction or a precautionary area


def needs(scene: Scene) -> list[Need]:
    lanes = [zone for zone in scene.waters.zones if zone.has_direction]
    return [near_zones(scene, lanes, "lanes with a direction")]


def follow(scene: Scene) -> pl.DataFrame:
    fixes = scene.fixes.thinned
    steps = _steps_in_lanes(scene)
    # Where lanes overlap, it is enough to follow one.
    steps = steps.sort("off_deg", "lane").unique("fix", keep="first").sort("fix")
    against = steps.filter(pl.col("off_deg") >= AGAINST_DEG)
    if against.is_empty():
        return pl.DataFrame()
    fix = against["fix"].to_numpy()
    begins = np.append(True, fixes.seconds(Stretches(fix[:-1] + 1, fix[1:])) > BETWEEN_LANES_S)
    longest = pl.col("nm").sum().over("lane").arg_max()
    runs = against.group_by(run=pl.Series(np.cumsum(begins)), maintain_order=True).agg(
        pl.col("lane", "lane_deg", "course_deg").get(longest),
        first=pl.first("fix"),
        last=pl.last("fix") + 1,
        against_nm=pl.sum("nm"),
        against_s=pl.sum("seconds"),
        lanes=pl.col("lane").unique(maintain_order=True).str.join(", "),
    )
    runs = runs.filter(pl.col("against_nm") >= LEAST_NM)
    spans = Stretches(runs["first"].to_numpy(), runs["last"].to_numpy())
    return runs.with_columns(
        *fixes.spans(spans),
        zone="lane",
        size="against_nm",
        routine=pl.when(pl.Series(is_at_work(scene, fixes.take(spans.first)))).then(pl.lit(AT_WORK)),
    )


def _steps_in_lanes(scene: Scene) -> pl.DataFrame:
    """The thinned steps under way whose middle is in a lane, and how far each is off its course."""
    fixes, lanes = scene.fixes.thinned, [zone for zone in scene.waters.zones if zone.has_direction]
    is_judged = scene.heard & (scene.knots > UNDER_WAY_KN) & ~impossible(fixes.step_nm, fixes.step_s)
    at = np.flatnonzero(is_judged & ~np.roll(scene.misplaced[fixes.row], -1))
    if not len(at):
        return pl.DataFrame(schema={"fix": pl.Int64, "lane": pl.String, "off_deg": pl.Float64})
    middles = fixes.take(at)
    east, north = geo.offset_nm(middles.lat, middles.lon, fixes.lat[at + 1], fixes.lon[at + 1])
    middles.lat, middles.lon = geo.moved(middles.lat, middles.lon, east / 2, north / 2)
    areas = scene.waters.zone_areas.geometries[[zone.has_direction for zone in scene.waters.zones]]
    inside = pl.concat(touches(middles, areas, 0)).filter("inside")
    lane, step = inside["zone"].to_numpy(), inside["fix"].to_numpy()
    unsure = scene.rounded[middles.row[step]]
    there = shapely.points(middles.lon[step[unsure]], middles.lat[step[unsure]])
    unsure[unsure] = shapely.dwithin(shapely.boundary(areas)[lane[unsure]], there, ROUNDED_TO_DEG)
    lane, step = lane[~unsure], step[~unsure]
    lane_deg = np.zeros(len(step))
    for each in np.unique(lane):
        its = slice(*np.searchsorted(lane, (each, each + 1)))
        lane_deg[its] = lanes[each].courses_at(middles.lat[step[its]], middles.lon[step[its]])
    course_deg = geo.course_deg(east[step], north[step])
    return pl.DataFrame(
        {
            "fix": at[step],
            "lane": pl.Series([zone.name for zone in lanes]).gather(lane),
            "lane_deg": lane_deg,
            "course_deg": course_deg,
            "off_deg": np.abs(geo.wrap_deg(course_deg - lane_deg)),
            "nm": fixes.step_nm[at[step]],
            "seconds": fixes.step_s[at[step]],
        }
    )


def wording(run: Any) -> str:
    return (
        f"Sailed against the lane for {duration_text(run.against_s)}, over {distance_text(run.against_nm)}. "
        f"It made {round(run.course_deg) % 360:03d}° where {run.zone} runs {round(run.lane_deg) % 360:03d}°."
        + (f" It did so in {run.lanes}." if run.lanes != run.zone else "")
    )


RULE = Rule(
    kind="wrong_way",
    label="Against the lane",
    colour=(190, 40, 150),
    meaning="A ship sails against a lane of the chart.",
    look_back_s=3 * HOUR_S,
    figures=("against_s", "against_nm", "course_deg", "lane_deg"),
    measures={"against the lane": Measure("miles", ranking.WRONG_WAY_NM)},
    wording=wording,
    needs=needs,
    follow=follow,
    opens_with_duration=True,
)
