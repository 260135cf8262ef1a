"""The report that hands a review over."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from trajad_core.ais.options import SEGMENTATION, Segmentation
from trajad_core.cases.review.casebook import Review
from trajad_core.cases.review.queue import IS_LISTED
from trajad_core.cases.review.report import Cover, html_report
from trajad_core.detectors import catalogue
from trajad_core.events.settings import GROUPS
from trajad_core.features.choices import DPDS, REPRESENTATIONS
from trajad_core.model.model import Model
from trajad_core.services.findings import event_settings
from trajad_core.services.opened import Data, workspace
from trajad_core.services.reviewing import review_of
from trajad_core.waters.zones import ROLES


def make_report(
    data: Data,
    model_id: str | None = None,
    detector: str | None = None,
    *,
    title: str = "",
    summary: str = "",
    case_ids: Sequence[str] | None = None,
) -> str:
    """The text of one HTML file on the cases of a data set, with the verdicts and notes saved now.

    Args:
        data: from `open_data`.
        model_id: a saved model, whose odd tracks are then cases too.
        detector: one of that model's, by default the one saved with it.
        title, summary: the analyst's own, for the first page.
        case_ids: the cases, in order. By default all that are reviewed or not set aside, by rank.
    """
    review, entry = review_of(data, model_id, detector), workspace().dataset(data.id)
    if case_ids is None:
        cases = review.cases.filter(IS_LISTED)
    else:
        wanted = pl.DataFrame({"case_id": case_ids}, {"case_id": pl.String})
        cases = wanted.join(review.cases, "case_id", maintain_order="left")
    cover = Cover(entry.label, entry.origin, title.strip(), summary.strip())
    return html_report(review, cases, cover, _settings(data, review, model_id))


def _settings(data: Data, review: Review, model_id: str | None) -> dict[str, dict[str, Any]]:
    """Everything that decides the result, under headings."""
    entry, summary = workspace().dataset(data.id), data.traffic.summary
    options = dict(entry.options)
    segmentation = Segmentation.from_dict(options.pop("segmentation", None) or {}).to_dict()
    thresholds = event_settings(data.id)
    sections = {
        "Data": {
            "files": ", ".join(summary.files),
            "rows read": f"{summary.rows_read:,}",
            **{name: f"{count:,}" for name, count in entry.counts.items()},
            **{name.replace("_", " "): value for name, value in options.items() if value},
        },
        "Splitting into trajectories": {
            label: segmentation[name] for name, (label, _) in SEGMENTATION.items()
        },
        "Model": _model_settings(review.model, model_id) if review.model and model_id else {},
        **{
            group: {each.label: getattr(thresholds, each.name) for each in its}
            for group, its in GROUPS.items()
            if summary.timed
        },
        "Zones": {label: ", ".join(names) for label, names in _zone_names(review).items() if names},
    }
    return {heading: values for heading, values in sections.items() if values}


def _zone_names(review: Review) -> dict[str, list[str]]:
    """By role. A chart has hundreds, so those are counted."""
    names = {}
    for role, label in ROLES.items():
        zones = [zone for zone in review.zones if zone.role == role and not zone.is_only_drawn]
        names[label] = list(dict.fromkeys(zone.name for zone in zones if not zone.chart))
        names[label] += [f"{count:,} from a chart"] if (count := sum(bool(x.chart) for x in zones)) else []
    return names


def _model_settings(model: Model, model_id: str) -> dict[str, Any]:
    chosen, encoding = model.settings, model.settings.encoding
    vectors = {
        "diagnostic points": DPDS[encoding.dpd][0],
        "representation": REPRESENTATIONS[encoding.representation][0],
        "K": encoding.k,
        "σ": encoding.sigma,
    }
    return {
        "name": workspace().model(model_id).name,
        "detectors": ", ".join(map(catalogue.title, chosen.detectors)),
        **(vectors if chosen.reads("vectors") else {}),
        **({"dimensions": encoding.dims} if chosen.reads("points") or chosen.reads("vectors") else {}),
        **({"auto-encoder depth": chosen.ae_depth} if "ae" in chosen.detectors else {}),
        "seed": chosen.seed,
        "random tracks": chosen.random_count,
        "trained on": f"{len(model.calibrations[model.chosen].real):,} trajectories",
        "ranked by": catalogue.title(model.chosen),
        "threshold": f"{model.threshold():.9g}",
    }
