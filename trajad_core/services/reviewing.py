"""A data set in the workspace as it stands for review."""

import numpy as np

from trajad_core import coast
from trajad_core.cases.review.casebook import Casebook, Review
from trajad_core.cases.review.similar import Routes
from trajad_core.errors import TrajadError
from trajad_core.model.model import Run
from trajad_core.services.findings import cases_of, events_of
from trajad_core.services.opened import Data, kept, open_run, workspace
from trajad_core.services.zones import current_zones


def review_of(data: Data, model_id: str | None = None, detector: str | None = None) -> Review:
    """With the verdicts and thresholds saved now. Without a model, the cases are made of events alone."""
    if data.traffic.reports.is_empty():
        raise TrajadError("There is nothing to review: the open data holds no report yet.")
    run, tuning, threshold = None, None, None
    if model_id and len(data.trajectories):
        run, (saved_detector, tuned) = open_run(data, model_id), workspace().tuning(model_id)
        detector = detector if detector in run.model.names else saved_detector
        tuning = (detector, tuned)
        threshold = run.model.with_tuning(*tuning).threshold()
    found, events = cases_of(data, run, detector if run else None, threshold), events_of(data).table
    return Review(
        casebook_of(data, run), found, events, workspace().verdicts.standing(), current_zones(), tuning
    )


@kept(2)
def casebook_of(data: Data, run: Run | None) -> Casebook:
    return Casebook(data.traffic, run, *_land_and_routes(data))


@kept()
def _land_and_routes(data: Data) -> tuple[np.ndarray, Routes | None]:
    routes = Routes.of(data.trajectories) if len(data.trajectories) else None
    return coast.all_land(*data.frame.coast_box), routes
