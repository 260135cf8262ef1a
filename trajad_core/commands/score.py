"""`trajad score`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from trajad_core.commands.common import (
    AsJson,
    Output,
    PartRows,
    Scheduler,
    StderrProgress,
    WorkFolder,
    print_summary,
)
from trajad_core.commands.reading import Files, Reading, naming_options, with_reading


@with_reading
def run(
    files: Files,
    reading: Reading,
    model: Annotated[Path, Option(help="A model from `trajad fit` or from the dashboard.")],
    output: Output,
    detector: Annotated[str | None, Option(help="Which of the model's detectors scores.")] = None,
    threshold: Annotated[float | None, Option(help="Instead of the model's own threshold.")] = None,
    scheduler: Scheduler = None,
    work_folder: WorkFolder = None,
    part_rows: PartRows = None,
    as_json: AsJson = False,
) -> None:
    """Score trajectories with a model: one row each, higher is odder."""
    from trajad_core.model import file
    from trajad_core.model.drift import retrain_advice
    from trajad_core.services.importing import options_of_model
    from trajad_core.services.scoring import score_archive
    from trajad_core.store.work import Batching
    from trajad_core.tables import check_output

    check_output(output, inputs=[*files, model])
    trained = file.load(model)
    name = detector or trained.chosen
    trained = trained.with_threshold(name, threshold)

    progress, batching = StderrProgress(), Batching(scheduler, work_folder, part_rows)
    usual = options_of_model(trained.segmentation)
    with naming_options():
        table, read = score_archive(files, output, trained, reading.options(usual), batching, progress)

    summary = {
        "trajectories": len(table),
        "detector": name,
        "threshold": trained.threshold(),
        "flagged": int(table["flagged"].sum()),
        "retrain_advice": retrain_advice(table),
        **read.account(),
        "model_notes": trained.notes,
    }
    print_summary(summary, as_json)
