"""Watching a folder or a live feed: a thin layer on a growing data set."""
