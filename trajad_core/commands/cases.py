"""`trajad cases`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from trajad_core.commands.common import AsJson, Output, StderrProgress, print_summary
from trajad_core.commands.event_options import Changes, LineWidth, Preset, Zones, zones_in
from trajad_core.commands.reading import Files, Reading, with_reading
from trajad_core.events.settings import LINE_WIDTH_M, chosen_settings
from trajad_core.progress import part


@with_reading
def run(
    files: Files,
    reading: Reading,
    output: Output,
    model: Annotated[Path | None, Option(help="Without one, a model is fitted on these files.")] = None,
    zones: Zones = None,
    line_width: LineWidth = LINE_WIDTH_M,
    preset: Preset = None,
    changes: Changes = None,
    set_aside: Annotated[
        bool, Option("--set-aside", help="Also write the routine that was set aside, after the cases.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List what to look at, most important first."""
    from trajad_core.model import file
    from trajad_core.services.cases import brief
    from trajad_core.services.importing import options_of_model
    from trajad_core.tables import check_output, write_table

    check_output(output, inputs=[*files, *filter(None, (zones, model))])
    chosen_settings(preset, changes or ())  # a wrong option is refused before the files are read
    areas = zones_in(zones, line_width)
    trained = file.load(model) if model else None

    progress = StderrProgress()
    usual = options_of_model(trained.segmentation) if trained else None
    traffic = reading.load(files, part(progress, 0, 0.3), usual)
    settings = chosen_settings(preset, changes or (), traffic.summary.sparse)
    briefing = brief(traffic, trained, settings, areas, part(progress, 0.3, 1))
    write_table(briefing.table(set_aside), output)
    summary = {
        "cases": len(briefing.table()),
        "set_aside": briefing.set_aside_counts(),
        "model": briefing.run.model.settings.title if briefing.run else "none: too few trajectories",
        "rules_off": briefing.events.off,
        **traffic.summary.account(),
        "model_notes": briefing.run.model.notes if briefing.run else [],
    }
    print_summary(summary, as_json)
