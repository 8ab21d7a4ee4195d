"""Read Android packages, write their features to Parquet, and score them."""
