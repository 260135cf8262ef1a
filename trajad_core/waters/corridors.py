"""The water that a line stands for: the corridor along a cable, and a lane between its boundaries."""

import numpy as np
import shapely

from trajad_core import geo
from trajad_core.yardsticks import LANE_NM

WIDEST_SIDE_NM = 3.0  # the widest lanes are 5 nm across
LOPSIDED = 3  # a boundary that is more times as far as the other side's belongs to something else
KEPT_CLEAR = 0.1  # of the way to a boundary: a ship on the separation line is in neither lane
MEASURED_AT = np.linspace(0.1, 0.9, 5)  # shares of a lane's length


def widened(shapes: np.ndarray, widths_m: np.ndarray) -> np.ndarray:
    """The corridor round each line or point, drawn on a map that keeps distances from the shape's middle."""
    if not len(shapes):
        return shapes
    from pyproj import Geod

    # A surveyed cable has a point every few metres. The corridor needs none within a hundredth of its width.
    tolerance_deg = widths_m / 100 / geo.METRES_PER_NM / geo.NM_PER_DEGREE
    earth, shapes = Geod(ellps="WGS84"), shapely.segmentize(shapely.simplify(shapes, tolerance_deg), 0.05)
    middles = shapely.get_coordinates(shapely.centroid(shapes))

    degrees, owner = shapely.get_coordinates(shapes, return_index=True)
    bearing_deg, _, metres = earth.inv(*middles[owner].T, *degrees.T)
    bearing = np.radians(bearing_deg)
    flat = shapely.set_coordinates(
        shapes, np.column_stack([metres * np.sin(bearing), metres * np.cos(bearing)])
    )
    corridors = shapely.buffer(flat, widths_m / 2, quad_segs=12)

    points_m, owner = shapely.get_coordinates(corridors, return_index=True)
    middle_lon, middle_lat = middles[owner].T
    lon, lat, _ = earth.fwd(
        middle_lon, middle_lat, np.degrees(np.arctan2(*points_m.T)), np.hypot(*points_m.T)
    )
    lon = middle_lon + geo.wrap_deg(lon - middle_lon)
    return shapely.set_coordinates(corridors, np.column_stack([lon, lat]))


def lane_areas(lines: np.ndarray, boundaries: np.ndarray) -> np.ndarray:
    """Each lane reaches from its line to the nearest boundary, or halfway to the next lane."""
    if not len(lines):
        return lines
    lat = shapely.get_y(shapely.centroid(lines))
    per_nm = (1 / geo.NM_PER_DEGREE / np.cos(np.radians(lat)))[:, None]
    lines, boundaries = (shapely.transform(each, _to_mercator) for each in (lines, boundaries))
    behind, here, ahead = (
        shapely.get_coordinates(
            shapely.line_interpolate_point(lines[:, None], MEASURED_AT + shift, normalized=True)
        )
        for shift in (-0.01, 0, 0.01)
    )
    heading = np.arctan2(*(ahead - behind).T)
    to_starboard = np.column_stack([np.cos(heading), -np.sin(heading)])
    reach = 2 * WIDEST_SIDE_NM * np.repeat(per_nm, len(MEASURED_AT), axis=0)
    room = [_room(here, here + side * reach * to_starboard, lines, boundaries) for side in (-1, 1)]
    # A low quantile, as a lane may narrow.
    sides_nm = np.quantile(room, 0.25, axis=2, method="lower").T / per_nm
    sides_nm[sides_nm > WIDEST_SIDE_NM] = np.inf
    nearer_nm = sides_nm.min(axis=1, keepdims=True)
    sides_nm = np.where(sides_nm > LOPSIDED * nearer_nm, np.maximum(nearer_nm, 0.1), sides_nm)
    sides_nm = np.where(np.isinf(sides_nm), LANE_NM, (1 - KEPT_CLEAR) * sides_nm.clip(0.01))
    halves = shapely.buffer(lines[:, None], sides_nm * per_nm * (1, -1), single_sided=True)
    return shapely.transform(shapely.union_all(halves, axis=1), _from_mercator)


def _room(starts: np.ndarray, ends: np.ndarray, lanes: np.ndarray, boundaries: np.ndarray) -> np.ndarray:
    """By lane, how far each of its rays runs to a boundary or halfway to another lane; or else infinite."""
    rays, others = shapely.linestrings(np.stack([starts, ends], axis=1)), np.append(lanes, boundaries)
    ray, other = shapely.STRtree(others).query(rays, "intersects")
    is_another = other != ray // len(MEASURED_AT)
    ray, other = ray[is_another], other[is_another]
    apart = shapely.distance(shapely.points(starts[ray]), shapely.intersection(rays[ray], others[other]))
    is_beside = apart > 1e-7  # not a copy of the lane
    room = np.full(len(rays), np.inf)
    np.minimum.at(room, ray[is_beside], np.where(other < len(lanes), apart / 2, apart)[is_beside])
    return room.reshape(len(lanes), -1)


def _to_mercator(points: np.ndarray) -> np.ndarray:
    """In degrees of longitude. Right angles stay right on it."""
    return np.column_stack([points[:, 0], np.degrees(np.arcsinh(np.tan(np.radians(points[:, 1]))))])


def _from_mercator(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points[:, 0], np.degrees(np.arctan(np.sinh(np.radians(points[:, 1]))))])
