"""Hashing and inflating release the GIL, so the only input of a run can use the other cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

from apkscan.reading.archive.region import Region
from apkscan.reading.limits import MIB

Value = TypeVar("Value")

# A smaller file is read before a thread would pay for itself.
_SMALLEST = 2 * MIB
_pool = ContextVar[ThreadPoolExecutor | None]("pool", default=None)


def on_threads(count: int, work: Callable[[], Value]) -> Value:
    """`work()`, in which `started` may use `count` threads."""
    if count < 2:
        return work()
    pool = ThreadPoolExecutor(count)
    token = _pool.set(pool)
    try:
        return work()
    finally:
        _pool.reset(token)
        pool.shutdown(wait=False, cancel_futures=True)


def may_start(*regions: Region) -> bool:
    """Whether work that reads `regions` would start on another thread."""
    return (
        _pool.get() is not None
        and all(region.is_shareable for region in regions)
        and sum(region.size for region in regions) >= _SMALLEST
    )


def started(work: Callable[[], Value], *regions: Region) -> Callable[[], Value]:
    """A call that gives the outcome of `work`, which reads `regions`.

    The work starts now if it may, and else is done in that call.
    """
    pool = _pool.get()
    return pool.submit(work).result if pool and may_start(*regions) else work
