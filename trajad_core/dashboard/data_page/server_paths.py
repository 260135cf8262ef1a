"""Which of the server's files a visitor may name by path."""

import glob
import os
from pathlib import Path

from trajad_core.dashboard.sign_in import listens_on_loopback_alone
from trajad_core.errors import TrajadError

FOLDER_VARIABLE = "TRAJAD_DATA_FOLDER"
PATHS_ARE_OFF = (
    "Reading by path is off, because other machines can reach this server. "
    "Its operator can allow one folder with: trajad serve --data-folder FOLDER"
)


def confine_to(folder: Path) -> None:
    if not folder.is_dir():
        raise TrajadError(f'The data folder "{folder}" does not exist.')
    os.environ[FOLDER_VARIABLE] = str(folder.resolve())


def data_folder() -> Path | None:
    return Path(folder).resolve() if (folder := os.environ.get(FOLDER_VARIABLE)) else None


def paths_are_on() -> bool:
    return data_folder() is not None or listens_on_loopback_alone()


def allowed_path(typed: str) -> Path:
    """The file or folder that the visitor typed, if they may read it and all that it leads to."""
    if not paths_are_on():
        raise TrajadError(PATHS_ARE_OFF)
    typed = typed.strip().strip("\"'")  # as file managers copy a path
    if not typed or "\0" in typed:
        raise TrajadError("Type the path of a file or a folder.")
    if (folder := data_folder()) is None:
        return Path(os.path.expanduser(typed))  # noqa: PTH111 - pathlib's raises on an unknown user

    def confined(path: Path) -> Path:
        if not (real := Path(os.path.realpath(path))).is_relative_to(folder):
            raise TrajadError("That path leads outside the data folder. Give one inside it.")
        return real

    path = confined(folder / typed)
    # Links inside a folder, or beside a Shapefile, are followed too.
    beside = path.parent.glob(glob.escape(path.stem) + ".*") if path.suffix.lower() == ".shp" else ()
    for reached in path.rglob("*") if path.is_dir() else beside:
        confined(reached)
    return path
