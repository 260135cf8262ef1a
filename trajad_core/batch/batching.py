"""When work goes a part at a time, and where."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from trajad_core.ais.formats.archives import first_bytes
from trajad_core.ais.formats.files import list_files
from trajad_core.ais.summary import Summary
from trajad_core.errors import TrajadError

PART_ROWS = 3_000_000
# Above these estimates an input is an archive. One file gains less from it, as it is read in one step.
ARCHIVE_ROWS, ONE_FILE_ROWS = 5_000_000, 50_000_000
TEXT_ROW_BYTES, PACKED_ROW_BYTES = 80, 10
_PACKED = (b"PK", b"\x1f\x8b", b"\x28\xb5", b"BZh", b"\xfd7z")


@dataclass(frozen=True)
class Batching:
    scheduler: str | None = None  # the address of a Dask scheduler
    work_folder: Path | None = None  # where the work's own folder goes; by default beside the output
    part_rows: int | None = None

    def __post_init__(self) -> None:
        if self.part_rows is not None and self.part_rows < 1:
            raise TrajadError(f"A part needs at least one row, not {self.part_rows}.")
        if self.work_folder and not self.work_folder.is_dir():
            raise TrajadError(f'The work folder "{self.work_folder}" does not exist. Create it first.')

    def needed(self, paths: Sequence[Path], output: Path) -> bool:
        """Whether it was asked for, has been begun, or the files are too large to load at once."""
        if self != Batching() or self.folder_for(output).exists():
            return True
        files = [path for path, _ in list_files(paths, Summary())]
        return sum(map(_likely_rows, files)) > (ARCHIVE_ROWS if len(files) > 1 else ONE_FILE_ROWS)

    def folder_for(self, output: Path) -> Path:
        # The dot keeps it from being read as data if it lies inside an input folder.
        output = output.parent.resolve() / output.name
        if not self.work_folder:
            return output.with_name(f".{output.name}.trajad-work")
        place = hashlib.sha256(bytes(output)).hexdigest()[:8]
        return self.work_folder.resolve() / f".{output.name}-{place}.trajad-work"


def _likely_rows(path: Path) -> float:
    if first_bytes(path).startswith(b"PAR1"):
        with suppress(pl.exceptions.PolarsError):  # reading it will say what is wrong
            return (
                pl.scan_parquet(path, glob=False, hive_partitioning=False).select(pl.len()).collect().item()
            )
    packed = first_bytes(path).startswith(_PACKED)
    return path.stat().st_size / (PACKED_ROW_BYTES if packed else TEXT_ROW_BYTES)
