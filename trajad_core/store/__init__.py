"""A data set on disk: reports by day, as Parquet, that grow safely and open a period at a time."""
