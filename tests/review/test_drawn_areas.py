import re

import numpy as np
import shapely

from trajad_core.cases.drawings.sheet import path_data


def windings(path):
    """For each ring of an SVG path, whether it runs anticlockwise."""
    rings = (np.array(re.findall(r"-?\d+", ring), int).reshape(-1, 2) for ring in path.split("M")[1:])
    return [shapely.LinearRing(steps.cumsum(axis=0)).is_ccw for steps in rings]


def test_areas_that_overlap_wind_alike_so_that_they_leave_no_hole_and_a_real_hole_stays():
    corridor = shapely.LineString([(-500, 500), (1500, 500)]).buffer(100)  # cut by the edges
    disc, ring = shapely.Point(500, 500).buffer(150), shapely.Point(800, 200).buffer(90).boundary.buffer(20)
    for areas in ([corridor, disc, ring], shapely.reverse([corridor, disc, ring])):
        assert windings(path_data(np.array(areas), (0, 0, 1000, 1000), 1)) == [True, True, True, False]
