"""Refuses an install on a machine that lacks ready-made builds of the libraries, before any download."""

import os
import platform
import sys
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface

SUPPORTED = "Python 3.11 to 3.14, on Linux or Windows on x86-64, or on macOS 14 or newer on Apple silicon"


def unsupported(python: tuple[int, int], system: str, processor: str, macos: str) -> str | None:
    """What about this machine is not supported, if anything."""
    if not (3, 11) <= python <= (3, 14):
        return f"Python {python[0]}.{python[1]}"
    if system == "Darwin":
        if processor != "arm64":
            return "an Intel Mac, or an Intel build of Python"
        return f"macOS {macos}" if int(macos.split(".")[0]) < 14 else None
    if system in ("Linux", "Windows") and processor.lower() in ("x86_64", "amd64"):
        return None
    return f"{system} on {processor}"


class MachineCheck(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        this = unsupported(sys.version_info[:2], platform.system(), platform.machine(), platform.mac_ver()[0])
        if this and not os.environ.get("TRAJAD_ANY_MACHINE"):
            sys.exit(
                f"trajad needs {SUPPORTED}. This is {this}, for which some of its libraries have no "
                "ready-made build. To try building them from source, set TRAJAD_ANY_MACHINE=1."
            )
