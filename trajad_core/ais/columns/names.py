"""What a column holds, judged by its name. One table serves every provider."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

HEADER_WITHIN = 60  # rows; titles and export details may come first

# Best name first, with spaces, case, accents, units and the words in _FILLER removed.
NAMES = {
    "mmsi": "mmsi userid ssvid sourcemmsi mmsinr vesselid shipid boatid craftid targetid "
    "vessel ship boat uid",
    "time": "basedatetime basedateti timestamp datetime positiontimestamp positiontime timeofposition "
    "timeoffix fixtime "
    "dtpos postime time dateandtime datetimestamp msgtime messagetime reporttime reportedat lastposition "
    "lastreport epoch unixtime unixtimestamp ts t dt tstamp recordedat observedat receivedat received "
    "receivetime updatedat lastupdate "
    "hhmmss rxtime rxuxtime toa timeofday clock czas dataczas zeit zeitstempel uhrzeit tid tidspunkt "
    "datotid tijd tijdstip heure horodatage dateheure hora fechahora ora dataora aika время датавремя "
    "时间 時刻 日時 시간 일시 수신시각 수신시간 수신일시",
    "date": "date day datum dato data fecha jour pvm дата 日期 날짜 일자",
    "lat": "latitude lat latdd ycoord ycoordinate szerokoscgeograficzna szerokoscgeo breitengrad breite "
    "breddegrad bredde breedtegraad latitud latitudine leveysaste широта 纬度 緯度 위도 pointy y",
    "lon": "longitude lon long lng londd xcoord xcoordinate dlugoscgeograficzna dlugoscgeo langengrad "
    "laengengrad lengdegrad laengdegrad lengtegraad longitud longitudine pituusaste долгота 经度 経度 경도 "
    "pointx x lange laenge",
    "sog": "sog speedoverground groundspeed speed spd velocity predkosc geschwindigkeit fart hastighed "
    "hastighet snelheid vitesse velocidad velocidade velocita nopeus скорость "
    "航速 速度 속도 속력 선속 대지속력 대지속도",
    "cog": "cog courseoverground course crs kurs koers rumbo rumo rotta cap kurssi курс "
    "对地航向 航迹向 航向 針路 침로 대지침로",
    "trajectory_id": "trajectoryid trajid tripid voyageid trackid passageid segmentid segid trajectory trip "
    "voyage passage",
    "heading": "trueheading heading hdg hdt th 船首向 船首方位 선수방위 선수각",
    "status": "navigationalstatus navigationstatus navstatus navstat status 航行状态 항해상태",
    "name": "vesselname shipname name nazwa nazwastatku schiffsname navn skipsnavn "
    "fartygsnamn naam nom nombre nome 船名 선박명 선명",
    "ship_type": "shiptype vesseltype shipandcargotype typeofshipandcargo typeofship shiptypetext typename "
    "vesselclass shipclass typstatku schiffstyp skipstype fartygstyp aistype "
    "船舶类型 船種 선종 선종코드 선박종류 geartype type typ",
    "imo": "imo imonr lrimo lrimoship",
    "length": "length loa lengthoverall shiplength vessellength dlugosc lengde 船长 길이 전장",
    "width": "width beam breadth shipwidth vesselwidth 船宽 선폭",
    "draught": "draught draft maximumstaticdraught maxdraught zanurzenie tiefgang dypgaende 吃水 喫水 흘수",
    "destination": "destination destinatio dest destinationport 目的地 목적지",
    "station": "typeofmobile mobiletype stationtype messagetype msgtype messageid msgid targettype",
    "position": "geometry geom thegeom wkt wkbgeometry shape position location point coordinates",
    "callsign": "callsign 호출부호",
    "id": "id identifier",
}
_RANKS = {name: (field, rank) for field, names in NAMES.items() for rank, name in enumerate(names.split())}
_FILLER = {"ais", "gps", "wgs", "wgs84", "84", "in", "of", "decimal", "dd", "value", "number", "no", "nr"}
_FILLER |= {"code", "utc", "gmt", "z", "iso", "local", "lt", "cet", "unix", "text", "desc", "description"}
# A column such as "Vessel speed" or "last_lat" is the field; "wind speed" or "port_lat" is not.
_QUALIFIERS = {"vessel", "ship", "position", "pos", "last", "current", "reported", "report", "target"}
_QUALIFIERS |= {"message", "msg", "nav", "geo", "true", "fix", "own", "location", "loc", "dynamic", "static"}

_UNIT_PATTERNS = {
    "tenths": r"x ?10\b|\* ?10\b|/ ?10\b|\b1/10|\b0[.,]1\b|\btenths?\b|\bdeci(?!mal)\w*|\bdm\b",
    "km/h": r"\bkm ?/? ?h\b|\bkph\b",
    "m/s": r"\bm ?/? ?s\b|\bmps\b",
    "mph": r"\bmph\b",
    "kn": r"\b(kn|kts?|knots?|knop|knoten|wezly|nudos|noeuds)\b",
    "rad": r"\brad(ians?)?\b",
    "deg": r"\bdeg(rees?|s)?\b|°",
    "ft": r"\b(ft|feet)\b",
    "cm": r"\bcm\b",
    "m": r"\b(m|meters?|metres?)\b",
    "s": r"\b(s|secs?|seconds|millis|milliseconds)\b",
}
_TENTHS = {"sog": "kn/10", "cog": "deg/10", "heading": "deg/10", "length": "m/10", "draught": "m/10"}
_TENTHS |= {"width": "m/10", "to_bow": "m/10"}


@dataclass(frozen=True)
class Meaning:
    field: str
    rank: int  # lower is surer
    unit: str | None  # as the name states it


def spelled_out(column: str) -> str:
    """Lower-case words without accents: "SPEED_KNOTSx10" gives "speed knots x10"."""
    text = re.sub(r"(?<=[A-Za-z])[xX](?=10\b)", " x", column)
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower().translate(str.maketrans("łøæ_", "loa "))
    letters = (letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return unicodedata.normalize("NFC", "".join(letters))


@lru_cache(maxsize=4096)
def meaning_of(column: str) -> Meaning | None:
    # Most cells among which the header is looked for are values.
    if re.match(r"[\W\d]*$|\W*\d+[-/:]\d", column):
        return None
    text = spelled_out(column[:200])
    units = [unit for unit, pattern in _UNIT_PATTERNS.items() if re.search(pattern, text)]
    bare = re.sub(r"[(\[].*?[)\]]", " ", text)
    for pattern in _UNIT_PATTERNS.values():
        bare = re.sub(pattern, " ", bare)
    words = re.findall(r"\w+", bare)
    essential = [word for word in words if word not in _FILLER]
    spellings = [
        re.findall(r"\w+", text),
        words,
        essential,
        essential[1:] if _QUALIFIERS.intersection(essential[:1]) else [],
        [word for word in essential if word not in _QUALIFIERS],
        # The last part of a path into nested JSON, and an abbreviation in brackets.
        [word for word in re.findall(r"\w+", bare.rpartition(".")[2]) if word not in _FILLER],
        re.findall(r"[(\[](mmsi|sog|cog|imo|lat|lon|utc)[)\]]", text),
        # A column that is named only by its zone or its unit.
        ["time"] if words in (["utc"], ["gmt"], ["unix"]) else [],
    ]
    if units == ["kn"] and not words:
        spellings[-1] = ["sog"]
    for doubt, spelling in enumerate(spellings):
        if found := _RANKS.get("".join(spelling)):
            field, rank = found
            unit = _TENTHS.get(field) if "tenths" in units else next(iter(units), None)
            return Meaning(field, rank * len(spellings) + doubt, unit)
    return None


def field_of(column: str) -> str | None:
    return meaning.field if (meaning := meaning_of(column)) else None


def header_row(rows: list[list[str]]) -> tuple[int, int]:
    """Among a file's first rows, the one that names the most fields, and how many it names."""
    named = [len(set(map(field_of, row)) - {None}) for row in rows]
    return named.index(max(named)), max(named)


def is_units_row(row: list[str]) -> bool:
    """Whether the row under the header gives units: words, and not one number or date."""
    cells = [cell.strip() for cell in row if cell.strip() not in ("", "0.1", "1/10")]
    return bool(cells) and not any(re.match(r"\W*\d\d|\W*[\d.,]*\d$", cell) for cell in cells)


def column_names(header: list[str], units: list[str] | None = None) -> list[str]:
    """Distinct, non-empty names. Units from a second header row go in brackets; a rule of dashes has none."""
    names: list[str] = []
    for at, cell in enumerate(header):
        name = " ".join(cell.split()).lstrip("# ").strip('"') or f"column {at + 1}"
        if units and at < len(units) and (unit := units[at].strip(" ()[]-=+:_|─┼")):
            name = f"{name} ({unit})"
        names.append(f"{name} ({at + 1})" if name in names else name)
    return names
