"""What a study hands over: the setting that it recommends, and its tables as CSV."""

import io
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

import polars as pl

from trajad_core.calibration.thresholds import REVIEW_SHARE
from trajad_core.model.settings import Settings
from trajad_core.study.cell import OWN, REVIEWED_SHARE
from trajad_core.study.conclusions import conclusions
from trajad_core.study.results import StudyResults
from trajad_core.tables import table_bytes, write_table

# The one setting that the study recommends, and why.

NEAR_CHANCE = 2 * REVIEWED_SHARE  # of the manoeuvres caught


@dataclass(frozen=True)
class Advice:
    settings: Settings
    why: str


def recommend(results: StudyResults, paper_only: bool = False) -> Advice:
    """Of the finalists with a usable threshold, the one that catches most manoeuvres.

    The paper's detectors start at the threshold that flags every random track, so one that then floods the
    analyst is passed over. Ours start at a share of the traffic.
    """
    total, outcomes = len(results.trajectories), results.outcomes

    def alarms(cell: Settings) -> int:
        return outcomes[cell].false_positives_held_out or 0

    def is_own(cell: Settings) -> bool:
        return cell.detectors[0] in OWN

    ranked = [cell for cell in results.finalists if not (paper_only and is_own(cell))]
    usable = [cell for cell in ranked if is_own(cell) or alarms(cell) <= REVIEWED_SHARE * total]
    best, *others = usable or [min(ranked, key=alarms)]

    random = (
        f"Set to flag every random track, it flags {alarms(best)} of {total:,} real trajectories, held out."
    )
    if is_own(best):
        random = f"{random} On the map it starts at the oddest {REVIEW_SHARE:.0%}."
    if (caught := outcomes[best].manoeuvres_caught) is None:
        return Advice(best, f"No manoeuvre fits into this data, so false positives alone decide. {random}")
    why = f"Catches {caught:.0%} of simulated manoeuvres while flagging {REVIEWED_SHARE:.0%} of the traffic."
    if caught <= NEAR_CHANCE:
        why += " That is little better than chance."
    why += f" {random}"  # before any rival is named, which "it" would then seem to mean
    if others:
        why += f" The next best, {others[0].title}, catches {outcomes[others[0]].manoeuvres_caught:.0%}."
    if best != ranked[0]:
        why += (
            f" {ranked[0].title} catches {outcomes[ranked[0]].manoeuvres_caught:.0%}, but its own threshold "
            f"flags {alarms(ranked[0])} real trajectories."
        )
    return Advice(best, why)


# A study as CSV tables.


def frames(results: StudyResults) -> dict[str, pl.DataFrame]:
    """By file name."""
    advice = recommend(results)
    verdicts = [asdict(each) | {"measure": each.measure.title} for each in conclusions(results)]
    return {
        **{f"table_{table.number}.csv": table.frame() for table in results.tables},
        "ranking.csv": results.frame(results.finalists),
        "recommendation.csv": results.frame([advice.settings]).with_columns(
            why=pl.lit(advice.why), scope=pl.lit(results.scope)
        ),
        "conclusions.csv": pl.DataFrame(verdicts),
        "cells.csv": results.frame(list(results.outcomes)),
    }


def write(results: StudyResults, folder: Path) -> list[str]:
    """Returns the files' names."""
    tables = frames(results)
    for name, frame in tables.items():
        write_table(frame, folder / name)
    return list(tables)


def zipped(results: StudyResults) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, frame in frames(results).items():
            archive.writestr(name, table_bytes(frame, "csv"))
    return content.getvalue()
