"""From files or tables of any size to their scores, events and ranked cases, outside the workspace."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import shapely

from trajad_core.ais.options import ImportOptions
from trajad_core.ais.summary import Summary
from trajad_core.ais.trajectories import Trajectories
from trajad_core.cases.finding import join_cases
from trajad_core.cases.listing import EXPORTED, ranked
from trajad_core.engine import Waters, search
from trajad_core.events.log import EventLog
from trajad_core.events.settings import EventSettings
from trajad_core.model import file
from trajad_core.model.model import Model, Run
from trajad_core.model.training import FEWEST_TRAJECTORIES, train
from trajad_core.progress import Progress, part, silent
from trajad_core.services import importing
from trajad_core.shapes import lines_of
from trajad_core.store.archive import Opened, opened
from trajad_core.store.parts import Part, parts_of, sample
from trajad_core.store.work import Batching, Shared, stage
from trajad_core.tables import GEOMETRY, check_output, is_map
from trajad_core.waters.zones import Zone

TRAINING_REPORTS = 3_000_000  # training on these takes about as much memory as searching a part


@dataclass(frozen=True, eq=False)
class Briefing:
    cases: pl.DataFrame  # ranked, with those that were set aside
    events: EventLog
    model: Model | None  # None where there was too little traffic for one
    model_notes: list[str]

    def table(self, set_aside: bool = False) -> pl.DataFrame:
        cases = self.cases.with_columns(pl.col("lat", "lon").round(6))  # as fine as AIS gives them
        if set_aside:
            return cases.select(*EXPORTED, "set_aside")
        return cases.filter(pl.col("set_aside").is_null()).select(EXPORTED)

    def set_aside_counts(self) -> dict[str, int]:
        return dict(self.cases["set_aside"].drop_nulls().value_counts(sort=True).rows())


def brief(
    read: Opened,
    model: Model | None,
    settings: EventSettings,
    zones: Sequence[Zone] = (),
    progress: Progress = silent,
) -> Briefing:
    """Without a model it trains the default one, if the traffic has enough trajectories."""
    run, notes = None, list[str]()
    if model is None:
        run, notes = _trained(read, part(progress, 0, 0.3))
        model = run.model if run else None
    # A run of all trajectories has their scores already. One of a sample is let go, for its memory.
    run = None if notes else run
    waters, searching = Waters(settings, zones), part(progress, 0.3, 1)
    found = search(read.parts, waters, run or model, progress=searching, work=read.work)
    cases = ranked(join_cases(found.findings, read.summary.timed), None, read.summary.timed)
    return Briefing(cases, found.events, model, [*notes, *(model.notes if model else [])])


def _trained(read: Opened, progress: Progress) -> tuple[Run | None, list[str]]:
    """The default model's run, if there is enough traffic, and a note if that was of a sample."""
    progress(0, "Gathering the trajectories to learn from")
    drawn, count = sample(read.parts, TRAINING_REPORTS), read.summary.trajectories
    if len(drawn) < FEWEST_TRAJECTORIES:
        return None, []
    note = f"It learnt from {len(drawn):,} of the {count:,} trajectories, drawn at random."
    return train(drawn, progress=progress, scores_only=True), [note] if len(drawn) < count else []


def events_of_archive(
    paths: Sequence[Path],
    output: Path,
    options: ImportOptions,
    settings: EventSettings | Callable[[bool], EventSettings],
    zones: Sequence[Zone],
    batching: Batching,
    progress: Progress = silent,
) -> tuple[EventLog, Summary]:
    """Write one row per event. `settings` may be a function of whether the reports turn out to be sparse."""
    reading = part(progress, 0, 0.5)
    with opened(paths, check_output(output, paths), options, batching, reading, searched=True) as read:
        waters = Waters(settings(read.summary.sparse) if callable(settings) else settings, zones)
        log = search(read.parts, waters, None, progress=part(progress, 0.5, 1), work=read.work).events
        read.write([log.table], output)
    return log, read.summary


@contextmanager
def opened_source(source: Any, usual: ImportOptions | None, options: Mapping[str, Any]) -> Iterator[Opened]:
    """Whatever `importing.read` takes, to be searched."""
    sources = source if isinstance(source, list | tuple) else [source]
    if sources and all(isinstance(each, str | os.PathLike) for each in sources):
        reading = importing.import_options(usual, **options)
        with opened(list(map(Path, sources)), None, reading, Batching(), searched=True) as read:
            yield read
    else:
        traffic = importing.read(source, usual, **options)
        yield Opened(parts_of(traffic), traffic.summary)


def score_archive(
    paths: Sequence[Path],
    output: Path,
    model: Model,
    options: ImportOptions,
    batching: Batching,
    progress: Progress = silent,
) -> tuple[pl.DataFrame, Summary]:
    """Write one row per trajectory. Returns its `flagged`, `p_value` and `outside_share`, and the summary."""
    with opened(paths, check_output(output, paths), options, batching, part(progress, 0, 0.5)) as read:
        if read.work and read.summary.trajectories:
            shared, scoring = (
                read.work.share(model, file.to_bytes, file.from_bytes),
                stage(progress, 0.5, 0.95, "Scoring"),
            )
            tables = [
                pl.scan_parquet(done.folder / "scores.parquet", glob=False, hive_partitioning=False)
                for done in read.work.map(score, read.parts, shared, is_map(output), progress=scoring)
                if done.result
            ]
        else:  # taken out of the list, to free the reports. Without trajectories, the model says so.
            trajectories = read.parts.pop().traffic().trajectories
            tables = [_scores(trajectories, model, is_map(output), part(progress, 0.5, 0.95)).lazy()]
        progress(0.95, f"Writing {output.name}")
        read.write(tables, output)
        return pl.concat(tables).select("flagged", "p_value", "outside_share").collect(), read.summary


def score(folder: Path, ships: Part, model: Shared[Model], drawn: bool) -> int:
    """A trajectory's score depends on the model alone, so parts are scored apart."""
    if len(trajectories := ships.traffic().trajectories):
        _scores(trajectories, model.value, drawn, silent).write_parquet(folder / "scores.parquet")
    return len(trajectories)


def _scores(trajectories: Trajectories, model: Model, drawn: bool, progress: Progress) -> pl.DataFrame:
    table = model.score(trajectories, progress)
    if drawn:
        return table.with_columns(pl.Series(GEOMETRY, shapely.to_wkb(lines_of(trajectories)), pl.Binary))
    return table
