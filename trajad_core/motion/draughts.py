"""What a ship's draught says about cargo. It is typed in by the crew, and often late."""

import numpy as np

from trajad_core.motion.fixes import Fixes

TYPED_WITHIN_S = 3 * 3600
CHANGED_M = 0.5  # less is fuel, trim or rounding
CARGO_M = 1.0  # more is cargo or ballast


def draught_m(fixes: Fixes, at: np.ndarray, seconds: float = 0) -> np.ndarray:
    """As it was given so many seconds after these fixes, or at the nearest time to that. NaN if never."""
    return fixes.take(fixes.reach(at, seconds, TYPED_WITHIN_S)).numbers("draught")


def change_text(before_m: float | None, after_m: float | None) -> str | None:
    """None unless it has changed."""
    if before_m is None or after_m is None or round(abs(after_m - before_m), 2) < CHANGED_M:
        return None
    return f"draught {before_m:.1f} m before, {after_m:.1f} m after"
