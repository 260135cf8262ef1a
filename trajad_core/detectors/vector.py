"""What the detectors that read a representation have in common: how they say where and why."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from trajad_core import ragged
from trajad_core.detectors.contract import Detector, Findings
from trajad_core.features.clustering import nearest
from trajad_core.features.views import Features
from trajad_core.words import position_text

STRONG = 0.5  # a diagnostic point carries the score when it is off by this share of the worst one


def is_binary(features: Features) -> bool:
    return features.space.encoding.representation == "simp"


def distance(features: Features, expected: np.ndarray) -> np.ndarray:
    """Hamming distance (the number of differing entries) for SIMP, Euclidean for the rest."""
    squared = np.square(features.vectors - expected).sum(axis=1)
    return squared if is_binary(features) else np.sqrt(squared)


@dataclass
class VectorDetector(Detector):
    @abstractmethod
    def judge(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and for each trajectory the normal vector that it was held against."""

    def score(self, features: Features) -> np.ndarray:
        return self.judge(features)[0]

    def surprise(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and how much more present than expected each trajectory is at each diagnostic point."""
        score, expected = self.judge(features)
        nearer_is_less = features.space.encoding.representation == "dist"
        return score, (expected - features.vectors) if nearer_is_less else (features.vectors - expected)

    def explain(self, features: Features) -> Findings:
        score, surprise = self.surprise(features)
        points, space = features.points, features.space
        at_point = surprise[ragged.owners(points.offsets), nearest(points.values, space.diagnostic)]
        first, last = ragged.peak_stretch(np.maximum(at_point, 0), points.offsets, STRONG)

        size = np.abs(surprise)
        strong = STRONG * size.max(axis=1, keepdims=True)
        passed, missed = (surprise > strong).sum(axis=1), (surprise < -strong).sum(axis=1)
        lat, lon = space.scaling.area.unscale(*space.diagnostic[size.argmax(axis=1), :2].T)
        reason = list(map(_reason, passed.tolist(), missed.tolist(), lat.tolist(), lon.tolist()))
        end_s = np.minimum(points.time_s[last] + space.scaling.step_s, points.time_s[points.offsets[1:] - 1])
        return Findings(score, points.time_s[first], end_s, reason, [None] * len(score))


def _reason(passed: int, missed: int, lat: float, lon: float) -> str:
    def points(count: int) -> str:
        return f"{count} diagnostic point{'s' * (count != 1)}"

    parts = [f"passes {points(passed)} that similar traffic avoids"] * (passed > 0)
    parts += [
        f"misses {missed if passed else points(missed)} that {'it' if passed else 'similar traffic'} passes"
    ] * (missed > 0)
    if not parts:
        return "Passes the same diagnostic points as normal traffic"
    return f"{' and '.join(parts).capitalize()}, most of all near {position_text(lat, lon)}"
