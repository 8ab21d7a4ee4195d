"""How a feature table lies on disk. Free of pyarrow, which is slow to import."""

from pathlib import Path

FORMAT_KEY = b"apkscan.format_version"
FORMAT_VERSION = 1


def table_files(path: Path) -> list[Path]:
    """The Parquet files of a table: the file itself, or a folder's parts."""
    return sorted(path.glob("[!._]*.parquet")) if path.is_dir() else [path]
