"""Running a command inside the test's own process."""

import json

from typer.testing import CliRunner

from trajad_core.cli import app


def trajad_command(*arguments):
    """The summary of a command that must succeed."""
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)
