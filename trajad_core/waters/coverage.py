"""Where the receivers hear, judged by where other passages were lost and where they went on."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import shapely
from scipy.spatial import KDTree

from trajad_core.computing import computed_once
from trajad_core.geo import NM_PER_DEGREE, moved, offset_nm, points_nm
from trajad_core.motion.fixes import Fixes
from trajad_core.motion.tracks import Tracks
from trajad_core.units import UNDER_WAY_KN
from trajad_core.yardsticks import CONTACT_S, CUSTOM, MOSTLY, NEARBY_NM, SAME_SPOT_NM

PEER_FIXES = 96
BANDS_A_DEGREE = 1200  # of latitude: the outline of the heard area is true to half of 0.05 nm


def contacts_at(tracks: Tracks, at: np.ndarray) -> dict[str, np.ndarray]:
    """For these thinned steps: when the contact began, and whether it was soon lost or newly gained."""
    fixes, (first, last) = tracks.fixes.thinned, tracks.contacts.where(at)
    # A contact was lost or gained only if the ship was moving then.
    lost, gained = fixes.step_kn[last - 1] > UNDER_WAY_KN, fixes.step_kn[first] > UNDER_WAY_KN
    return {
        "contact_s": np.where(tracks.silent[at], np.nan, fixes.time_s[first]),
        "fading": lost & (fixes.time_s[last] - fixes.time_s[at] < CONTACT_S),
        "emerging": gained & (fixes.time_s[at] - fixes.time_s[first] < CONTACT_S),
    }


def while_recording(steps: pl.DataFrame, begins_s: float, ends_s: float) -> pl.DataFrame:
    """No contact is gained because a recording begins, or lost because it ends."""
    return steps.with_columns(
        pl.col("fading") & (pl.col("time_s") < ends_s - 2 * CONTACT_S),
        pl.col("emerging") & (pl.col("time_s") > begins_s + 2 * CONTACT_S),
    )


def extent_of(fixes: Fixes) -> pl.DataFrame:
    """The westernmost and easternmost position in each narrow `band` of latitude and `half` of the globe."""
    band = np.rint(fixes.lat * BANDS_A_DEGREE).astype(np.int32)
    return pl.DataFrame({"band": band, "half": fixes.lon < 0, "west": fixes.lon, "east": fixes.lon})


def merged_extent(extent: pl.DataFrame) -> pl.DataFrame:
    return extent.group_by("band", "half").agg(pl.min("west"), pl.max("east")).sort("band", "half")


def waits_of(fixes: Fixes) -> pl.DataFrame:
    """How many `steps` lasted so many `seconds`."""
    seconds = np.rint(fixes.step_s[np.isfinite(fixes.step_s)])
    return pl.DataFrame({"seconds": seconds, "steps": np.ones(len(seconds), np.int64)})


def merged_waits(waits: pl.DataFrame) -> pl.DataFrame:
    return waits.group_by("seconds").sum().sort("seconds")


@dataclass(eq=False)
class Coverage:
    steps: pl.DataFrame  # of ships under way, with `contacts_at` them
    extent: pl.DataFrame
    waits: pl.DataFrame

    @property
    def usual_wait_s(self) -> float:
        """The median time between the thinned fixes of all ships."""
        longer_half = self.waits.filter(2 * pl.col("steps").cum_sum() >= pl.sum("steps"))
        return longer_half["seconds"][0] if len(longer_half) else 0.0

    def surrounds(self, tracks: Tracks, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether a ship silent after each thinned fix should have been heard: not leaving, nor in a hole.

        And whether that is unsure, as few have passed there.
        """
        fixes, contacts = tracks.fixes.thinned, tracks.contacts
        earlier = np.where(at - 2 >= contacts.first[at], at - 2, at)
        later = np.where(at + 3 <= contacts.last[at + 1], at + 3, at + 1)
        lost, went_on = self._peers(tracks, earlier, at)
        ahead_nm = self._beyond_heard_area_nm(fixes, earlier, at)
        astern_nm = self._beyond_heard_area_nm(fixes, later, at + 1)
        # A ship that leaves at a shallow angle gives itself away by also coming back from outside.
        left = (ahead_nm > NEARBY_NM / 2) | (np.minimum(ahead_nm, astern_nm) > SAME_SPOT_NM)
        return ~left & ((lost == 0) | (lost < went_on)), went_on < CUSTOM

    def _peers(self, tracks: Tracks, earlier: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many other passages on the same line were lost just beyond each fix, and how many not."""
        fixes, contacts = tracks.fixes.thinned, tracks.contacts
        apart_nm, neighbour = self._tree.query(
            fixes.points_nm(at), PEER_FIXES, distance_upper_bound=NEARBY_NM
        )
        asker, rank = np.nonzero(np.isfinite(apart_nm))
        peers, own = self.steps[neighbour[asker, rank]], at[asker]
        east, north, time_s = (peers[name].to_numpy() for name in ("east_nm", "north_nm", "time_s"))
        own_east, own_north = offset_nm(
            fixes.lat[earlier[asker]], fixes.lon[earlier[asker]], fixes.lat[own], fixes.lon[own]
        )
        lengths = np.hypot(east, north) * np.hypot(own_east, own_north)
        agreement = (east * own_east + north * own_north) / np.maximum(lengths, 1e-12)
        own_passage = (peers["mmsi"] == fixes.mmsi(own)).to_numpy() & (
            (fixes.time_s[contacts.first[own]] <= time_s) & (time_s <= fixes.time_s[contacts.last[own + 1]])
        )
        # A ship coming the other way tells of the same stretch of water by when it was first heard.
        lost = np.where(agreement > 0, peers["fading"], peers["emerging"])
        # Two ships that go dark together must not excuse each other.
        partner = lost & (np.abs(time_s - fixes.time_s[own + (agreement <= 0)]) <= CONTACT_S)
        peers = peers.select("mmsi", "contact_s", asker=asker, lost=lost).filter(
            (np.abs(agreement) > MOSTLY) & ~own_passage & ~partner, pl.col("contact_s").is_not_nan()
        )
        nearest = peers.unique(["asker", "mmsi", "contact_s"], keep="first")
        asker, lost = nearest["asker"].to_numpy(), nearest["lost"].to_numpy()
        return np.bincount(asker, lost, len(at)), np.bincount(asker, ~lost, len(at))

    @computed_once
    def _tree(self) -> KDTree:
        points = points_nm(self.steps["lat"].to_numpy(), self.steps["lon"].to_numpy())
        return KDTree(points, 64, compact_nodes=False, balanced_tree=False)

    def _beyond_heard_area_nm(self, fixes: Fixes, earlier: np.ndarray, at: np.ndarray) -> np.ndarray:
        """How far outside the outline of everything heard a ship gets, if it holds these courses."""
        east, north = offset_nm(fixes.lat[earlier], fixes.lon[earlier], fixes.lat[at], fixes.lon[at])
        scale = NEARBY_NM / np.maximum(np.hypot(east, north), 0.05)
        lat, lon = moved(fixes.lat[at], fixes.lon[at], east * scale, north * scale)
        across_180, area = self._heard_area
        return shapely.distance(area, shapely.points(lon % 360 if across_180 else lon, lat)) * NM_PER_DEGREE

    @computed_once
    def _heard_area(self) -> tuple[bool, shapely.Geometry]:
        """Whether its longitudes run on past 180°, and the outline."""
        lon = np.append(self.extent["west"], self.extent["east"])
        lat = np.tile(self.extent["band"].to_numpy() / BANDS_A_DEGREE, 2)
        across_180 = len(lon) > 0 and bool(np.ptp(lon % 360) < np.ptp(lon) - 1)
        # As one line, the positions need no Python object each.
        return across_180, shapely.linestrings(lon % 360 if across_180 else lon, lat).convex_hull
