"""Progress on stderr: a bar on a terminal, and one closing line anywhere."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from apkscan.text import printable

_CONSOLE = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(line: str) -> None:
    _CONSOLE.print(printable(line))


@contextmanager
def steps(title: str, total: int) -> Iterator[Callable[[str], None]]:
    """Yield a function to call after each step, with a note on how things stand."""
    columns = TextColumn(title), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    started = time.monotonic()
    with Progress(
        *columns,
        TextColumn("{task.description}"),
        console=_CONSOLE,
        transient=True,
        disable=not _CONSOLE.is_terminal,
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda note: bar.update(task, advance=1, description=note)
        done = bar.tasks[0]
    say(f"{title}: {done.description} ({time.monotonic() - started:.0f} s)")
