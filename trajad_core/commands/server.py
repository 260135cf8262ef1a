"""`trajad serve`, and `trajad analyst` for those who may sign in to it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from trajad_core.commands.common import AsJson, print_summary


def open_dashboard(
    port: Annotated[int | None, Option(min=1, max=65535, help="Default: 8501, or the next free one.")] = None,
    host: Annotated[
        str, Option(help="The address to listen on. Beyond loopback, analysts sign in.")
    ] = "127.0.0.1",
    host_name: Annotated[list[str] | None, Option(help="A name that browsers may reach it by.")] = None,
    data_folder: Annotated[
        Path | None,
        Option(help="The only folder the Data page may read paths in. Needed for that beyond loopback."),
    ] = None,
    browser: Annotated[bool, Option(help="Open the dashboard in a browser.")] = True,
) -> None:
    """Open the dashboard."""
    from trajad_core.dashboard.server import serve
    from trajad_core.dashboard.views.import_form import confine_to

    if data_folder:
        confine_to(data_folder)
    serve(host, port, host_name or [], browser)


app = Typer(help="Manage who may sign in to a dashboard that others can reach.", rich_markup_mode=None)
Name = Annotated[str, Argument(help="As it stands beside their verdicts and notes.")]


@app.command()
def add(
    name: Name,
    admin: Annotated[
        bool | None,
        Option(help="May delete data and start feeds. Default: the first analyst may.", show_default=False),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a personal sign-in link. It replaces the analyst's earlier one, and is shown only now."""
    from trajad_core.workspace import analysts

    print_summary({"link": analysts.add(name, admin)}, as_json)


@app.command("list")
def list_all(as_json: AsJson = False) -> None:
    """Name the analysts."""
    from trajad_core.workspace import analysts

    listed = analysts.summary()
    lines = [each["name"] + " (administrator)" * each["administrator"] for each in listed]
    print_summary({"analysts": listed if as_json else lines or "none"}, as_json)


@app.command()
def remove(name: Name, as_json: AsJson = False) -> None:
    """Revoke an analyst's link, also in open tabs. Their verdicts and notes stay."""
    from trajad_core.workspace import analysts

    analysts.remove(name)
    list_all(as_json)
