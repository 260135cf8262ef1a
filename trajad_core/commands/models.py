"""`trajad fit`, `trajad score` and `trajad study`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from trajad_core.commands.common import (
    AsJson,
    Files,
    Output,
    Reading,
    StderrProgress,
    print_summary,
    with_reading,
)
from trajad_core.detectors.catalogue import DETECTORS
from trajad_core.errors import TrajadError
from trajad_core.features.choices import DPDS, REPRESENTATIONS
from trajad_core.model.settings import Settings
from trajad_core.progress import part
from trajad_core.services.settings import settings_from

if TYPE_CHECKING:
    from trajad_core.store.work import Batching

SAMPLE_REPORTS = 10_000_000
DETECTOR_HELP = (
    f"{', '.join(DETECTORS)}. Repeat it, or use commas, for an ensemble. "
    "Default: habits, or ae when one of the next five options is given."
)


@with_reading
def fit_model(
    files: Files,
    reading: Reading,
    batching: "Batching",
    output: Annotated[Path, Option("--output", "-o", help="The model file to write, such as model.trajad.")],
    detector: Annotated[list[str] | None, Option(help=DETECTOR_HELP)] = None,
    dpd: Annotated[str | None, Option(help=f"Diagnostic points: {', '.join(DPDS)}.")] = None,
    representation: Annotated[str | None, Option(help=f"{', '.join(REPRESENTATIONS)}.")] = None,
    k: Annotated[int | None, Option(help="The number of diagnostic points.")] = None,
    sigma: Annotated[float | None, Option(help="Width for gauss and prob, as a share of the area.")] = None,
    dims: Annotated[int | None, Option(help="2 (position) or 4 (with speed and course).")] = None,
    depth: Annotated[int, Option(help="Layers in the auto-encoder's encoder.")] = Settings.ae_depth,
    random: Annotated[int, Option(help="Random trajectories to calibrate on.")] = Settings.random_count,
    seed: Annotated[int, Option(help="The same seed gives the same model.")] = Settings.seed,
    as_json: AsJson = False,
) -> None:
    """Train and calibrate a model."""
    given = {"dpd": dpd, "representation": representation, "k": k, "sigma": sigma, "dims": dims}
    settings = settings_from(detector, given, depth=depth, random=random, seed=seed)

    from trajad_core.model import file
    from trajad_core.model.training import train
    from trajad_core.store.archive import opened
    from trajad_core.store.parts import sample
    from trajad_core.tables import check_writable

    check_writable(output, inputs=files)
    progress = StderrProgress()
    sampled = {}
    with opened(files, output, reading.options(), batching, part(progress, 0, 0.3)) as read:
        trajectories = sample(read.parts, SAMPLE_REPORTS, seed)
        read.parts.clear()  # training needs the memory of the reports
        if len(trajectories) < (count := read.summary.trajectories):
            sampled = {"drawn_at_random_from": count}
            progress(0.3, f"Training on {len(trajectories):,} of the {count:,} trajectories, drawn at random")
        model = train(trajectories, settings, part(progress, 0.3, 1)).model
        file.save(model, output)

    caught = model.calibrations[model.chosen].at(model.threshold())
    summary = {
        "model": settings.title,
        "trajectories": len(trajectories),
        **sampled,
        "threshold": model.threshold(),
        "real_flagged": caught.real_flagged,
        "random_total": caught.random_total,
        "random_flagged": caught.random_flagged,
        "simulated_manoeuvres_caught": caught.manoeuvres,
        **read.summary.account(),
        "model_notes": model.notes,
    }
    print_summary(summary, as_json)


@with_reading
def score_files(
    files: Files,
    reading: Reading,
    batching: "Batching",
    model: Annotated[Path, Option(help="A model from `trajad fit` or from the dashboard.")],
    output: Output,
    detector: Annotated[str | None, Option(help="Which of the model's detectors scores.")] = None,
    threshold: Annotated[float | None, Option(help="Instead of the model's own threshold.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score trajectories with a model: one row each, higher is odder."""
    from trajad_core.model import file
    from trajad_core.model.model import retrain_advice
    from trajad_core.services.cases import score_archive
    from trajad_core.services.importing import options_of_model
    from trajad_core.tables import check_output

    check_output(output, inputs=[*files, model])
    trained = file.load(model)
    name = detector or trained.chosen
    trained = trained.with_threshold(name, threshold)

    progress = StderrProgress()
    usual = options_of_model(trained.segmentation)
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


@with_reading
def run_study(
    files: Files,
    reading: Reading,
    output: Annotated[Path, Option("--output", "-o", help="The folder for the CSV tables; made if need be.")],
    full: Annotated[bool, Option("--full", help="The whole grid, in minutes, not the quick study.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run the paper's experiment on these files, and recommend a setting. Run it again to resume."""
    from trajad_core.ais.loading import load
    from trajad_core.study.advice import conclusions, recommend, write
    from trajad_core.study.running import Study

    progress = StderrProgress()
    traffic = load(files, reading.options(), part(progress, 0, 0.05))
    study, read = Study(traffic.trajectories), traffic.summary
    del traffic  # the study needs the memory of the reports
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TrajadError(f'Cannot make the folder "{output}": {error.strerror}. Name another.') from error
    results = study.run(full, part(progress, 0.05, 1, "Trying settings"))

    advice = recommend(results)
    verdicts: dict[str, dict[str, str]] = {}
    for each in conclusions(results):
        verdicts.setdefault(each.claim, {})[each.measure.title] = f"{each.verdict}. {each.evidence}."
    summary = {
        "scope": results.scope,
        "trajectories": results.loaded,
        "trajectories_studied": len(results.trajectories),
        "recommended": advice.settings.title,
        "why": advice.why,
        "conclusions": verdicts,
        "tables": write(results, output),
        **read.account(),
    }
    print_summary(summary, as_json)
