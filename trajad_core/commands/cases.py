"""`trajad cases`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from trajad_core.commands.common import (
    AsJson,
    Changes,
    LineWidth,
    Output,
    PartRows,
    Preset,
    Scheduler,
    StderrProgress,
    WorkFolder,
    Zones,
    print_summary,
    zones_in,
)
from trajad_core.commands.reading import Files, Reading, naming_options, with_reading
from trajad_core.motion.settings import LINE_WIDTH_M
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
    scheduler: Scheduler = None,
    work_folder: WorkFolder = None,
    part_rows: PartRows = None,
    as_json: AsJson = False,
) -> None:
    """List what to look at, most important first."""
    from trajad_core.events.settings import chosen_settings
    from trajad_core.model import file
    from trajad_core.services.cases import brief
    from trajad_core.services.importing import options_of_model
    from trajad_core.store.archive import opened
    from trajad_core.store.work import Batching
    from trajad_core.tables import check_output

    check_output(output, inputs=[*files, *filter(None, (zones, model))])
    chosen_settings(preset, changes or ())  # a wrong option is refused before the files are read
    areas = zones_in(zones, line_width)
    trained = file.load(model) if model else None

    progress, batching = StderrProgress(), Batching(scheduler, work_folder, part_rows)
    options = reading.options(options_of_model(trained.segmentation) if trained else None)
    with (
        naming_options(),
        opened(files, output, options, batching, part(progress, 0, 0.3), searched=True) as read,
    ):
        settings = chosen_settings(preset, changes or (), read.summary.sparse)
        briefing = brief(read, trained, settings, areas, part(progress, 0.3, 1))
        read.write([briefing.table(set_aside)], output)
    summary = {
        "cases": len(briefing.table()),
        "set_aside": briefing.set_aside_counts(),
        "model": briefing.model.settings.title if briefing.model else "none: too few trajectories",
        "rules_off": briefing.events.off,
        "rules_limited": briefing.events.limited,
        **read.summary.account(),
        "model_notes": briefing.model_notes,
    }
    print_summary(summary, as_json)
