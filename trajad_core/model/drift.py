"""Is new traffic still the traffic that a model learnt?"""

import polars as pl

from trajad_core.features.area import MOST_STRAYS, MOSTLY_OUTSIDE

RARE_P = 0.05
TOO_MANY_RARE = 3 * RARE_P


def retrain_advice(scores: pl.DataFrame) -> str | None:
    """From a table of scores: a sentence if a retrain is due, else None."""
    total = len(scores)
    outside = int((scores["outside_share"] > MOSTLY_OUTSIDE).sum())
    if outside > MOST_STRAYS * total:
        return (
            f"A retrain is due: {outside:,} of {total:,} trajectories lie mostly outside the model's area. "
            "Train on traffic from these waters."
        )
    rare = int((scores["p_value"] <= RARE_P).sum())
    chance = total * RARE_P + 4 * (total * RARE_P * (1 - RARE_P)) ** 0.5  # a small file can be unlucky
    if rare > max(TOO_MANY_RARE * total, chance, 4):
        return (
            f"A retrain is due: {rare / total:.0%} of these trajectories are as odd as the oddest "
            f"{RARE_P:.0%} of the training traffic. Either the traffic itself has changed, or the model saw "
            "too little of it."
        )
    return None
