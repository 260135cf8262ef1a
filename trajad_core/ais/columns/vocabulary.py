"""One set of words for ship types and statuses, whether a file gives codes or its own phrases."""

import re
from collections.abc import Collection, Iterable, Mapping

Words = Mapping[str, tuple[Collection[int], str]]  # our word -> its AIS codes, a pattern for phrases

# The first match wins. Codes from 1001 are the US Coast Guard's, found in MarineCadastre up to 2017.
# Those under 20, 38 and 39 have had meanings since ITU-R M.1371-6.
_SHIP_TYPES: Words = {
    "Tanker": (
        [*range(80, 90), 1017, 1024],
        r"tank|bunker|유조|\bl[np]g\b|crude|chemical|\boil prod|gas carr|zbiornik",
    ),
    "Passenger": ([*range(60, 70), *range(1012, 1016)], r"여객|pass[ae]|ferry|cruise|ro.?pax|pasa[zż]"),
    "Cargo": (
        [*range(70, 80), 1003, 1004, 1016],
        r"cargo|화물|container|bulk|carrier|fr[ae][ic][gh]|reefer|ro.?ro",
    ),
    "Fishing": (
        [30, 38, 1001, 1002],
        r"fis[hkc]|trawl|sein[ei]|long.?lin|jigg|troll|(gill|drift|set).?net|\bpots?\b|\btraps?\b|pole.and.line"
        r"|fixed.gear|ryback|어선|渔船|漁船",
    ),
    "Tug": ([31, 32, 52, 1023, 1025], r"tug|tow|push|holownik|schlepp"),
    "Pilot": ([50], r"pilot"),
    "Leisure": ([36, 37, 1019], r"leisure|pleasure|sail|yacht|recreation"),
    "High-speed craft": (range(40, 50), r"high.?speed|\bhsc\b"),
    "Dredger": ([33], r"dredg"),
    "Military": ([35, 1021], r"milit|nav[ya]l?\b|warship"),
    "Search and rescue": ([51], r"rescue|\bsar\b"),
    "Law enforcement": ([39, 55], r"\blaw\b|police|patrol|coast.?guard"),
    "Service": (
        [1, 4, 6, 7, 14, 18, 34, 53, 54, 58, 1010, 1011, 1020],
        r"service|diving|tender|pollution|medical|supply|offshore|research|survey|ice.?break|cable"
        r"|pipe.?lay|crew",
    ),
    "Other": ((), ""),
}
SHIP_TYPES = tuple(_SHIP_TYPES)

BEACON_ACTIVE = "Distress beacon active"
_STATUSES: Words = {
    BEACON_ACTIVE: ([14], r"^(?!.*test).*(sart|epirb|\bmob\b|beacon)"),
    "At anchor": ([1], r"anchor"),
    "Not under command": ([2], r"command"),
    "Restricted manoeuvrability": ([3], r"restrict"),
    "Constrained by draught": ([4], r"constrain"),
    "Moored": ([5], r"moor|berth"),
    "Aground": ([6], r"aground"),
    "Fishing": ([7], r"fishing"),
    "Sailing": ([8], r"sail"),
    "Towing": ([11, 12], r"towing|pushing"),
    "Under way": ([0], r"under.?way|engine"),
}

STATUSES = tuple(_STATUSES)

_UNKNOWN = re.compile(
    r"(unknown|undefined|unspecified|not.?(available|defined))( value| \(default\))?|n/?a|nan|null|none"
    r"|<na>|\\n|#[a-z/0]+[!?]?|[-?.]*",
    re.IGNORECASE,
)
_NOT_SHIPS = re.compile(
    r"(?i)base|aton|aid.?s?.?to|buoy|air[bc]|sart|overboard|epirb|rescue transp|^(ais\W?)?(4|9|21)([.,]0+)?$"
)
_CODE = re.compile(r"(\d{1,4})([.,]0*)?(?![\d.,])")


def is_unknown(text: str) -> bool:
    """Whether this is one of the ways in which exports write "no value"."""
    return _UNKNOWN.fullmatch(text) is not None


def other_station(text: str) -> str | None:
    """The text, if it is a type of station or message that no ship has."""
    return text if _NOT_SHIPS.search(text) else None


def ship_type_of(text: str) -> str | None:
    if (code := _CODE.match(text)) and int(code[1]) == 0:
        return None
    return _word_for(text, _SHIP_TYPES) or "Other"


def ship_type_of_first_digit(text: str) -> str | None:
    """For providers that keep only the first digit of a code: 7 for 70 to 79."""
    code = _CODE.match(text)
    if code and code[1].lstrip("0") in ("4", "6", "7", "8"):
        return ship_type_of(f"{code[1]}0")
    return "Other" if code and int(code[1]) else ship_type_of(text)


def codes_in(texts: Iterable[str | None]) -> set[int]:
    return {int(code[1]) for text in texts if text and (code := _CODE.match(text.strip()))}


def status_of(text: str) -> str | None:
    return _word_for(text, _STATUSES)


def _word_for(text: str, words: Words) -> str | None:
    if code := _CODE.match(text):
        return next((word for word, (codes, _) in words.items() if int(code[1]) in codes), None)
    phrase = text.lower().replace("_", " ")
    return next((word for word, (_, pattern) in words.items() if re.search(pattern, phrase)), None)
