"""Paths to tables: folders are walked, archives unpacked, and each file's kind is told by its content."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from trajad_core.ais.formats.archives import (
    File,
    data_among,
    naming_damage,
    shapefile_parts,
    some_of,
    unpacked,
)
from trajad_core.ais.formats.frames import open_parquet
from trajad_core.ais.formats.table import Batches, EmptyFile, Table
from trajad_core.ais.formats.text import (
    SENTENCE,
    SQLITE,
    first_bytes,
    gis_driver,
    is_geojson,
    is_json,
    text_head,
)
from trajad_core.ais.summary import Summary
from trajad_core.errors import TrajadError
from trajad_core.progress import Progress, part

_OTHER_KINDS = {
    b"%PDF": "a PDF document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"GIF8": "an image",
    b"7z\xbc\xaf": "a 7z archive; unpack it first",
    b"Rar!": "a RAR archive; unpack it first",
}


def open_tables(
    paths: Sequence[Path], progress: Progress, summary: Summary
) -> Iterator[tuple[Table, Progress]]:
    """Each table with its stretch of `progress`. One is readable only until the next is asked for."""
    return tables_of(_shared_out(list_files(paths, summary), progress), summary)


def list_files(paths: Sequence[Path], summary: Summary) -> list[tuple[Path, str]]:
    """Each file to read, with the name that the analyst knows it by."""
    files = [found for path in paths for found in _files_in(path, summary)]
    # A Shapefile's other parts are found through its .shp.
    companions = shapefile_parts([str(path) for path, _ in files])
    files = [(path, name) for path, name in files if str(path) not in companions]
    # A name may stand for the ship, so two files must not share one.
    uses = Counter(name for _, name in files)
    files = [(path, name if uses[name] == 1 else path.as_posix()) for path, name in files]
    if not files:
        raise TrajadError("No files were given. Choose at least one AIS file.")
    return files


def tables_of(files: Iterable[File], summary: Summary) -> Iterator[tuple[Table, Progress]]:
    for given in files:
        with _unless_empty(given, summary):
            for file in unpacked(given, summary):
                tables: list[Table] = []
                with _unless_empty(file, summary), naming_damage(file.name):
                    tables = _tables_in(file.path, file.name)
                for table in tables:
                    table.among_others = file.among_others or len(tables) > 1
                    table.file = given.name
                    yield _guarded(table), file.progress


@contextmanager
def _unless_empty(file: File, summary: Summary) -> Iterator[None]:
    try:
        yield
    except EmptyFile:
        if not file.among_others:
            raise
        summary.note(f"{file.name} is empty and was passed over.")


def _files_in(path: Path, summary: Summary) -> list[tuple[Path, str]]:
    if path.is_file():
        return [(path, path.name)]
    if not path.is_dir():
        raise TrajadError(f'There is no file or folder "{path}". Check the path.')
    found = {file.relative_to(path).as_posix(): file for file in sorted(path.rglob("*"))}
    inside = {name: file for name, file in found.items() if file.is_file()}
    if links := [name for name, file in found.items() if file.is_symlink() and name not in inside]:
        summary.note(f"Not read, as they are links to folders or to nothing: {some_of(links)}.")
    return [(inside[name], name) for name in data_among(list(inside), f'The folder "{path}"', summary)]


def _shared_out(files: list[tuple[Path, str]], progress: Progress) -> Iterator[File]:
    sizes = [path.stat().st_size + 1 for path, _ in files]
    done, total = 0, sum(sizes)
    for (path, name), size in zip(files, sizes, strict=True):
        yield File(path, name, part(progress, done / total, (done + size) / total), len(files) > 1)
        done += size


def _guarded(table: Table) -> Table:
    def batches(*wanted: Any) -> Batches:
        with naming_damage(table.name):
            yield from table.batches(*wanted)

    return replace(table, batches=batches)


def _tables_in(path: Path, name: str) -> list[Table]:
    """Each format's module is imported only when it is needed: some take a second to load."""
    start = first_bytes(path)
    if start.startswith(b"PAR1"):
        return [open_parquet(path, name)]
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from trajad_core.ais.formats.workbook import open_workbook

        return open_workbook(path, name)
    if (driver := gis_driver(path)) and driver != "KML":  # which is read only for zones and areas
        from trajad_core.ais.formats.gis import open_layers

        return open_layers(path, name, driver)
    if start.startswith(SQLITE):
        from trajad_core.ais.formats.sqlite import open_database

        return open_database(path, name)
    for magic, kind in _OTHER_KINDS.items():
        if start.startswith(magic):
            raise TrajadError(f"{name} is not AIS data: it is {kind}.")

    head = text_head(path)
    if not head.strip():
        raise EmptyFile(f"{name} is empty. Download or export it again.")
    if len(re.findall(r"[\x00-\x08\x0e-\x1a\ufffd]", head[:4000])) > len(head[:4000]) / 10:
        raise TrajadError(f"{name} is a binary file of a kind that trajad does not read. Export it as CSV.")
    if head.lstrip().startswith("<"):
        if re.search(r"(?i)<(!doctype html|html|body|error)\b", head[:2000]):
            raise TrajadError(f"{name} is a web page, not AIS data. If it is a download, that has failed.")
        raise TrajadError(
            f"{name} is XML, of which trajad reads only GPX. Export it as CSV, JSON or GeoJSON."
        )
    if is_geojson(head):
        from trajad_core.ais.formats.geojson import open_geojson

        return [open_geojson(path, name)]
    if is_json(head):
        from trajad_core.ais.formats.json_records import open_json

        return [open_json(path, name)]
    if re.search(SENTENCE, head) and not re.search(r"(?i)\blat(itude)?\b", head[:2000]):
        from trajad_core.ais.formats.nmea import open_nmea

        return [open_nmea(path, name)]
    from trajad_core.ais.formats.delimited import open_delimited

    return [open_delimited(path, name)]
