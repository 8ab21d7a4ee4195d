"""Writes a file so that it is whole or not there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from apkscan.errors import UsageError


@contextmanager
def replacing(target: Path, scratch: Path | None = None) -> Iterator[IO[bytes]]:
    """A file that takes the place of `target` once it is written and on disk.

    Until then it lies in `scratch`, a folder of the same file system, or beside `target`.
    """
    real = Path(os.path.realpath(target))
    draft = (scratch or real.parent) / f".apkscan-{os.urandom(8).hex()}.draft"
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(real)
    except OSError as error:
        raise UsageError(f"{target}: {error.strerror or error}") from error
    finally:
        draft.unlink(missing_ok=True)
