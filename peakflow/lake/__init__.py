"""The history: immutable Parquet files, and the way into and out of them."""
