"""The `trajad` command."""

import sys

import typer

from trajad_core.commands import analyst, cases, data, events, fit, importing, score, serve, study, watch, who
from trajad_core.errors import TrajadError

app = typer.Typer(
    help="Find odd ship behaviour in AIS tracks. With no command, opens the dashboard.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("serve")(serve.run)
app.command("cases")(cases.run)
app.command("watch")(watch.run)
app.command("data")(data.run)
app.command("who")(who.run)
app.command("import")(importing.run)
app.command("fit")(fit.run)
app.command("score")(score.run)
app.command("events")(events.run)
app.command("study")(study.run)
app.add_typer(analyst.app, name="analyst")


@app.callback(invoke_without_command=True)
def dashboard_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        serve.run()


def main() -> None:
    try:
        app()
    except (TrajadError, OSError) as error:
        print(f"trajad: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
