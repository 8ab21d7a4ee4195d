"""Reads dates however they are spelled, without guessing the order of day and month."""

import re

import pandas as pd

from apkscan.errors import UsageError
from apkscan.training.data.classes import MISSING

_DAY_AND_MONTH = re.compile(r"^(\d{1,2})([/.-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})\b")
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d(\d{4})?(?!\d)|\d[ -][A-Za-z]+[ -]\d\d$")
_FIX = "write dates as 2018-12-31"


def parse_dates(cells: pd.Series, source: str) -> pd.Series:
    """The day of each cell of text, or NaT where it is missing."""
    spellings = [text for text in cells.unique() if text.casefold() not in MISSING]
    template = r"\4-\3-\1" if _day_comes_first(spellings, source) else r"\4-\1-\3"
    year_first = pd.Series(
        [_DAY_AND_MONTH.sub(lambda at: _with_century(at, template), text) for text in spellings],
        index=spellings,
        dtype="str",
    )
    days = pd.to_datetime(year_first, format="mixed", errors="coerce", utc=True)
    for spelling, text, unread in zip(spellings, year_first, days.isna(), strict=True):
        # Without a year, pandas would take today's.
        if unread or not _YEAR.search(text):
            raise UsageError(f"{source}: {spelling} is not a date; {_FIX}")
    return days.dt.tz_localize(None).dt.floor("D").reindex(cells).set_axis(cells.index)


def _with_century(date: re.Match[str], template: str) -> str:
    return ("20" if len(date[4]) == 2 else "") + date.expand(template)


def _day_comes_first(spellings: list[str], source: str) -> bool:
    dates = [date for text in spellings if (date := _DAY_AND_MONTH.match(text))]
    # No country writes the month first with dots.
    day_first = next((date for date in dates if int(date[1]) > 12 or date[2] == "."), None)
    month_first = next((date for date in dates if int(date[3]) > 12), None)
    if day_first and month_first:
        clash = f"{day_first[0]} and {month_first[0]} disagree on where the day stands"
        raise UsageError(f"{source}: {clash}; {_FIX}")
    unclear = next((date for date in dates if int(date[1]) != int(date[3])), None)
    if unclear and not (day_first or month_first):
        raise UsageError(f"{source}: {unclear[0]} may have its day or its month first; {_FIX}")
    return day_first is not None
