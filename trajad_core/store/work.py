"""Large work: when it goes a part at a time, where its steps run, and the folder that lets it resume.

A step is a function `step(folder, item, *shared)` that writes files into `folder` and returns plain JSON.
The folder is named by a digest of all the step's arguments, and gets that name only once it is complete.
So a folder that exists is finished, and changed arguments can never find an old one.
"""

from __future__ import annotations

import ctypes
import hashlib
import io
import json
import os
import platform
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass
from datetime import date
from functools import lru_cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import polars as pl
from filelock import FileLock, Timeout

from trajad_core.ais.formats.files import list_files
from trajad_core.ais.formats.text import first_bytes
from trajad_core.ais.summary import Summary
from trajad_core.errors import TrajadError
from trajad_core.progress import Progress, silent
from trajad_core.saving import replacing
from trajad_core.store.pieces import KeyRange, Piece, in_order, key_ranges, read_range, write_pieces

FORMAT_VERSION = 3
RESULT = "result.json"
MOST_RUNS = 128  # opening a piece of that many costs a part less than merging them would
ANYWHERE = Path()  # pieces that are handed on have whole paths
PART_ROWS = 2_000_000
# Above these estimates an input is an archive. One file is loaded for a search if that takes under 3 GB.
ARCHIVE_ROWS, SEARCHED_FILE_ROWS, ONE_FILE_ROWS = 5_000_000, 11_000_000, 50_000_000
PACKED_ROW_BYTES, LONGEST_ROW_BYTES = 10, 200  # a longer line of text may hold many reports
_PACKED = (b"PK", b"\x1f\x8b", b"\x28\xb5", b"BZh", b"\xfd7z")
CONNECT_S, FIRST_WORKER_S = 10, 60

# Calls a function with each tuple of arguments, and yields once as each call ends.
Map = Callable[[Callable[..., object], Sequence[tuple[Any, ...]]], Iterator[object]]
Tables = Mapping[str, pl.DataFrame]
Value = TypeVar("Value")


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

    def needed(self, paths: Sequence[Path], output: Path | None, searched: bool = False) -> bool:
        """Whether it was asked for, has been begun, or the files are too large to load at once."""
        if self != Batching() or (output and self.folder_for(output).exists()):
            return True
        files = [path for path, _ in list_files(paths, Summary())]
        most_rows = ARCHIVE_ROWS if len(files) > 1 else SEARCHED_FILE_ROWS if searched else ONE_FILE_ROWS
        return sum(map(_likely_rows, files)) > most_rows

    def folder_for(self, output: Path) -> Path:
        # The dot keeps it from being read as data if it lies inside an input folder.
        output = output.parent.resolve() / output.name
        if not self.work_folder:
            return output.with_name(f".{output.name}.trajad-work")
        place = hashlib.sha256(bytes(output)).hexdigest()[:8]
        return self.work_folder.resolve() / f".{output.name}-{place}.trajad-work"


def _likely_rows(path: Path) -> float:
    head = first_bytes(path, 1 << 16)
    if head.startswith(b"PAR1"):
        with suppress(pl.exceptions.PolarsError):  # reading it will say what is wrong
            return (
                pl.scan_parquet(path, glob=False, hive_partitioning=False).select(pl.len()).collect().item()
            )
    if head.startswith(_PACKED):
        return path.stat().st_size / PACKED_ROW_BYTES
    lines_a_byte = head.count(b"\n") / max(len(head), 1)
    return path.stat().st_size * max(lines_a_byte, 1 / LONGEST_ROW_BYTES)


class _TablesIn(Tables):
    """Each is read when it is asked for, so that those of many steps are never in memory together."""

    def __init__(self, folder: Path) -> None:
        self._paths = {path.stem: path for path in folder.glob("*.table")}

    def __getitem__(self, name: str) -> pl.DataFrame:
        return pl.read_parquet(self._paths[name].read_bytes())

    def __contains__(self, name: object) -> bool:
        return name in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


def write_tables(tables: Tables, folder: Path) -> None:
    for name, table in tables.items():
        (folder / f"{name}.table").write_bytes(_as_parquet(table))


def _as_parquet(table: pl.DataFrame) -> bytes:
    table.write_parquet(content := io.BytesIO())
    return content.getvalue()


class Done(NamedTuple):
    folder: Path
    result: Any

    @property
    def tables(self) -> Tables:
        """What the step gave to `write_tables`."""
        return _TablesIn(self.folder)


class Shared(Generic[Value]):
    """A large argument of many steps. Another process gets only the path of a file, and reads it once."""

    def __init__(self, path: Path, from_bytes: Callable[[bytes], Value], value: Value | None = None) -> None:
        self.path, self._from_bytes, self._value = path, from_bytes, value

    def __reduce__(self) -> tuple[Any, ...]:
        return Shared, (self.path, self._from_bytes)

    @property
    def value(self) -> Value:
        return _read_shared(self.path, self._from_bytes) if self._value is None else self._value


