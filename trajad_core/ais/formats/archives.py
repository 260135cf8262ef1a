"""Unpacking zip, tar, gz, zst, bz2 and xz files, within limits."""

import bz2
import errno
import gzip
import lzma
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

import polars as pl

from trajad_core.ais.formats.table import EmptyFile
from trajad_core.ais.formats.text import first_bytes
from trajad_core.ais.summary import Summary
from trajad_core.errors import TrajadError
from trajad_core.progress import Progress, part

MAX_UNPACKED_BYTES = 50 * 10**9  # per archive; a month of Danish data, zipped as one, comes close
MAX_PACKING_RATIO = 300  # AIS text packs about 10 to 1, so far more is a damaged or hostile archive
MAX_WORKBOOK_BYTES = 2 * 10**9  # unpacked; a workbook is read whole
_ANY_RATIO_BYTES = 100 * 10**6
_MAX_NESTING = 3
_MAX_MEMBERS = 100_000
_DEFLATE64 = 9  # its number among the methods of zip

# In a folder or an archive, these lie beside the data.
_NOT_DATA = re.compile(
    r"(?i)(^|/)(\.(?![./])|__MACOSX|~\$|_SUCCESS|(read.?me|licen[cs]e|notice|changelog|metadata)[^/]*$)"
    r"|\.(pdf|docx?|md|html?|xml|png|jpe?g|gif|svg|ya?ml|ini|py|r|sh|ipynb|crc|md5|sha\d*)$"
    r"|thumbs\.db$|\.(gpkg|db|sqlite)3?-(wal|shm|journal)$"
)
_SHAPEFILE_PART = re.compile(r"(?i)\.(dbf|shx|prj|cpg|sbn|sbx|qix|qmd)$")
_DAMAGE = (
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
    gzip.BadGzipFile,
    pl.exceptions.PolarsError,
)


def _open_zstd(path: Path) -> IO[bytes]:
    import pyarrow as pa

    return pa.input_stream(str(path), compression="zstd")


_COMPRESSED: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\x28\xb5\x2f\xfd": _open_zstd,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


@dataclass(frozen=True)
class File:
    path: Path
    name: str  # as the analyst knows it, such as day.zip/day.csv
    progress: Progress
    among_others: bool = False
    scratch: Path | None = None  # where to unpack it, if not in the system's temporary folder


class _Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], Any]


@contextmanager
def _zip_members(file: File) -> Iterator[list[_Member]]:
    with zipfile.ZipFile(file.path) as archive:
        files = (each for each in archive.infolist() if not each.is_dir())
        yield [
            _Member(each.filename, each.file_size, partial(_open_member, archive, each, file.name))
            for each in files
        ]


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> Any:
    if member.flag_bits & 1:
        raise TrajadError(f"{name} is protected by a password. Unpack it first.")
    if member.compress_type == _DEFLATE64:
        return _Deflate64(archive, member)
    try:
        return archive.open(member)
    except NotImplementedError:
        raise TrajadError(
            f"{name} is packed by a method that trajad does not read. Unpack it first."
        ) from None


