"""The cells of the study: which settings are tried, what is measured for each, and how they rank."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from trajad_core.calibration.thresholds import Calibration
from trajad_core.detectors.catalogue import DETECTORS
from trajad_core.features.choices import Encoding
from trajad_core.model.settings import Settings

# What is measured for one setting, and how settings are ranked by it.

REVIEWED_SHARE = 0.05  # of the real traffic is flagged when counting the manoeuvres caught


@dataclass(frozen=True)
class Outcome:
    """A false positive is a real trajectory flagged by the highest threshold that flags all random ones."""

    # The paper's way: scored by the detector that trained on it, against the random tracks that also
    # choose the settings.
    false_positives_paper_way: int | None = None
    fresh_random_caught_paper_way: float | None = None  # the share of new random tracks at that threshold
    # Scored by a detector that never saw it, against random tracks that took no part in any choice.
    false_positives_held_out: int | None = None
    manoeuvres_caught: float | None = None  # None where the data has no room for any
    # Networks only: held-out error as a share of that of "stay where you are", and the same share for
    # "repeat the last move".
    prediction_error: float | None = None
    repeat_last_move_error: float | None = None
    problem: str | None = None  # why this data cannot be tried with this setting

    @property
    def rank(self) -> tuple[float, float]:
        """Lower is better: the paper's rule, with its many ties broken by manoeuvres."""
        count = self.false_positives_paper_way
        return np.inf if count is None else count, -(self.manoeuvres_caught or 0)


@dataclass(frozen=True)
class Tried:
    settings: Settings
    outcome: Outcome
    scores: dict[str, Calibration]  # behind each of the two counts of false positives, by its column


@dataclass(frozen=True)
class Measure:
    column: str
    title: str
    help: str
    is_share: bool = False  # a share is better high, a count low

    def text(self, value: float) -> str:
        return f"{value:.0%}" if self.is_share else f"{round(value, 1):g}"


PAPER_WAY = Measure(
    "false_positives_paper_way",
    "False alarms, the paper's way",
    "Real trajectories flagged when all 60 random ones are. Flattering: the detector has trained on "
    "these very trajectories, the same random ones chose the setting, and in 4D they all have speed 10 "
    "and course 100.",
)
HELD_OUT = Measure(
    "false_positives_held_out",
    "False alarms on unseen tracks",
    "Real trajectories flagged when all 60 random ones are. Honest: each is scored by a detector that "
    "never saw it, and the random ones are fresh, with ordinary speeds and true courses.",
)
MANOEUVRES = Measure(
    "manoeuvres_caught",
    "Manoeuvres caught",
    "Simulated detours, loops, stops and the like, planted in this traffic: the share caught when "
    f"{REVIEWED_SHARE:.0%} of real trajectories are flagged, held out. Chance is {REVIEWED_SHARE:.0%}.",
    is_share=True,
)
MEASURES = (PAPER_WAY, HELD_OUT, MANOEUVRES)


# Which settings the study tries. A cell of the study is one `Settings` with one detector.

SIZES = ((2, 25), (2, 100), (2, 400), (4, 100), (4, 400))  # dimensions and K: the paper's tables 1 to 5
DPD_ORDER = ("regular", "gmm", "kmeans", "som", "rand", "regular-n")
QUICK_4D_DPDS = ("kmeans", "rand", "regular-n")  # the ones that the paper prints
DRAWS = 5
SIGMAS = (0.01, 0.1, 0.5)
QUICK_SIGMA = {2: 0.1, 4: 0.5}  # the paper's best for each dimension
SELECTOR = "dbscan"
VECTOR_DETECTORS = (SELECTOR, "gmm", "kmeans", "som", "ae")
NETWORKS = ("rnn", "lstm")
EVOLVED = ("rnn-evolved", "lstm-evolved")
OWN = tuple(name for name, entry in DETECTORS.items() if entry.reads == "trajectories")


def sizes(timed: bool) -> list[tuple[int, int]]:
    """Without times there are no speeds, so no 4D."""
    return [(dims, k) for dims, k in SIZES if timed or dims == 2]


@cache
def selection(dims: int, k: int, full: bool) -> list[list[Settings]]:
    """Phases 1 to 3: for each set of diagnostic points, DBSCAN on each representation. A draw is a seed."""
    dpds = DPD_ORDER if dims == 2 else DPD_ORDER[1:] if full else QUICK_4D_DPDS
    sigmas = SIGMAS if full else (QUICK_SIGMA[dims],)
    representations = [("simp", Encoding.sigma), ("dist", Encoding.sigma)]
    representations += [(name, sigma) for name in ("gauss", "prob") for sigma in sigmas]
    return [
        [Settings((SELECTOR,), Encoding(dpd, name, k, sigma, dims), draw) for name, sigma in representations]
        for dpd in dpds
        for draw in range(DRAWS if full and dpd != "regular" else 1)
    ]


def on_winner(winner: Settings) -> list[Settings]:
    """Phase 4 for the detectors that read a representation."""
    return [replace(winner, detectors=(name,)) for name in VECTOR_DETECTORS]


def on_raw_tracks(dims: int, full: bool) -> list[Settings]:
    """Phase 4 for the others. Ours have no dimension, so both tables share their one cell."""
    networks = [Settings.completed([name], {"dims": dims}) for name in NETWORKS + (EVOLVED if full else ())]
    return networks + [Settings((name,)) for name in OWN]
