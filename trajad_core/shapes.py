"""Areas, zones and trajectories as shapes for a GIS, also where they cross 180°."""

import numpy as np
import shapely
from shapely.affinity import translate

from trajad_core.ais.trajectories import Trajectories
from trajad_core.geo import mean_lon, wrap_deg


def unwrapped(shape: shapely.Geometry) -> shapely.Geometry:
    """Drawn from 179° to -179°, a shape goes the short way, unless it spans the whole world."""
    lon = shapely.get_coordinates(shape)[:, 0]
    if not (180 < np.abs(np.diff(lon)).max(initial=0) < 360):
        return shape
    middle = mean_lon(lon)
    return shapely.transform(
        shape, lambda xy: np.column_stack([middle + wrap_deg(xy[:, 0] - middle), xy[:, 1]])
    )


def cut_at_180(area: shapely.Geometry) -> shapely.Geometry:
    if area.bounds[0] < -180 or area.bounds[2] > 180:
        world = shapely.box(-180, -90, 180, 90)
        return shapely.union_all([translate(area, turn) & world for turn in (-360, 0, 360)])
    return area


def lines_of(trajectories: Trajectories) -> np.ndarray:
    """One shapely line per trajectory. One that crosses 180° is cut there, not drawn round the world."""
    lon, starts = trajectories.lon, trajectories.offsets[:-1]
    lines = shapely.linestrings(lon, trajectories.lat, indices=trajectories.owner)
    jumps = np.abs(np.diff(lon, prepend=0)) > 180
    jumps[starts] = False
    for row in np.unique(trajectories.owner[jumps]):
        span = trajectories.span(row)
        fixes = np.column_stack([lon[span], trajectories.lat[span]])
        pieces = []
        for piece in np.split(np.arange(len(fixes)), np.flatnonzero(jumps[span])):
            # Reach one fix past each end, on this piece's side of 180°, then clip at the meridian.
            reach = fixes[max(piece[0] - 1, 0) : piece[-1] + 2].copy()
            unwrapped = np.unwrap(reach[:, 0], period=360)
            reach[:, 0] = unwrapped + fixes[piece[0], 0] - unwrapped[min(piece[0], 1)]
            pieces += list(
                shapely.get_parts(shapely.clip_by_rect(shapely.LineString(reach), -180, -90, 180, 90))
            )
        lines[row] = shapely.MultiLineString(pieces)
    return lines
