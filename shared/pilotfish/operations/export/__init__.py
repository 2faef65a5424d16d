"""Stored pages as JSON Lines, CSV, Parquet or WARC, in memory that does not grow with their number."""
