"""Local habits: each stretch of a trajectory against what other ships do at that place."""

from trajad_core.detectors.habits.cues import Usual
from trajad_core.detectors.habits.detector import Habits

__all__ = ["Habits", "Usual"]
