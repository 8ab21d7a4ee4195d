"""Where tasks run: supervised local processes, or Ray."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

import numpy as np

from apkscan.choices import EngineName
from apkscan.errors import needing_extra

_YOUNG_OBJECTS = 5000
Task = Callable[[], bytes]


class WorkerLostError(Exception):
    """A task ran out of time or took its worker down. The message is the cause, for a row."""


class Engine(NamedTuple):
    """`outcome` gives a finished future's result, or raises `WorkerLostError`."""

    submit: Callable[[Task], Future[bytes]]
    outcome: Callable[[Future[bytes]], bytes]
    slots: Callable[[], int]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def start_engine(
    name: EngineName, jobs: int | None, timeout: float
) -> AbstractContextManager[Engine]:
    if name == "local":
        return local_engine(jobs or usable_cores(), timeout)
    with needing_extra("ray"):
        from apkscan.batch.ray_engine import ray_engine
    return ray_engine(jobs, timeout)


@contextmanager
def local_engine(jobs: int, timeout: float) -> Iterator[Engine]:
    import multiprocessing

    import pebble

    def outcome(future: Future[bytes]) -> bytes:
        try:
            return future.result()
        except TimeoutError:
            raise WorkerLostError(f"not read within the time limit of {timeout:g} s") from None
        except pebble.ProcessExpired as error:
            raise WorkerLostError(f"its worker died (exit code {error.exitcode})") from None

    # pebble polls at this interval; its default of 0.1 s is longer than many whole runs.
    pebble.CONSTS.sleep_unit = 0.01
    # A forked worker starts at once, and the caller's script needs no `__main__` guard.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    pool = pebble.ProcessPool(jobs, initializer=_prepare_worker, context=context)
    try:
        yield Engine(lambda task: pool.schedule(task, timeout=timeout), outcome, lambda: jobs)
    finally:
        pool.stop()  # type: ignore[no-untyped-call]
        pool.join()


def _prepare_worker() -> None:
    from multiprocessing import connection, parent_process

    # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # A collection would write to every inherited object, and so copy the parent's memory.
    gc.freeze()
    # The command puts collections off for its start-up; a worker lives too long for that.
    gc.set_threshold(_YOUNG_OBJECTS)
    # Saves most page faults. Having freed a block this large, glibc keeps the next on its heap,
    # where numpy asks Linux for huge pages. DEX files are then inflated into that space.
    for _ in range(2):
        np.empty(31 << 20, np.uint8)
    parent = parent_process()
    assert parent is not None

    def watch() -> None:
        """End with the parent, even one that gets SIGKILL."""
        connection.wait([parent.sentinel])
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