@lru_cache(maxsize=4)  # the waters and the rules' rows that one window takes.
def _read_shared(path: Path, from_bytes: Callable[[bytes], Any]) -> Any:
    return from_bytes(path.read_bytes())  # it is named by its content, so it never changes


@dataclass(frozen=True)
class Work:
    folder: Path
    part_rows: int
    run: Map
    resumable: bool = True  # False: its steps run here and once, and their arguments may be anything

    def map(
        self, step: Callable[..., Any], items: Sequence[Any], *shared: Any, progress: Progress = silent
    ) -> list[Done]:
        """Run a step on each item that it has not yet finished."""
        program = _program()
        common = _digest(program, shared) if self.resumable else ""
        names = (_digest(common, item) if self.resumable else secrets.token_hex(12) for item in items)
        folders = [self.folder / f"{step.__name__}-{name}" for name in names]
        calls = [
            (program, step, folder, item, *shared)
            for folder, item in zip(folders, items, strict=True)
            if not folder.exists()
        ]
        if earlier := len(items) - len(calls):
            progress(earlier / len(items), f"{earlier:,} of {len(items):,} already done")
        for done, _ in enumerate(self.run(_finish, calls), earlier + 1):
            progress(done / len(items), f"{done:,} of {len(items):,}")
        return [Done(folder, json.loads((folder / RESULT).read_bytes())) for folder in folders]

    def forget(self, step: Callable[..., Any], but: Sequence[Done]) -> None:
        """Free the disk of what this step made from other inputs or options."""
        for folder in set(self.folder.glob(f"{step.__name__}-*")) - {done.folder for done in but}:
            shutil.rmtree(folder, ignore_errors=True)

    def share(
        self, value: Value, to_bytes: Callable[[Value], bytes], from_bytes: Callable[[bytes], Value]
    ) -> Shared[Value]:
        content = to_bytes(value) if self.resumable else b""
        path = self.folder / f"shared-{hashlib.sha256(content).hexdigest()[:24]}"
        with replacing(path) as draft:
            draft.write_bytes(content)
        return Shared(path, from_bytes, value)

    def share_table(self, table: pl.DataFrame) -> Shared[pl.DataFrame]:
        return self.share(table, _as_parquet, pl.read_parquet)

    @contextmanager
    def writing(self, output: Path) -> Iterator[Path]:
        """Yields where to write the output, so that a kill leaves no half of it outside this folder."""
        path = self.folder / "output" / output.name
        shutil.rmtree(path.parent, ignore_errors=True)
        path.parent.mkdir()
        yield path
        with replacing(output) as draft:
            shutil.move(path, draft)


@contextmanager
def working(output: Path, batching: Batching, progress: Progress) -> Iterator[Work]:
    """The work folder for this output. It is removed on success, or if nothing in it is finished."""
    folder = batching.folder_for(output)
    with cluster(batching.scheduler) if batching.scheduler else nullcontext(_here) as run:
        folder.mkdir(exist_ok=True)
        try:
            lock = FileLock(folder / "lock").acquire(blocking=False)
        except Timeout:
            raise TrajadError(f'Another trajad is working on "{output}". Wait for it, or stop it.') from None
        succeeded = False
        try:
            with lock:
                for draft in folder.glob("draft-*"):
                    shutil.rmtree(draft, ignore_errors=True)
                progress(0, f"Working in {folder}. If this stops, the same command carries on from there.")
                yield Work(folder, batching.part_rows or PART_ROWS, run)
                succeeded = True
        finally:
            if succeeded or not any(folder.glob(f"*/{RESULT}")):
                shutil.rmtree(folder, ignore_errors=True)
            else:
                with suppress(TrajadError):  # a callback that cancels the work raises again
                    progress(0, f"The work so far is kept in {folder}. Run again, or delete that folder.")


@contextmanager
def temporary_work() -> Iterator[Work]:
    """For work that has no output to lie beside."""
    with tempfile.TemporaryDirectory(prefix="trajad-work-") as folder:
        yield Work(Path(folder), PART_ROWS, _here, resumable=False)


def stage(progress: Progress, start: float, end: float, label: str) -> Progress:
    """As `progress.part`, with the label put before the count of steps."""
    return lambda share, count: progress(start + share * (end - start), f"{label}: {count}")


@contextmanager
def cluster(address: str) -> Iterator[Map]:
    """Steps on Dask, which carries only arguments and errors. The data goes through shared files."""
    try:
        from distributed import Client, KilledWorker, as_completed
        from distributed.client import ClosedClientError
    except ImportError:
        raise TrajadError(
            '--scheduler needs Dask. Install it with: pip install "trajad[cluster]", here and on the workers.'
        ) from None
    client = Client.__new__(Client)  # in two steps, to close it if it fails: left open, it hangs the exit
    try:
        Client.__init__(client, address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError):
        client.close()
        raise TrajadError(
            f'No Dask scheduler answers at "{address}". Check that it runs, and write its address as '
            "tcp://HOST:PORT."
        ) from None

    def run(function: Callable[..., object], calls: Sequence[tuple[Any, ...]]) -> Iterator[object]:
        try:
            # Each call travels closed, so that Dask does not look for tasks among its arguments.
            futures = [client.submit(partial(function, *arguments), pure=False) for arguments in calls]
            for future in as_completed(futures, loop=client.loop):
                # A finished step has left its files. Fetching its result could wait on a lost worker.
                yield None if future.status == "finished" else future.result()
        except KilledWorker:
            raise TrajadError(
                "One step has ended several workers in turn, probably for lack of memory. Give each worker "
                "more memory or fewer threads, or lower --part-rows."
            ) from None
        except (CancelledError, ClosedClientError):
            raise TrajadError(f'The scheduler at "{address}" was lost. Start it and run again.') from None

    with client:
        try:
            client.wait_for_workers(1, timeout=FIRST_WORKER_S)
        except TimeoutError:
            raise TrajadError(f'The scheduler at "{address}" has no workers. Start at least one.') from None
        yield run


