"""The `trajad` command."""

import sys

import typer

from trajad_core.commands import models, tables, workspace
from trajad_core.errors import TrajadError

app = typer.Typer(
    help="Find odd ship behaviour in AIS tracks. With no command, opens the dashboard.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("serve")(workspace.open_dashboard)
app.command("cases")(tables.list_cases)
app.command("watch")(workspace.watch_source)
app.command("data")(workspace.show_data)
app.command("who")(tables.ask_who)
app.command("import")(tables.import_files)
app.command("fit")(models.fit_model)
app.command("score")(models.score_files)
app.command("events")(tables.list_events)
app.command("study")(models.run_study)
app.add_typer(workspace.app, name="analyst")


@app.callback(invoke_without_command=True)
def dashboard_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        workspace.open_dashboard()


def main() -> None:
    try:
        app()
    except (TrajadError, OSError) as error:
        print(f"trajad: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
