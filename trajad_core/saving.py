"""Writing a file so that a crash or a full disk leaves the old one or the new one, never half of either."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trajad_core.errors import TrajadError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft path with the same extension, which takes `path`'s place if the block succeeds."""
    draft = path.absolute().with_name(f".draft-{secrets.token_hex(6)}{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    except OSError as error:
        raise TrajadError(
            f'Saving "{path.name}" in "{draft.parent}" failed: {error.strerror or error}. '
            "Check that its disk has room and may be written to."
        ) from error
    finally:
        draft.unlink(missing_ok=True)
