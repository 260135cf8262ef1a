"""Imported traffic in forms that compare."""

import numpy as np
import polars as pl


def sizes(traffic):
    return np.diff(traffic.trajectories.offsets).tolist()


def plain(traffic, *columns):
    """The reports in a form that compares equal between imports."""
    table = traffic.reports.cast({pl.Categorical: pl.String})
    return table.select(columns or table.columns).to_dicts()
