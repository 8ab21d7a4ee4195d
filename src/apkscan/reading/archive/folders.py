"""Walks a folder, through links."""

import os
from collections.abc import Callable, Iterator


def walk(
    root: str, searched: set[tuple[int, int]], on_repeat: Callable[[str], object] = id
) -> Iterator[tuple[str, str | None]]:
    """Each file's path and name. A folder that can't be listed comes too, with no name.

    Reading that one as a file fails in the same way, and gives the cause. `searched` has the
    folders that were read already, by device and inode.
    """
    # Links wait until the real folders are done, so that a file goes by its real path.
    folders, links = [root], list[str]()
    while folders or links:
        folder = (folders or links).pop()
        try:
            status = os.stat(folder)
            if (status.st_dev, status.st_ino) in searched:
                on_repeat(folder)
                continue
            searched.add((status.st_dev, status.st_ino))
            inner = []
            with os.scandir(folder) as entries:
                for entry in entries:
                    if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                        inner.append(entry)
                    else:
                        yield entry.path, entry.name
        except OSError:
            yield folder, None
            continue
        for entry in sorted(inner, key=lambda entry: entry.name):
            (links if entry.is_symlink() else folders).append(entry.path)
