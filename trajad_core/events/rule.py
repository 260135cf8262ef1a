"""What a rule declares about itself, and the scene that it looks at."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import shapely

from trajad_core.ais.steps import changes
from trajad_core.computing import computed_once
from trajad_core.geo import NM_PER_DEGREE
from trajad_core.motion.fixes import Fixes
from trajad_core.motion.passages import Passage
from trajad_core.motion.settings import Setting
from trajad_core.motion.tracks import Tracks
from trajad_core.ranking import WAIT_HOURS
from trajad_core.units import HOUR_S, MOORED_KN
from trajad_core.waters import Waters
from trajad_core.waters.zones import FAR_NM, Zone
from trajad_core.words import duration_text


@dataclass(eq=False)
class Scene(Tracks):
    """Some traffic in its waters: all that some ships sent, or what all ships sent in a window of time."""

    waters: Waters
    span_s: tuple[float, float] = (-np.inf, np.inf)  # of a window, without its overlap with the others

    def owns(self, time_s: Any) -> Any:
        """For an array or an expression of times. Each time is owned by exactly one window."""
        return (time_s >= self.span_s[0]) & (time_s < self.span_s[1])

    @computed_once
    def passage(self) -> Passage:
        return Passage.of(self)

    @computed_once
    def lingering(self) -> np.ndarray:
        """The thinned steps that are slow where ships have no usual reason to be."""
        thinned = self.fixes.thinned
        moored = thinned.says("status", "Moored") & (thinned.step_kn < 2 * MOORED_KN)
        lingering = self.slow & ~moored
        at = np.flatnonzero(lingering)
        still = thinned.step_kn[at] < MOORED_KN
        lingering[at] = ~self.waters.sheltered(thinned.lat[at], thinned.lon[at], still)
        if self.waters.zones_of("anchorage", "port"):
            at = np.flatnonzero(lingering)
            charted = self.waters.zones_at(thinned.lat[at], thinned.lon[at], "anchorage", "port")
            lingering[at] = charted.is_null().to_numpy()
        return lingering


class Need(NamedTuple):
    """What a rule must have of a ship to judge it. The engine leaves the other ships out, and counts them."""

    met: np.ndarray  # by ship number
    why: str  # a sentence for the analyst
    ships: int = 1  # with fewer that meet it, the rule is off
    is_counted: bool = True  # if not, the rule could find nothing in a ship that is left out


def near_zones(scene: Scene, zones: Sequence[Zone], what: str) -> Need:
    """The workspace has one set of zones for all its seas, and those of another sea watch nothing here."""
    fixes = scene.fixes.thinned
    if not zones:
        return Need(np.zeros(len(fixes.mmsi_of_ships), bool), f"It needs {what}.", is_counted=False)
    firsts, reach_deg = np.flatnonzero(changes(fixes.ship)), FAR_NM / NM_PER_DEGREE
    south, west = (np.minimum.reduceat(axis, firsts) for axis in (fixes.lat, fixes.lon))
    north, east = (np.maximum.reduceat(axis, firsts) for axis in (fixes.lat, fixes.lon))
    boxes = shapely.box(west - reach_deg, south - reach_deg, east + reach_deg, north + reach_deg)
    is_near = east - west > 180  # across 180°, where its box holds all but the part that matters
    is_near[shapely.STRtree([zone.area for zone in zones]).query(boxes)[0]] = True
    return Need(is_near, f"It needs {what} in these waters.", is_counted=False)


def giving(scene: Scene, *columns: str) -> np.ndarray:
    """By ship number, whether it ever gives one of these columns."""
    reports, fixes = scene.traffic.reports, scene.fixes
    given = np.zeros(len(reports), bool)
    for name in set(columns) & set(reports.columns):
        given |= reports[name].is_not_null().to_numpy()
    return np.ones(len(fixes.mmsi_of_ships), bool) if given.all() else fixes.ships_with(given[fixes.row])


def heard_every(fixes: Fixes, seconds: float) -> np.ndarray:
    """By ship number, whether its reports ever come this close together. Once may be chance."""
    return fixes.ships_with(fixes.step_s <= seconds, least=2)


def needs_what_ships_did(scene: Scene) -> list[Need]:
    minutes = scene.settings.bridge_minutes
    why = f"It takes reports at most {minutes:g} min apart to tell what a ship did."
    return [Need(heard_every(scene.fixes.thinned, minutes * 60), why)]


def wait_hours(seconds: np.ndarray) -> np.ndarray:
    """The size of a wait. One of days is no odder than one of hours: it is a wait for orders."""
    return np.minimum(seconds / HOUR_S, WAIT_HOURS)


def unheard_text(unheard_s: float) -> str:
    """To follow a sentence that gives a duration."""
    return f" Silences make up {duration_text(unheard_s)} of that time." if unheard_s else ""


class Measure(NamedTuple):
    """What the `size` of an event is. Events are compared with those of the same measure."""

    unit: str  # one that fits the ship. A larger size is more unusual, and none is 0.
    full_size: float = 1  # from which it matters in full: see `ranking`
    is_local: bool = False  # it is of its very spot, so what it `is_like` counts only in the near waters
    is_harmless: bool = False  # see `ranking.HARMLESS`
    leads: bool = False  # it explains how the ship moved, so its sentence tells the case
    rarity: float | None = None  # in place of the count, for what other ships cannot make ordinary


@dataclass(frozen=True, kw_only=True)
class Rule:
    """One kind of event. The engine runs its steps, each of which returns a table, on traffic of any size.

    The last step gives a row for each event: the columns of `Fixes.spans`, its `size`, and the `figures`.
    Its position is where the ship was at its start. A rule finds generously, and does not judge how rare an
    event is: `waters/rarity.py` counts how often other ships reach that size. The row may add:

    - `measure`: the name of its `Measure`, if the rule has several;
    - `is_grave`, for a collision, a grounding or a distress call, which no count and no routine sets aside;
    - `is_like`: one of `rarity.BY_THE_HOUR`, if any such spell that lasted as long is a precedent;
    - `routine`, the ordinary reason that the rule sees;
    - `other_mmsi`, `other_name`, `ships` and `zone`.
    """

    kind: str
    label: str
    colour: tuple[int, int, int]  # mostly from Okabe and Ito's colour-blind-safe set
    meaning: str
    grave_label: str | None = None  # of a case that a grave event of this kind leads
    look_back_s: float  # how much of a ship's past it reads to find an event that has just happened
    figures: Sequence[str]  # what it measures, each with its unit in its name
    measures: Mapping[str, Measure]  # by names that no other rule has
    wording: Callable[[Any], str]  # from an event's figures and text columns, as attributes
    needs: Callable[[Scene], list[Need]] = lambda scene: []
    settings: Sequence[Setting] = ()

    # Sees whole ships, but only some. What it says of one must not depend on which others are there.
    follow: Callable[[Scene], pl.DataFrame] | None = None
    # Sees all ships in a window of time, and the followed rows that reach into it. Keeps what the scene owns.
    # What takes a ship's whole track to tell, such as its silences and stops, must come from `follow`.
    compare: Callable[[Scene, pl.DataFrame], pl.DataFrame] | None = None
    # Sees all rows of the step before, if there are any, and no reports. They come in any order.
    conclude: Callable[[pl.DataFrame, Waters], pl.DataFrame] | None = None

    # How cases treat it
    is_movement: bool = False  # says only how a ship moved, so that work or a place can explain it
    is_moment: bool = False  # over in a minute, but its case lasts while the ship then lies there
    opens_with_duration: bool = False  # "Did this for so long", so that the time and place fit in between
