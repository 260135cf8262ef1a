"""This machine: where the product's files and the analyst's workspace are, and which hosts are itself."""

import ipaddress
import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).parent
# A wheel carries app.py, pages/ and sample_data/ inside the package; a checkout has them beside it.
APP_DIR = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent


def home() -> Path:
    return Path(os.environ.get("TRAJAD_HOME") or platformdirs.user_data_dir("trajad", appauthor=False))


def is_loopback(host: str) -> bool:
    """Whether it is this machine alone, so that nothing sent to it crosses a network."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
