"""Progress and complaints."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from apkscan.text import for_log

# Quick runs end before a bar would help, and are spared its import.
_FEWEST_FOR_BAR = 4


def complain(message: str) -> None:
    print(f"apkscan: {for_log(message)}", file=sys.stderr)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """A progress callback that draws on a terminal, and None elsewhere."""
    bar = None

    def advance(done: int, total: int) -> None:
        nonlocal bar
        if bar is None and total >= _FEWEST_FOR_BAR and done < total:
            from rich import console, progress

            bar = progress.Progress(
                *progress.Progress.get_default_columns(),
                progress.MofNCompleteColumn(),
                console=console.Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            bar.add_task(label)
            bar.start()
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done, total=total)
            if done == total:
                bar.stop()
                bar = None

    try:
        yield advance if sys.stderr.isatty() else None
    finally:
        if bar is not None:
            bar.stop()
