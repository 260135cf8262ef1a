"""The kinds of event, and what a rule hands back."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class EventKind:
    label: str
    colour: tuple[int, int, int]  # mostly from Okabe and Ito's colour-blind-safe set
    meaning: str


KINDS: dict[str, EventKind] = {
    "gap": EventKind("Gap", (40, 40, 40), "A ship falls silent where and while other ships are heard."),
    "jump": EventKind("Jump", (204, 121, 167), "A position moves faster than any ship can."),
    "shared_mmsi": EventKind("Shared MMSI", (120, 70, 170), "Two ships send on one MMSI at the same time."),
    "loitering": EventKind(
        "Loitering", (230, 159, 0), "A ship stays slow, away from where ships usually stay."
    ),
    "drift": EventKind(
        "Drift", (86, 180, 233), "A ship moves slowly in another direction than its bow points."
    ),
    "sudden_stop": EventKind("Sudden stop", (213, 94, 0), "A ship loses all its speed within seconds."),
    "rendezvous": EventKind("Rendezvous", (0, 158, 115), "Two slow ships stay close together in open water."),
    "interrupted": EventKind(
        "Passage interrupted",
        (0, 114, 178),
        "A ship breaks off a steady passage: it loops, turns back or stops.",
    ),
    "stopped": EventKind("Stopped in traffic", (140, 81, 10), "A ship stops where other ships pass through."),
    "close_encounter": EventKind(
        "Close encounter", (227, 26, 28), "Two ships under way pass far closer than ships do there."
    ),
    "status": EventKind(
        "Status",
        (110, 120, 20),
        "A ship says that it is aground or not under command, or that it is moored while it sails.",
    ),
    "identity": EventKind(
        "New identity", (95, 110, 130), "An MMSI gives another name or IMO number than before."
    ),
    "zone": EventKind(
        "Zone",
        (165, 15, 55),
        "A ship enters one of your zones, or slows or stops in it, as when it drags an anchor.",
    ),
}


class Event(NamedTuple):
    row: int  # the report that gives the ship, its trajectory and, unless `at` is set, the place
    start_s: float
    end_s: float
    sentence: str
    at: tuple[float, float] | None = None  # lat, lon
    other_row: int | None = None  # a report of the second ship
    ships: int = 1
    zone: str | None = None
    # For the ranking of cases. How unusual this is for such a ship in such a place: near 0 for an everyday
    # example of its kind, 1 for a strong one, and more for an extreme one.
    rarity: float = 0.5
    routine: str | None = None  # the ordinary reason that the rule sees for it, such as "poor reception"


class RuleOff(Exception):
    """The data lacks what a rule needs. The message tells the analyst what."""
