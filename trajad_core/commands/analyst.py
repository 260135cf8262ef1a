"""`trajad analyst`"""

from typing import Annotated

from typer import Argument, Option, Typer

from trajad_core.commands.common import AsJson, print_summary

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
