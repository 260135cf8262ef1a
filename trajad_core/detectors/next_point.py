"""What the recurrent detectors share: predict each next point, and add the errors over a window."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from trajad_core import ragged
from trajad_core.detectors.contract import Detector, Findings
from trajad_core.features.points import Points
from trajad_core.features.views import Features
from trajad_core.progress import Progress, silent

INPUT_LIMIT = 10.0  # keeps a far-off or wildly jumping track from overflowing a network
MOST_TO_TRAIN_ON = 3000  # trajectories


@dataclass(frozen=True, eq=False)
class PointMoves:
    """One row per point. Predicting a move of zero is the "stay where you are" baseline."""

    offsets: np.ndarray
    inputs: np.ndarray  # the point, centred, and the move that led to it
    moves: np.ndarray  # the move to the next point, in typical moves
    known: np.ndarray  # False at a trajectory's ends, which lack a move in or out

    def windows(self, count: int, length: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Random stretches for training: row indices (count, length), and which of them count."""
        start = rng.integers(len(self.inputs), size=count)
        end = self.offsets[np.searchsorted(self.offsets, start, side="right")]
        at = np.minimum(start[:, None] + np.arange(length), end[:, None] - 1)
        return at, self.known[at]


def _moves(points: Points) -> np.ndarray:
    moves = np.diff(points.values, axis=0, append=points.values[-1:]).astype(np.float32)
    moves[points.offsets[1:] - 1] = 0
    return moves


@dataclass
class NextPointDetector(Detector):
    window: int = 10  # steps over which errors add up

    @abstractmethod
    def fit_steps(self, steps: PointMoves, progress: Progress) -> dict[str, np.ndarray]:
        """Learn to predict `steps.moves`; return the arrays to keep."""

    @abstractmethod
    def predict(self, steps: PointMoves) -> np.ndarray:
        """The predicted move at every point, each from its own trajectory's past alone."""

    def fit(self, features: Features, progress: Progress = silent) -> None:
        points = features.take(np.arange(0, len(features), 1 + len(features) // MOST_TO_TRAIN_ON)).points
        variance = np.square(_moves(points)).mean(axis=0)
        variance[:2] = variance[:2].sum()  # east and north share one scale
        # Speed and course hardly change in a step, so on their own scale their noise would drown position.
        variance[2:] = np.maximum(variance[2:], 0.1**2)
        self.learnt = {"typical_move": np.sqrt(np.maximum(variance, 1e-12))}
        self.learnt |= self.fit_steps(self.steps(points), progress)

    def steps(self, points: Points) -> PointMoves:
        moves = _moves(points) / self.learnt["typical_move"]
        inputs = np.hstack([2 * points.values - 1, np.roll(moves, 1, axis=0)], dtype=np.float32)
        known = np.ones(len(moves), bool)
        known[points.offsets[:-1]] = known[points.offsets[1:] - 1] = False
        return PointMoves(
            points.offsets, np.clip(inputs, -INPUT_LIMIT, INPUT_LIMIT, out=inputs), moves, known
        )

    def score(self, features: Features) -> np.ndarray:
        return self._worst_window(features)[0]

    def explain(self, features: Features) -> Findings:
        score, first, last = self._worst_window(features)
        points = features.points
        start_s, end_s = points.time_s[first], points.time_s[np.minimum(last + 1, points.offsets[1:] - 1)]
        steps = last - first + 1
        spans, unit = ((end_s - start_s) / 60, "min") if features.trajectories.timed else (steps, "steps")
        reason = [
            f"Hard to predict for {span:.0f} {unit}: each next point is off by {error:.0%} of a typical move"
            for span, error in zip(spans, score / steps, strict=True)
        ]
        return Findings(score, start_s, end_s, reason, [None] * len(score))

    def _worst_window(self, features: Features) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each trajectory's highest summed error, with the window's first and last point."""
        steps = self.steps(features.points)
        error = np.linalg.norm(self.predict(steps) - steps.moves, axis=1) * steps.known
        total = np.concatenate([[0], np.cumsum(error, dtype=np.float64)])
        first = np.arange(len(error)) - np.minimum(ragged.places(steps.offsets), self.window - 1)
        summed = total[1:] - total[first]
        last = ragged.argmax(summed, steps.offsets)
        return summed[last], first[last], last
