"""Trajectories and settings in, a calibrated model and its scores out."""

from dataclasses import replace
from functools import partial

import numpy as np

from trajad_core.ais.trajectories import Trajectories
from trajad_core.calibration import manoeuvres
from trajad_core.calibration.folds import FEWEST_TO_FIT, Folded
from trajad_core.calibration.random_tracks import RandomRoutes, Waters
from trajad_core.calibration.thresholds import Calibration
from trajad_core.detectors import catalogue
from trajad_core.detectors.fixes import durations_s, thinned
from trajad_core.errors import TrajadError
from trajad_core.features.clustering import subsample
from trajad_core.features.views import Features, Space
from trajad_core.model import ensemble
from trajad_core.model.model import Model, Run
from trajad_core.model.settings import Settings
from trajad_core.progress import Progress, part, silent
from trajad_core.words import count_text

FEWEST_TRAJECTORIES = 5
PLANTED_PER_KIND = 40


def train(
    trajectories: Trajectories,
    settings: Settings | None = None,
    progress: Progress = silent,
    leave_out: np.ndarray | None = None,
    *,
    scores_only: bool = False,
) -> Run:
    """Fit, calibrate and score. Trajectories marked in `leave_out` are scored but teach nothing.

    `scores_only` gives the same scores and flags sooner, for a model that will be neither shown nor saved:
    it keeps no tracks, plants no manoeuvres, and draws random tracks only if they set the threshold.
    """
    settings = settings or Settings()
    settings.check(trajectories.timed)
    is_taught = np.ones(len(trajectories), bool) if leave_out is None else ~leave_out
    is_sound = is_taught & ~trajectories.teach_nothing()
    taught = np.flatnonzero(is_sound if is_sound.sum() >= FEWEST_TRAJECTORIES else is_taught)
    if len(taught) < FEWEST_TRAJECTORIES:
        raise TrajadError(
            f"Training needs at least {FEWEST_TRAJECTORIES} trajectories, and this data has {len(taught)}. "
            "Load a longer period or a wider area."
        )
    progress(0, "Laying out the area")
    normal = trajectories if len(taught) == len(trajectories) else trajectories.take(taught)
    space = Space.fit(normal, settings.encoding, settings.seed, vectors=settings.reads("vectors"))
    routes = None
    if not scores_only or settings.reads("vectors") or settings.reads("points"):
        waters = Waters.around(normal, space.scaling)
        routes = RandomRoutes.on(waters, space.scaling, settings.random_count, settings.seed)
    everything = Features(trajectories, space)
    trials = _Trials(everything.take(taught), routes, 0 if scores_only else PLANTED_PER_KIND, settings)

    detectors, findings, calibrations = {}, {}, {}
    names = list(dict.fromkeys(settings.detectors))
    for done, name in enumerate(names):
        title = catalogue.title(name)
        step = part(progress, done / len(names), (done + 1) / len(names))
        step(0.05, f"Training {title}")
        detectors[name] = _fitted(name, settings, trials.training, part(step, 0.05, 0.7, f"Training {title}"))
        step(0.7, f"Scoring with {title}")
        findings[name] = detectors[name].explain(everything)
        step(0.9, f"Calibrating {title}")
        calibrations[name] = trials.calibration(name, detectors[name], findings[name].score[taught])
    if len(names) > 1:
        calibrations = {catalogue.ENSEMBLE: _ensemble_calibration(calibrations), **calibrations}
    model = Model(
        settings,
        space,
        detectors,
        calibrations,
        chosen=next(iter(calibrations)),
        segmentation=trajectories.segmentation.to_dict(),
        routes=routes,
        tracks=None if scores_only else kept_of(normal, settings.seed),
    )
    return model.run_of(trajectories, findings)


