"""The work folder, which lets a run carry on where another stopped.

A step is a function `step(folder, item, *shared)` that writes files into `folder` and returns plain JSON.
The folder is named by a digest of all the step's arguments, and gets that name only once it is complete.
So a folder that exists is finished, and changed arguments can never find an old one.
"""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from trajad_core.batch.batching import PART_ROWS, Batching
from trajad_core.batch.cluster import Map, cluster
from trajad_core.errors import TrajadError
from trajad_core.progress import Progress, silent
from trajad_core.saving import replacing

FORMAT_VERSION = 2
RESULT = "result.json"


class Done(NamedTuple):
    folder: Path
    result: Any


@dataclass(frozen=True)
class Work:
    folder: Path
    part_rows: int
    run: Map

    def map(
        self, step: Callable[..., Any], items: Sequence[Any], *shared: Any, progress: Progress = silent
    ) -> list[Done]:
        """Run a step on each item that it has not yet finished."""
        program = _program()
        common = _digest(program, shared)
        folders = [self.folder / f"{step.__name__}-{_digest(common, item)}" for item in items]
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

    def share(self, content: bytes) -> Path:
        """A file that steps can read, named by its content."""
        path = self.folder / f"shared-{hashlib.sha256(content).hexdigest()[:24]}"
        with replacing(path) as draft:
            draft.write_bytes(content)
        return path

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


def _here(function: Callable[..., object], calls: Sequence[tuple[Any, ...]]) -> Iterator[object]:
    """One at a time: each step keeps the cores busy itself."""
    return (function(*arguments) for arguments in calls)


def _program() -> str:
    return f"trajad {version('trajad')}, work format {FORMAT_VERSION}"


def _digest(*arguments: Any) -> str:
    def plain(value: Any) -> Any:
        return str(value) if isinstance(value, Path) else asdict(value)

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