def _here(function: Callable[..., object], calls: Sequence[tuple[Any, ...]]) -> Iterator[object]:
    """One at a time: each step keeps the cores busy itself."""
    for arguments in calls:
        return_free_memory()
        yield function(*arguments)


def return_free_memory() -> None:
    """glibc keeps what each thread has freed, so long work would grow from step to step."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _program() -> str:
    return f"trajad {version('trajad')}, work format {FORMAT_VERSION}"


def _digest(*arguments: Any) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, Path | date):
            return str(value)
        return value.path if isinstance(value, Shared) else asdict(value)

    return hashlib.sha256(json.dumps(arguments, default=plain).encode()).hexdigest()[:24]


def _finish(program: str, step: Callable[..., Any], folder: Path, *arguments: Any) -> None:
    """Safe to run twice, even at once, as a cluster does when it loses a worker."""
    if program != _program():
        raise TrajadError(f"A worker has {_program()}, and this machine {program}. Install the same on both.")
    if not folder.parent.is_dir():
        raise TrajadError(
            f'A worker cannot see "{folder.parent}". The files and the work folder must be on a shared '
            "file system, under the same paths on every machine."
        )
    if folder.exists():
        return
    draft = folder.with_name(f"draft-{secrets.token_hex(8)}")
    draft.mkdir()
    try:
        (draft / RESULT).write_text(json.dumps(step(draft, *arguments)), encoding="utf-8")
        for path in filter(Path.is_file, draft.iterdir()):
            with path.open("rb+") as written:
                os.fsync(written.fileno())
        try:
            draft.rename(folder)
        except OSError:
            if not folder.exists():
                raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


# Handing rows from step to step as the store's pieces, so that a range of keys lies in only a few files.
# If every part opened a piece of every step, time would grow with the square of the archive. So, as in a
# merge sort, many short runs of pieces are merged into few long ones.


def write_run(rows: pl.DataFrame, key: str, folder: Path, name: str) -> None:
    """Add rows, sorted by key, to a step's table of this name. Rows of one key stay in their order."""
    runs = _runs_in(folder, name)
    runs.append(write_pieces(in_order(rows, key), folder, f"{name}-{len(runs)}", key, to_keep=False))
    (folder / f"{name}.json").write_text(json.dumps(runs), encoding="utf-8")


def runs_of(folder: Path, name: str) -> list[list[Piece]]:
    """Of a finished step."""
    return [
        [piece._replace(path=str(folder / piece.path)) for piece in run]
        for run in _runs_in(folder, name)
        if run
    ]


def merged_pieces(done: Sequence[Done], name: str, key: str, work: Work, progress: Progress) -> list[Piece]:
    """The table of this name from all these steps."""
    runs = [run for each in done for run in runs_of(each.folder, name)]
    while len(runs) > MOST_RUNS:
        groups = [_flat(runs[at : at + MOST_RUNS]) for at in range(0, len(runs), MOST_RUNS)]
        merges = work.map(merge, groups, key, work.part_rows, progress=progress)
        runs = [_flat(runs_of(each.folder, "merged")) for each in merges]
    return _flat(runs)


def ranges(pieces: Sequence[Piece], key: str, most_rows: int) -> list[KeyRange]:
    return key_ranges(ANYWHERE, pieces, most_rows, key)


def gather(pieces: Sequence[Piece], key: str, keys: tuple) -> pl.DataFrame:
    """The rows from the first of these keys to the last, with text as Categorical."""
    return read_range(ANYWHERE, pieces, KeyRange(*keys), key).rechunk()


def holding(pieces: Sequence[Piece], keys: tuple) -> list[Piece]:
    return list(filter(KeyRange(*keys).meets, pieces))


def merge(folder: Path, pieces: list[Piece], key: str, most_rows: int) -> None:
    for keys in ranges(pieces, key, most_rows):
        write_run(gather(pieces, key, keys), key, folder, "merged")


def _runs_in(folder: Path, name: str) -> list[list[Piece]]:
    listing = folder / f"{name}.json"
    return (
        [list(map(Piece._make, run)) for run in json.loads(listing.read_bytes())] if listing.exists() else []
    )


def _flat(runs: Sequence[list[Piece]]) -> list[Piece]:
    return [piece for run in runs for piece in run]
