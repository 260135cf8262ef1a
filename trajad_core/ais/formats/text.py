"""What kind of file this is, told by its content, and text as blocks of whole lines in UTF-8."""

import codecs
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO

from trajad_core.errors import TrajadError

# Larger blocks get fresh memory from the system each time, which costs more than reading.
BLOCK_BYTES = 24 << 20
LONGEST_LINE_BYTES = 1 << 20
# Unicode, and what Excel saves as CSV on Windows in Europe, the Americas and East Asia.
_ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-32",
    "cp1252",
    "cp1250",
    "cp1251",
    "cp949",
    "gb18030",
    "cp932",
)


def text_head(path: Path, size: int = 1 << 18) -> str:
    """The start of a file, with \\n for every kind of line end."""
    block = next(_in_utf8(path, size), (b"", 1))[0]
    return block.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")


def _encoding_of(block: bytes) -> str:
    import chardet

    # The words with letters beyond ASCII, which may be few and far into the block.
    found = islice(re.finditer(rb"[\x80-\xff][^\n]{0,200}[\x80-\xff]*.?", block), 200)
    spans = ((block[max(each.start() - 60, 0) : each.start()], each[0]) for each in found)
    sample = b"\n".join(before * before.isascii() + words for before, words in spans)
    return chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


def _to_a_line_end(file: IO[bytes], least: int) -> bytes:
    """In one read, which spares copying the block to join its last line."""
    if least < 0:
        return file.read()
    start = file.tell()
    file.seek(start + least)
    further = len(file.readline(1 << 12))
    file.seek(start)
    return file.read(least + further)


def _in_utf8(
    path: Path, block_bytes: int, found: Callable[[str], None] = lambda _: None
) -> Iterator[tuple[bytes, float]]:
    """The first letters beyond ASCII show the encoding, and they may come late."""
    size, encoding = max(path.stat().st_size, 1), None
    with path.open("rb") as file:
        while block := _to_a_line_end(file, block_bytes):
            if encoding is None and not block.isascii():
                found(encoding := _encoding_of(block))
                decoder = codecs.getincrementaldecoder(encoding)("replace")
            yield block if encoding in (None, "utf-8") else decoder.decode(block).encode(), file.tell() / size


def blocks(
    path: Path, name: str, block_bytes: int | None = None, note: Callable[[str], None] = lambda _: None
) -> Iterator[tuple[bytes, float]]:
    """Blocks that end at a line end (the last may not), each with the share of the file read."""

    def found(encoding: str) -> None:
        if not encoding.lower().startswith("utf"):
            note(f"{name} is not UTF-8 and was read as {encoding}. If names look wrong, save it as UTF-8.")

    rest = b""
    for block, share in _in_utf8(path, block_bytes or BLOCK_BYTES, found):
        if block.find(b"\n", 0, LONGEST_LINE_BYTES) < 0 and b"\r" in block[:-1]:
            block = block.replace(b"\r", b"\n")
        end = _last_line_end(block) if share < 1 else len(block)
        if end:
            yield rest + block[:end], share
            rest = block[end:]
        elif len(rest := rest + block) > LONGEST_LINE_BYTES:
            raise TrajadError(f"{name} has a line longer than 1 MB, so it is not a table of reports.")


def _last_line_end(block: bytes) -> int:
    """Just past the last line end that is not inside a quoted cell."""
    end = block.rfind(b"\n") + 1
    start = block.rfind(b"\n", 0, max(end - 1, 0)) + 1
    return start if start and block.count(b'"', start, end) % 2 and _opens_quote(block[start:end]) else end


def _opens_quote(line: bytes) -> bool:
    before = line[: line.rfind(b'"')]
    return not before or before.endswith((b",", b";", b"\t", b"|"))


def first_bytes(path: Path, count: int = 512) -> bytes:
    with path.open("rb") as file:
        return file.read(count)


# What kind of file this is, told by its content.

SENTENCE = r"[!$]\w\wVD[MO],\d"  # how one of AIS begins in NMEA
SQLITE = b"SQLite format 3"


def gis_driver(path: Path) -> str | None:
    """Only these kinds are handed to GDAL, which would also follow files that point to other files."""
    start = first_bytes(path)
    if start.startswith(SQLITE):
        # By its application id or, as some programs set none, by the table that each one has.
        return "GPKG" if start[68:70] == b"GP" or b"gpkg_contents" in first_bytes(path, 1 << 16) else None
    if start.startswith(b"\x00\x00\x27\x0a"):
        return "ESRI Shapefile"
    head = text_head(path, 1 << 16).lstrip()
    root = re.match(r"(?:<\?[^>]*>\s*|<!--[^<]*-->\s*)*<(gpx|kml)\b", head)
    return root[1].upper() if root and not re.search("<OGR|Capabilities", head) else None


def is_json(head: str) -> bool:
    return re.match(r'\s*(```\w*\s*|//.*\s*)*(\{\s*["}]|\[\s*[\[{\]])', head) is not None


def is_json_lines(head: str) -> bool:
    first, _, rest = head.strip().partition("\n")  # white space includes the \x1e before a GeoJSON record
    return first.startswith("{") and first.rstrip().endswith("}") and rest.lstrip().startswith("{")


def is_geojson(head: str) -> bool:
    """Not a list of records that merely has shapes in it."""
    if is_json_lines(head):
        return re.search(r'"type"\s*:\s*"Feature', head.strip().partition("\n")[0]) is not None
    kinds = r'"type"\s*:\s*"(FeatureCollection|Feature|(Multi)?(LineString|Polygon))"'
    starts_so = re.match(r'\s*(\{|\[\s*\{\s*"type"\s*:\s*"Feature)', head)
    return bool(starts_so and re.search(kinds, head[: 1 << 16]))
