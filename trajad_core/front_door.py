"""All that a notebook needs: frames or paths in, GeoDataFrames out. Options have the command line's names."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trajad_core.ais.summary import Summary
from trajad_core.ais.traffic import Traffic
from trajad_core.cases.listing import with_shapes
from trajad_core.engine import Waters, search
from trajad_core.errors import TrajadError
from trajad_core.events.log import EventLog
from trajad_core.events.settings import EventSettings, chosen_settings
from trajad_core.model import file
from trajad_core.model.model import Model
from trajad_core.model.settings import Settings
from trajad_core.model.training import train
from trajad_core.motion.settings import LINE_WIDTH_M
from trajad_core.services import importing
from trajad_core.services.cases import brief, opened_source
from trajad_core.services.datasets import dataset_called
from trajad_core.services.findings import event_log
from trajad_core.services.reviewing import ledger_cases, standing_cases
from trajad_core.services.settings import settings_from
from trajad_core.services.who import who as ships_there
from trajad_core.shapes import lines_of
from trajad_core.tables import geo_frame
from trajad_core.waters.zone_files import read_zones
from trajad_core.waters.zones import Zone

if TYPE_CHECKING:
    import polars as pl
    from geopandas import GeoDataFrame


def read(source: Any, **options: Any) -> Traffic:
    """Read, clean and split AIS reports into trajectories.

    Parameters
    ----------
    source
        A file or folder, a list of them, or a pandas, Polars, GeoPandas or MovingPandas object.
    **options
        The reading options: `column` and `unit` (dicts), `date_order`, `time_zone`, `area`, `start`,
        `end`, `ship_type`, `min_speed`, `max_gap`, `sparse_gap`, `stay`, `min_duration`, `min_fixes`.

    Returns
    -------
    Traffic
        With `reports` (a Polars table), `trajectories`, and a `summary` that accounts for every row.

    Examples
    --------
    >>> traffic = trajad.read("march/", area="gdansk", column={"lat": "Y", "lon": "X"})
    >>> traffic.summary.dropped
    """
    return importing.read(source, **options)


def fit(
    source: Any,
    *,
    detector: str | Sequence[str] | None = None,
    dpd: str | None = None,
    representation: str | None = None,
    k: int | None = None,
    sigma: float | None = None,
    dims: int | None = None,
    depth: int = Settings.ae_depth,
    random: int = Settings.random_count,
    seed: int = Settings.seed,
    **options: Any,
) -> Model:
    """Train and calibrate a model, as `trajad fit` does.

    Parameters
    ----------
    source, **options
        Whatever `read` takes or returns.
    detector
        One name, or several for an ensemble. By default "habits", or "ae" if one of the next five is given.
    dpd, representation, k, sigma, dims
        The paper's choices. Those left out take the paper's best.
    depth
        Layers in the auto-encoder's encoder.
    random
        The number of random trajectories to calibrate on.
    seed
        The same seed gives the same model.

    Examples
    --------
    >>> model = trajad.fit(traffic, detector="ae", dpd="regular", representation="simp", k=400)
    >>> model.save("harbour.trajad")
    """
    encoding = {"dpd": dpd, "representation": representation, "k": k, "sigma": sigma, "dims": dims}
    settings = settings_from(detector, encoding, depth=depth, random=random, seed=seed)
    return _with_notes_told(train(importing.read(source, **options).trajectories, settings).model)


def load_model(path: Path | str) -> Model:
    """Open a model from `model.save`, `trajad fit` or the dashboard. Opening one runs no code.

    Parameters
    ----------
    path
        A .trajad file.

    Examples
    --------
    >>> model = trajad.load_model("harbour.trajad")
    """
    return _with_notes_told(file.load(path))


def score(
    source: Any,
    model: Model | Path | str,
    *,
    detector: str | None = None,
    threshold: float | None = None,
    **options: Any,
) -> GeoDataFrame:
    """A row per trajectory, with the columns of `trajad score` and its line. Higher is odder.

    Parameters
    ----------
    source, **options
        Whatever `read` takes or returns. It is split as the model's own traffic was.
    model
        A model, or the path of one.
    detector, threshold
        Instead of the model's chosen detector and its threshold.

    Examples
    --------
    >>> scores = trajad.score("tomorrow.csv", model)
    >>> scores[scores.flagged].plot("score")
    """
    model = _opened(model)
    trajectories = importing.read(
        source, importing.options_of_model(model.segmentation), **options
    ).trajectories
    table = model.with_threshold(detector or model.chosen, threshold).score(trajectories)
    return geo_frame(table, lines_of(trajectories))


def find_events(
    source: Any,
    *,
    zones: Any = None,
    line_width: float = LINE_WIDTH_M,
    preset: str | None = None,
    set: Mapping[str, float] | None = None,
    **options: Any,
) -> GeoDataFrame:
    """A row per named event, in order of time, with the columns of `trajad events` and its position.

    Its `attrs` say which rules could not run (`rules_off`) or left out some ships (`rules_limited`), and
    hold `notes`, such as on a receiver's outage.

    Parameters
    ----------
    source, **options
        Whatever `read` takes or returns.
    zones
        A chart, or areas and cables to watch: a GIS file, a GeoDataFrame, a shape, or a list of these.
    line_width
        Metres, for zone lines without a `width_m`.
    preset
        "coastal" or "open-sea". By default open-sea if reports are sparse.
    set
        Thresholds to change, by name.

    Examples
    --------
    >>> events = trajad.find_events(traffic, zones="cables.gpkg", set={"gap_minutes": 30})
    """
    areas = _zones(zones, line_width)
    with opened_source(source, None, options) as read:
        waters = Waters(_event_settings(read.summary, preset, set), areas)
        return _with_rules(search(read.parts, waters, None, work=read.work).events)


def find_cases(
    source: Any = None,
    model: Model | Path | str | None = None,
    *,
    name: str | None = None,
    zones: Any = None,
    line_width: float = LINE_WIDTH_M,
    preset: str | None = None,
    set: Mapping[str, float] | None = None,
    set_aside: bool = False,
    **options: Any,
) -> GeoDataFrame:
    """What to look at, most important first, with the columns of `trajad cases` and its position.

    Its `attrs` are as from `find_events`.

    Parameters
    ----------
    source, **options
        Whatever `read` takes or returns.
    model
        A model, or the path of one. Without it one is fitted, if there is enough traffic.
    name
        Instead of all these: a data set of the workspace. Its ledger's standing cases are given as Review
        lists them, with `verdict`, `note` and `author`.
    zones, line_width, preset, set
        As for `find_events`.
    set_aside
        Also list the routine that was set aside, after the cases.

    Examples
    --------
    >>> cases = trajad.find_cases(traffic, model, zones=cables)
    >>> cases.sentence.head()
    """
    if name is not None:
        if options or any(given is not None for given in (source, model, zones, preset, set)):
            raise TrajadError("With a name, the data set's own reports, model, zones and thresholds count.")
        dataset_id = dataset_called(name)
        cases = standing_cases(dataset_id, set_aside)
        return _with_rules(event_log(dataset_id), with_shapes(cases, ledger_cases(dataset_id)))
    if source is None:
        raise TrajadError("Give traffic to search, or the name of a data set in the workspace.")
    areas, opened = _zones(zones, line_width), None if model is None else _opened(model)
    usual = importing.options_of_model(opened.segmentation) if opened else None
    with opened_source(source, usual, options) as read:
        briefing = brief(read, opened, _event_settings(read.summary, preset, set), areas)
    return _with_rules(briefing.events, with_shapes(briefing.table(set_aside), briefing.cases))


def who(
    source: Any,
    *,
    point: str | Sequence[float] | None = None,
    within_nm: float | None = None,
    area: Any = None,
    start: str | date | None = None,
    end: str | date | None = None,
    visits: bool = False,
    **options: Any,
) -> GeoDataFrame:
    """A row per ship that was there, nearest first, with the columns of `trajad who` and its position then.

    Parameters
    ----------
    source, **options
        Whatever `read` takes or returns.
    point, within_nm
        Latitude and longitude, and nautical miles round them.
    area
        Instead of the point: west, south, east and north, a named sea, or polygons and lines as for `zones`.
    start, end
        UTC unless they say otherwise. A bare date as `end` includes that day.
    visits
        A row for each visit or crossing instead, in order of time.

    Examples
    --------
    >>> trajad.who(traffic, point=(54.52, 18.67), within_nm=0.5, start="2025-03-14", end="2025-03-14")
    """
    read = importing.read(source, **options)
    return geo_frame(ships_there(read, point, within_nm, area, start, end, each_visit=visits))


def _with_rules(events: EventLog, table: pl.DataFrame | None = None) -> GeoDataFrame:
    frame = geo_frame(events.table if table is None else table)
    frame.attrs |= {"rules_off": events.off, "rules_limited": events.limited, "notes": list(events.notes)}
    return frame


def data(
    name: str,
    *,
    keep_days: int | None = None,
    take_out: str | Path | Sequence[str | Path] = (),
    repair: bool = False,
) -> dict[str, Any]:
    """What a data set of the workspace holds and which files it came from, as `trajad data` says it.

    Parameters
    ----------
    name
        The data set's.
    keep_days
        Delete all but its latest so many days, now and from now on. 0 keeps all.
    take_out
        Files, or days of a feed, as `files` lists them. Rows that another file gave too stay.
    repair
        Check every stored file, and mend what is damaged.

    Examples
    --------
    >>> trajad.data("Harbour", take_out="wrong.csv")["reports"]
    """
    from trajad_core.services.datasets import manage

    files = [take_out] if isinstance(take_out, str | Path) else take_out
    return manage(name, keep_days, list(map(str, files)), repair)


def _opened(model: Model | Path | str) -> Model:
    return model if isinstance(model, Model) else load_model(model)


def _with_notes_told(model: Model) -> Model:
    _warn(model.notes)
    return model


def _zones(zones: Any, line_width_m: float) -> Sequence[Zone]:
    if zones is None:
        return ()
    areas = read_zones(Path(zones) if isinstance(zones, str) else zones, line_width_m)
    _warn(areas.notes)
    return areas


def _warn(notes: Sequence[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=4)


def _event_settings(
    summary: Summary, preset: str | None, changes: Mapping[str, float] | None
) -> EventSettings:
    typed = [f"{name}={value}" for name, value in (changes or {}).items()]
    return chosen_settings(preset, typed, summary.sparse)


def analysts(
    *, add: str | None = None, admin: bool | None = None, remove: str | None = None
) -> dict[str, Any]:
    """Who may sign in to a shared dashboard, after the change, as `trajad analyst` says it.

    Parameters
    ----------
    add
        A name. The result then has a personal `link`, which replaces that analyst's earlier one.
    admin
        Whether the added analyst may delete data and start feeds. By default the first one may.
    remove
        A name, whose link is revoked.

    Examples
    --------
    >>> trajad.analysts(add="Night desk")["link"]
    """
    from trajad_core.workspace import analysts as stored

    if remove is not None:
        stored.remove(remove)
    link = {} if add is None else {"link": stored.add(add, admin)}
    return link | {"analysts": stored.summary()}
