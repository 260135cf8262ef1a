"""Land anywhere in the world, with no network.

The world's shapes take seconds and 800 MB to unpack, so a short-lived process clips them once per
area and the clip is kept. The clips of the two samples and a coarse world ship in clips/.
"""

import math
import subprocess
import sys
import threading
from functools import lru_cache
from pathlib import Path

import numpy as np
import platformdirs
import shapely
from shapely.affinity import translate

from trajad_core.errors import TrajadError
from trajad_core.saving import replacing

Box = tuple[float, float, float, float]  # west, south, east, north; east may pass 180, and west -180

CREDIT = "Coastline © OpenStreetMap contributors (ODbL)"
WORLD: Box = (-180, -85, 180, 85)
FORMAT = "v1"
SHIPPED = Path(__file__).parent / "clips"
STEP_DEG = 0.25  # clips end on these steps, so that tomorrow's file of the same waters reuses one
COARSEST = 4  # a kept clip serves an area down to this many times narrower than itself
_one_at_a_time = threading.Lock()


def land_in(west: float, south: float, east: float, north: float) -> shapely.Geometry:
    """The land in a box, in as much detail as a map of that box can show."""
    box = (west, south, east, north)
    return shapely.clip_by_rect(_clip(rounded_out(box)), *box)


def rounded_out(box: Box) -> Box:
    west, south = (math.floor(edge / STEP_DEG) * STEP_DEG for edge in (box[0], max(box[1], -85)))
    east, north = (math.ceil(edge / STEP_DEG) * STEP_DEG for edge in (box[2], min(box[3], 85)))
    return west, south, east, north


def land_beyond(west: float, south: float, east: float, north: float) -> np.ndarray:
    """The rest of the world's land, as polygons: fair in the region round the box, rough further out."""
    box, world = (west, south, east, north), _clip(WORLD)
    reach_deg = min(2 * (east - west) + 2, 12)
    region = (west - reach_deg, max(south - reach_deg, -85), east + reach_deg, min(north + reach_deg, 85))
    pieces = [shapely.clip_by_rect(world, *side) for side in _between(box, region)]
    # Where the region runs past 180°, its part on the other side of the map must stay free too.
    whole = (max(region[2] - 360, -180), -85, min(region[0] + 360, 180), 85)
    far = shapely.get_parts([shapely.clip_by_rect(world, *side) for side in _between(region, whole)])
    rough = shapely.simplify(far[shapely.area(far) > 0.5], 0.3, preserve_topology=False)
    return shapely.get_parts([*pieces, *rough])


def all_land(west: float, south: float, east: float, north: float) -> np.ndarray:
    """The world's land as polygons: fine in the box, and rougher away from it."""
    box = (west, south, east, north)
    return shapely.get_parts([land_in(*box), *land_beyond(*box)])


def _between(inner: Box, outer: Box) -> list[Box]:
    """The boxes below, above, left and right of `inner` that fill `outer`."""
    (west, south, east, north), (far_west, far_south, far_east, far_north) = inner, outer
    sides = [(far_west, far_south, far_east, south), (far_west, north, far_east, far_north)]
    sides += [(far_west, south, west, north), (east, south, far_east, north)]
    return [side for side in sides if side[0] < side[2] and side[1] < side[3]]


def _clip_name(box: Box) -> str:
    return "_".join([FORMAT, *(f"{edge:g}" for edge in box)]) + ".wkb"


@lru_cache(maxsize=8)
def _clip(box: Box) -> shapely.Geometry:
    kept = platformdirs.user_cache_path("trajad", appauthor=False) / "coast"
    with _one_at_a_time:
        paths = [path for folder in (SHIPPED, kept) for path in sorted(folder.glob(f"{FORMAT}_*.wkb"))]
        path = next((path for path in paths if _serves(path, box)), kept / _clip_name(box))
        if not path.exists():
            code = "import sys; from trajad_core.coast import save_clip; save_clip(*sys.argv[1:])"
            command = [sys.executable, "-P", "-c", code, str(kept), *map(str, box)]
            if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
                cause = done.stderr.strip().rpartition("\n")[2] or "not enough memory"
                raise TrajadError(f"The coastline could not be prepared: {cause}")
    return shapely.from_wkb(path.read_bytes())


def _serves(path: Path, box: Box) -> bool:
    west, south, east, north = map(float, path.stem.split("_")[1:])
    holds = west <= box[0] and south <= box[1] and east >= box[2] and north >= box[3]
    return holds and east - west <= COARSEST * (box[2] - box[0])


MOST_VERTICES = 30_000  # what a browser without a GPU still pans smoothly
MOST_WORLD_VERTICES = 200_000  # only a region of it is ever drawn in full


def save_clip(where: str, *edges: str) -> None:
    """Cut one box out of the world's land, into this folder. It takes a command line's arguments."""
    from roaring_landmask import LandmaskProvider, Shapes

    west, south, east, north = map(float, edges)
    folder, box = Path(where), (west, south, east, north)
    world = shapely.from_wkb(Shapes.wkb(LandmaskProvider.Osm))
    turns = [turn for turn in (-360, 0, 360) if west - turn < 180 and east - turn > -180]
    pieces = [translate(shapely.clip_by_rect(world, west - t, south, east - t, north), t) for t in turns]
    land = shapely.get_parts(pieces)
    land = land[shapely.area(land) > 0]
    tolerance_deg = (east - west) / 50_000
    while shapely.get_num_coordinates(land).sum() > (MOST_WORLD_VERTICES if box == WORLD else MOST_VERTICES):
        tolerance_deg *= 1.5
        land = shapely.simplify(land[shapely.area(land) > 4 * tolerance_deg**2], tolerance_deg)
    rounded = shapely.transform(shapely.MultiPolygon(list(land)), lambda xy: np.round(xy, 5))
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / _clip_name(box)) as draft:
        draft.write_bytes(rounded.wkb)
