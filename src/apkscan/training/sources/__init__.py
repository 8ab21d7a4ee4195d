"""Importers for published feature tables. `inputs.csv` maps each one's spelling to our names."""