def refitted(model: Model, outdated: list[str]) -> Model:
    """`model` with these detectors fitted again on its kept tracks, and its tuned thresholds carried over."""
    titles = " and ".join(map(catalogue.title, outdated))
    if model.tracks is None or len(model.tracks) < FEWEST_TO_FIT:
        raise TrajadError(
            f"{titles} has changed since this model was made, and the model keeps no tracks to learn from "
            "again. Train a new model."
        )
    settings, training = model.settings, Features(model.tracks, model.space)
    trials = _Trials(training, model.routes, PLANTED_PER_KIND, settings)
    detectors = {
        name: _fitted(name, settings, training) if name in outdated else model.detectors[name]
        for name in dict.fromkeys(settings.detectors)
    }
    # The ensemble needs all its members' opinions of the same trajectories.
    fresh = {name: trials.calibration(name, each, each.score(training)) for name, each in detectors.items()}
    renewed = {name: fresh[name] for name in outdated}
    if len(detectors) > 1:
        members = {name: renewed.get(name, model.calibrations[name]) for name in detectors}
        random = ensemble.combine_scores({name: each.random for name, each in members.items()}, members)
        renewed[catalogue.ENSEMBLE] = replace(_ensemble_calibration(fresh), random=random)
    note = (
        f"{titles} has changed since this model was made, and was fitted again on the "
        f"{count_text(len(training), 'track')} that the model keeps, so its scores differ from before. "
        "A threshold that was tuned flags the same share of the training traffic as it did."
    )
    model = replace(
        model,
        detectors=detectors,
        calibrations=model.calibrations | renewed,
        replaced={name: model.calibrations[name] for name in renewed},
        refit_notes=(note,),
    )
    return replace(model, tuned=model.carried_over(model.tuned))


def _fitted(name: str, settings: Settings, training: Features, progress: Progress = silent) -> Folded:
    options = {"depth": settings.ae_depth} if name == "ae" else {}
    return Folded.fit(partial(catalogue.build, name, seed=settings.seed, **options), training, progress)


class _Trials:
    """The random tracks and planted manoeuvres on which all detectors of a model are calibrated."""

    def __init__(
        self, training: Features, routes: RandomRoutes | None, planted_per_kind: int, settings: Settings
    ) -> None:
        self.training, self._dims, space = training, settings.encoding.dims, training.space
        self._random = Features(routes.sailed(space.scaling), space) if routes else None
        self._planted = None
        if planted_per_kind:
            planted = manoeuvres.plant_every_kind(training.trajectories, planted_per_kind, settings.seed)
            self._planted = Features(planted, space)

    def calibration(self, name: str, detector: Folded, real: np.ndarray) -> Calibration:
        by_kind = {}
        if self._planted:
            altered, kinds = detector.score(self._planted), self._planted.trajectories.table["kind"]
            if self._dims == 4 and catalogue.DETECTORS[name].reads != "trajectories":
                altered = _as_if_reported(altered, detector, self.training, real)
            by_kind = {kind: altered[kinds == kind] for kind in kinds.unique(maintain_order=True)}
        return Calibration(real, detector.score(self._random) if self._random else np.empty(0), by_kind)


def _as_if_reported(
    planted: np.ndarray, detector: Folded, training: Features, real: np.ndarray
) -> np.ndarray:
    """Planted copies take speed and course from their positions, and where those are rounded that alone
    looks odd in 4D. So rank them among real trajectories treated alike, and give them the score of that rank.
    """
    rows = subsample(np.arange(len(real)), 500, seed=0)
    alike = detector.score(Features(training.trajectories.take(rows).with_derived_motion(), training.space))
    return np.interp(planted, np.sort(alike), np.sort(real[rows])) + np.maximum(planted - alike.max(), 0)


def _ensemble_calibration(members: dict[str, Calibration]) -> Calibration:
    kinds = next(iter(members.values())).manoeuvres
    return Calibration(
        ensemble.combine_scores({name: member.real for name, member in members.items()}, members),
        ensemble.combine_scores({name: member.random for name, member in members.items()}, members),
        {
            kind: ensemble.combine_scores({name: m.manoeuvres[kind] for name, m in members.items()}, members)
            for kind in kinds
        },
    )


KEPT_INTERVAL_S = 60.0
MOST_KEPT_FIXES = 1_000_000  # 20 MB
FEWEST_KEPT = 200  # trajectories: where so many do not fit, their fixes are kept farther apart


def kept_of(traffic: Trajectories, seed: int) -> Trajectories:
    """About a fix a minute, of all trajectories or of as many as fit, drawn at random."""
    order = np.random.default_rng(seed).permutation(len(traffic))
    duration_s = durations_s(traffic)[order]
    sizes = np.minimum(np.diff(traffic.offsets)[order], duration_s / KEPT_INTERVAL_S + 2)
    count = max(int(np.searchsorted(np.cumsum(sizes), MOST_KEPT_FIXES)), FEWEST_KEPT)
    too_long = sizes[:count].sum() > MOST_KEPT_FIXES
    interval_s = duration_s[:count].sum() / MOST_KEPT_FIXES if too_long else KEPT_INTERVAL_S
    return thinned(
        traffic if count >= len(traffic) else traffic.take(np.sort(order[:count])), interval_s, slack=1
    )
