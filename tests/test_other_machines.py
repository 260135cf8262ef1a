import platform

import pytest
from hatchling.metadata.core import ProjectMetadata
from hatchling.plugin.manager import PluginManager

from hatch_build import unsupported
from trajad_core.computing import compiled
from trajad_core.machine import APP_DIR


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        (((3, 11), "Linux", "x86_64", ""), None),
        (((3, 14), "Windows", "AMD64", ""), None),
        (((3, 13), "Darwin", "arm64", "14.1"), None),
        (((3, 15), "Linux", "x86_64", ""), "Python 3.15"),
        (((3, 13), "Darwin", "arm64", "13.6"), "macOS 13.6"),
        (((3, 13), "Darwin", "x86_64", "15.0"), "an Intel Mac, or an Intel build of Python"),
        (((3, 13), "Windows", "ARM64", ""), "Windows on ARM64"),
        (((3, 13), "Linux", "aarch64", ""), "Linux on aarch64"),
    ],
)
def test_machines_without_ready_made_libraries_are_named(machine, cause):
    assert unsupported(*machine) == cause


def test_an_install_on_such_a_machine_stops_at_the_metadata(monkeypatch):
    monkeypatch.delenv("TRAJAD_ANY_MACHINE", raising=False)
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    monkeypatch.setattr(platform, "machine", lambda: "ARM64")
    with pytest.raises(SystemExit, match="This is Windows on ARM64"):
        ProjectMetadata(str(APP_DIR), PluginManager()).validate_fields()


def test_a_loop_compiles_where_numba_has_no_folder_for_its_cache():
    # Code without a file has no folder either, whoever runs the test.
    assert compiled(eval("lambda knots: 2 * knots"))(6) == 12