class _Deflate64(AbstractContextManager["_Deflate64"]):
    """What Windows zips files above 2 GB with. zipfile finds the packed bytes, but cannot unpack them."""

    def __init__(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
        from stream_inflate import stream_inflate64

        packed = zipfile.ZipInfo(member.orig_filename)  # with no checksum: that is of the unpacked bytes
        packed.header_offset, packed.flag_bits = member.header_offset, member.flag_bits
        packed.file_size = packed.compress_size = member.compress_size
        self._packed, self._wanted_crc, self._crc = archive.open(packed), member.CRC, 0
        self._blocks = stream_inflate64(1 << 20)[0](iter(partial(self._packed.read, 1 << 20), b""))

    def read(self, _: int) -> bytes:
        try:
            block = next(filter(None, self._blocks), b"")
        except (ValueError, LookupError) as error:
            raise zipfile.BadZipFile("it cannot be unpacked") from error
        self._crc = zlib.crc32(block, self._crc)
        if not block and self._crc != self._wanted_crc:
            raise zipfile.BadZipFile("its checksum is wrong")
        return block

    def __exit__(self, *_: object) -> None:
        self._packed.close()


@contextmanager
def _tar_members(file: File) -> Iterator[list[_Member]]:
    with naming_damage(file.name), tarfile.open(file.path, "r:") as archive:
        entries = list(islice(archive, _MAX_MEMBERS + 1))
        if len(entries) > _MAX_MEMBERS:
            raise too_large(file.name)
        # tarfile takes a damaged or missing header for the end, which is marked by a block of zeros.
        with file.path.open("rb") as content:
            content.seek(archive.offset)
            if content.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError("its end is missing")
        yield [
            _Member(each.name.removeprefix("./"), each.size, partial(archive.extractfile, each))
            for each in entries
            if each.isfile()
        ]


def unpacked(file: File, summary: Summary) -> Iterator[File]:
    """The plain files in this one, on disk one at a time."""
    return _Unpacker(unpacking_allowance(file.path), summary).plain_files(file, depth=0)


@dataclass
class _Unpacker:
    bytes_left: int
    summary: Summary

    def plain_files(self, file: File, depth: int) -> Iterator[File]:
        start = first_bytes(file.path)
        opener = next((opener for magic, opener in _COMPRESSED.items() if start.startswith(magic)), None)
        if start[257:262] == b"ustar":
            self.bytes_left += file.path.stat().st_size if depth else 0  # or a tar.gz would count twice
            contents = self._members(file, _tar_members)
        elif opener:
            contents = self._decompressed(file, opener)
        elif start.startswith((b"PK\x03\x04", b"PK\x05\x06")) and not _is_workbook(file):
            contents = self._members(file, _zip_members)
        else:
            yield file
            return
        if depth >= _MAX_NESTING:
            raise TrajadError(
                f"{file.name} is packed more than {_MAX_NESTING} archives deep. Unpack it first."
            )
        for inner in contents:
            yield from self.plain_files(inner, depth + 1)

    def _decompressed(self, file: File, opener: Callable[[Path], Any]) -> Iterator[File]:
        with tempfile.TemporaryDirectory(prefix="trajad-", dir=file.scratch) as folder:
            with naming_damage(file.name, OSError), opener(file.path) as stream:
                path = self._copy(stream, folder, PurePosixPath(file.name).stem, file)
            yield replace(file, path=path)

    def _members(
        self, file: File, listed: Callable[[File], AbstractContextManager[list[_Member]]]
    ) -> Iterator[File]:
        with listed(file) as members:
            if sum(member.size for member in members) > self.bytes_left or len(members) > _MAX_MEMBERS:
                raise too_large(file.name)
            named = {member.name: member for member in members}
            wanted = set(data_among(sorted(named), file.name, self.summary))
            # Not from `named`: an archive that was appended to can hold two files of one name.
            data = sorted((member for member in members if member.name in wanted), key=lambda each: each.name)
            for at, member in enumerate(data):
                step = part(file.progress, at / len(data), (at + 1) / len(data))
                among_others = file.among_others or len(data) > 1
                name = f"{file.name}/{member.name}"
                inner = replace(file, name=name, progress=step, among_others=among_others)
                with tempfile.TemporaryDirectory(prefix="trajad-", dir=file.scratch) as folder:
                    for packed in (
                        *(named[name] for name in companions(member.name) if name in named),
                        member,
                    ):
                        with naming_damage(file.name, RuntimeError, OSError), packed.open() as stream:
                            path = self._copy(stream, folder, packed.name, inner)
                    yield replace(inner, path=path)

    def _copy(self, stream: IO[bytes], folder: str, packed_name: str, file: File) -> Path:
        # Under a name of our own, so that no member can choose where it lands.
        target = Path(
            folder, "unpacked" + re.sub(r"[^\w.]", "", PurePosixPath(packed_name).suffix)[:12].lower()
        )
        with target.open("wb") as plain:
            while block := stream.read(8 << 20):
                self.bytes_left -= len(block)
                if self.bytes_left < 0:
                    raise too_large(file.name)
                plain.write(block)
                file.progress(0, f"Unpacking {file.name}")
        return target


def unpacking_allowance(path: Path) -> int:
    return min(MAX_UNPACKED_BYTES, max(_ANY_RATIO_BYTES, MAX_PACKING_RATIO * path.stat().st_size))


def too_large(name: str) -> TrajadError:
    return TrajadError(
        f"{name} unpacks to more than the limit ({MAX_UNPACKED_BYTES // 10**9} GB, or "
        f"{MAX_PACKING_RATIO} times its own size). "
        "If it is sound, unpack it yourself and load the result by its path."
    )


def companions(member: str) -> list[str]:
    """The other files that make up a Shapefile."""
    endings = ("shx", "dbf", "prj", "cpg") if member.lower().endswith(".shp") else ()
    return [member[:-3] + spelling for ending in endings for spelling in (ending, ending.upper())]


def _is_workbook(file: File) -> bool:
    with naming_damage(file.name), zipfile.ZipFile(file.path) as archive:
        if not {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(archive.namelist()):
            return False
        size = sum(member.file_size for member in archive.infolist())
        if size > min(unpacking_allowance(file.path), MAX_WORKBOOK_BYTES):
            raise TrajadError(f"{file.name} unpacks to too much for a workbook. Save it as CSV.")
        return True


@contextmanager
def naming_damage(name: str, *also: type[Exception]) -> Iterator[None]:
    damage: tuple[type[Exception], ...] = (*_DAMAGE, *also)
    try:
        yield
    except damage as error:
        if getattr(error, "errno", None) == errno.ENOSPC:  # our disk's fault, not the file's
            raise
        cause = str(error).partition("\n")[0][:160]
        raise TrajadError(f"{name} is damaged or cut off ({cause}). Download or export it again.") from None


def data_among(names: list[str], where: str, summary: Summary) -> list[str]:
    parts = shapefile_parts(names)
    names = [name for name in names if name not in parts]
    other = {name for name in names if _NOT_DATA.search(name) or _SHAPEFILE_PART.search(name)}
    if skipped := [
        name for name in names if name in other and not re.search(r"(^|/)(\.|__MACOSX|_SUCCESS)", name)
    ]:
        summary.note(f"Not read, as they are not AIS data: {some_of(skipped)}.")
    if data := [name for name in names if name not in other]:
        return data
    raise EmptyFile(f"{where} holds no AIS files.")


def shapefile_parts(names: list[str]) -> set[str]:
    """The names that belong to a .shp among these."""
    shapes = {name[:-4] for name in names if name.lower().endswith(".shp")}
    return {name for name in names if _SHAPEFILE_PART.search(name) and name[:-4] in shapes}


def some_of(names: list[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10:,} more" if len(names) > 10 else "")
