"""A finished study, arranged as the paper's tables."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from trajad_core.ais.trajectories import Trajectories
from trajad_core.calibration.thresholds import Calibration, flagged
from trajad_core.computing import computed_once
from trajad_core.detectors import catalogue
from trajad_core.features.choices import DPDS, REPRESENTATIONS
from trajad_core.model.settings import Settings
from trajad_core.study.cell import (
    EVOLVED,
    NETWORKS,
    Measure,
    Outcome,
    Tried,
    on_raw_tracks,
    on_winner,
    selection,
)

# False positives among 534 tankers, from tables 1 to 7 of "Ship trajectory anomaly detection".

TRAJECTORIES = 534

_COLUMNS = {2: ("regular", "gmm", "kmeans", "som", "rand", "regular-n"), 4: ("kmeans", "rand", "regular-n")}
_SELECTION: dict[tuple[int, int], dict[str, tuple[int, ...]]] = {
    (2, 25): {
        "simp": (113, 323, 292, 335, 26, 14),
        "dist": (32, 51, 59, 62, 27, 27),
        "gauss": (6, 168, 107, 115, 16, 7),
        "prob": (14, 265, 82, 246, 23, 24),
    },
    (2, 100): {
        "simp": (6, 335, 361, 382, 6, 2),
        "dist": (52, 58, 73, 45, 40, 49),
        "gauss": (64, 105, 92, 106, 54, 62),
        "prob": (23, 151, 120, 325, 19, 21),
    },
    (2, 400): {
        "simp": (0, 322, 358, 376, 0, 0),
        "dist": (47, 65, 74, 20, 45, 41),
        "gauss": (17, 122, 115, 140, 13, 14),
        "prob": (27, 118, 118, 384, 21, 21),
    },
    (4, 100): {"simp": (368, 100, 243), "dist": (70, 56, 43), "gauss": (39, 63, 55), "prob": (276, 89, 143)},
    (4, 400): {"simp": (337, 311, 327), "dist": (52, 57, 56), "gauss": (182, 57, 60), "prob": (297, 22, 143)},
}
# A column for each size above. The paper evolves its networks; its figure stands for both trainers.
_COMPARISON = {
    "dbscan": (6, 2, 0, 39, 22),
    "gmm": (0, 0, 0, 54, 59),
    "kmeans": (2, 0, 0, 0, 17),
    "som": (8, 4, 0, 53, 62),
    "ae": (0, 0, 0, 0, 0),
    **dict.fromkeys(("rnn", "lstm", "rnn-evolved", "lstm-evolved"), (12, 12, 12, 12, 12)),
}


def in_selection(dims: int, k: int, representation: str, dpd: str) -> int | None:
    return dict(zip(_COLUMNS[dims], _SELECTION[dims, k][representation], strict=True)).get(dpd)


def in_comparison(dims: int, k: int, detector: str) -> int | None:
    return _COMPARISON[detector][list(_SELECTION).index((dims, k))] if detector in _COMPARISON else None


@dataclass(frozen=True)
class Entry:
    """One place in a table. All of its figures describe the one setting that stands there."""

    row: str
    column: str
    settings: Settings
    outcome: Outcome
    in_paper: int | None  # the paper's false positives, on its own data

    def value(self, measure: Measure) -> float | None:
        return getattr(self.outcome, measure.column)


@dataclass(frozen=True)
class StudyTable:
    number: int  # as in the paper
    title: str
    dims: int
    entries: list[Entry]  # row by row

    def frame(self) -> pl.DataFrame:
        return _frame(
            [
                {"row": entry.row, "column": entry.column, "false_positives_in_paper": entry.in_paper}
                | _described(entry.settings, entry.outcome)
                for entry in self.entries
            ]
        )


@dataclass(frozen=True, eq=False)
class StudyResults:
    trajectories: Trajectories  # the ones studied
    loaded: int  # how many they were sampled from
    full: bool
    tried: dict[Settings, Tried]
    winners: dict[tuple[int, int], Settings]  # of phase 3, by dimensions and K

    @computed_once
    def outcomes(self) -> dict[Settings, Outcome]:
        return {cell: each.outcome for cell, each in self.tried.items()}

    @property
    def scope(self) -> str:
        mode, studied = "Full grid" if self.full else "Quick study", len(self.trajectories)
        which = (
            f"all {studied:,}" if studied == self.loaded else f"a random {studied:,} of the {self.loaded:,}"
        )
        left_out = "" if self.trajectories.timed else " The data has no times, so 4D is left out."
        return f"{mode}: {len(self.outcomes):,} settings tried on {which} trajectories.{left_out}"

    @computed_once
    def selection_tables(self) -> list[StudyTable]:
        """Tables 1 to 5. Of the draws and σ that share a place, the best stands for them."""
        tables = []
        for number, (dims, k) in enumerate(self.winners, 1):
            tried = [cell for cells in selection(dims, k, self.full) for cell in cells]
            entries = []
            for name, (row, _) in REPRESENTATIONS.items():
                for dpd in dict.fromkeys(cell.encoding.dpd for cell in tried):
                    rivals = (c for c in tried if (c.encoding.representation, c.encoding.dpd) == (name, dpd))
                    best = min(rivals, key=lambda cell: self.outcomes[cell].rank)
                    in_paper = in_selection(dims, k, name, dpd)
                    entries.append(Entry(row, DPDS[dpd][0], best, self.outcomes[best], in_paper))
            tables.append(StudyTable(number, f"{dims}D, K={k}", dims, entries))
        return tables

    @computed_once
    def comparison_tables(self) -> list[StudyTable]:
        """Tables 6 and 7. A detector that reads no representation is the same under every K."""
        tables = []
        for number, dims in enumerate(dict.fromkeys(dims for dims, _ in self.winners), 6):
            columns = {
                k: on_winner(winner) + on_raw_tracks(dims, self.full)
                for (of, k), winner in self.winners.items()
                if of == dims
            }
            entries = []
            for row in zip(*columns.values(), strict=True):
                for k, cell in zip(columns, row, strict=True):
                    name = cell.detectors[0]
                    in_paper = in_comparison(dims, k, name)
                    entries.append(
                        Entry(catalogue.title(name), f"K={k}", cell, self.outcomes[cell], in_paper)
                    )
            tables.append(StudyTable(number, f"{dims}D", dims, entries))
        return tables

    @property
    def tables(self) -> list[StudyTable]:
        return self.selection_tables + self.comparison_tables

    @computed_once
    def finalists(self) -> list[Settings]:
        """The settings of phase 4 that ran: most manoeuvres caught first, then fewest held-out alarms."""
        ran = {
            entry.settings: entry.outcome
            for table in self.comparison_tables
            for entry in table.entries
            if not entry.outcome.problem
        }
        return sorted(ran, key=lambda c: (-(ran[c].manoeuvres_caught or 0), ran[c].false_positives_held_out))

    def finalists_of(self, *detectors: str) -> list[Settings]:
        """In the tables' order."""
        entries = (entry for table in self.comparison_tables for entry in table.entries)
        cells = dict.fromkeys(entry.settings for entry in entries if not entry.outcome.problem)
        return [cell for cell in cells if cell.detectors[0] in detectors]

    def best_network(self, way: Measure) -> Settings | None:
        """The one with the fewest false positives, which is the one that the paper reports."""
        networks = self.finalists_of(*NETWORKS, *EVOLVED)
        return min(networks, key=lambda cell: getattr(self.outcomes[cell], way.column), default=None)

    def scores(self, settings: Settings, way: Measure) -> Calibration:
        """The real and random scores behind a count of false positives: figures 7 and 8."""
        return self.tried[settings].scores[way.column]

    def false_positives(self, settings: Settings, way: Measure) -> np.ndarray:
        """Rows of `trajectories`, oddest first: figure 9."""
        scores = self.scores(settings, way)
        return self.oddest(settings, way, int(flagged(scores.real, scores.random_threshold).sum()))

    def oddest(self, settings: Settings, way: Measure, count: int) -> np.ndarray:
        """Figure 10."""
        return np.argsort(-self.scores(settings, way).real, kind="stable")[:count]

    def frame(self, cells: list[Settings]) -> pl.DataFrame:
        return _frame([_described(cell, self.outcomes[cell]) for cell in cells])


def _described(settings: Settings, outcome: Outcome) -> dict[str, Any]:
    """Named as the options of `trajad fit`, and empty where the detector has no use for one."""
    encoding, vectors = settings.encoding, settings.reads("vectors")
    return {
        "detector": settings.detectors[0],
        "dims": None if settings.reads("trajectories") else encoding.dims,
        "k": encoding.k if vectors else None,
        "dpd": encoding.dpd if vectors else None,
        "representation": encoding.representation if vectors else None,
        "sigma": encoding.sigma if vectors and encoding.uses_sigma else None,
        "seed": settings.seed,
    } | asdict(outcome)


def _frame(rows: list[dict[str, Any]]) -> pl.DataFrame:
    return pl.DataFrame(rows, infer_schema_length=None)
