"""Lays an outline out on a terminal. All text goes through `Text`, so none is read as markup."""

import re
from collections.abc import Iterable, Iterator
from typing import IO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from apkscan.reports.layout import Item, Section
from apkscan.reports.remediation import Paste
from apkscan.text import for_log

STYLES = {
    **dict.fromkeys(["benign", "passed", "accepted", "down"], "green"),
    **dict.fromkeys(["suspicious", "medium", "notable"], "yellow"),
    **dict.fromkeys(["malicious", "failed", "up"], "red"),
    **dict.fromkeys(["unknown", "incomplete"], "magenta"),
    "high": "bold red",
    "low": "cyan",
    "info": "dim",
    "skipped": "dim",
    "": "",
}
_BAR_WIDTH = 8
_NARROWEST_TEXT = 20


def styled(text: str, style: str = "") -> Text:
    return Text(for_log(text), style)


def badge(word: str) -> Text:
    return Text.assemble((f" {word.upper()} ", f"bold reverse {STYLES[word]}"))


def breaks(text: str, first_width: int, width: int) -> Iterator[int]:
    """Where each further line starts."""
    room, used = first_width, 0
    for word in re.finditer(r" *[^ ]+ *", text):
        if used and used + cell_len(word[0].rstrip()) > room:
            yield word.start()
            room, used = width, 0
        used += cell_len(word[0])


class Screen:
    def __init__(self, file: IO[str]) -> None:
        self.console = Console(file=file, highlight=False, markup=False, emoji=False)

    def show(self, lines: Iterable[Text]) -> None:
        """Lines as they are: one that is too long is left for the terminal to wrap."""
        self.console.print(Text("\n").join(lines), soft_wrap=True)

    def wrapped(self, text: Text, margin: Text | None = None, hang: int = 0) -> Iterator[Text]:
        """`text` to the right of `margin`; its further lines go `hang` columns deeper.

        A long name moves left to stay whole, and is folded only if no line could hold it.
        """
        margin, width = margin or Text(), self.console.width
        indent = margin.cell_len + hang
        for line in text.divide(breaks(text.plain, width - margin.cell_len, width - indent)):
            line.rstrip()
            if margin.cell_len + line.cell_len <= width:
                yield Text.assemble(margin, line)
            else:
                yield from [margin[: len(margin.plain.rstrip())]] if margin.plain.strip() else ()
                left = indent if line.cell_len > width else width - line.cell_len
                folded = line.wrap(
                    self.console, max(_NARROWEST_TEXT, width - left), overflow="fold"
                )
                yield from (Text.assemble(" " * left, part) for part in folded)
            margin = Text(" " * indent)

    def section(self, section: Section) -> Iterator[Text]:
        yield Text()
        aside = styled(f"  {section.aside}".rstrip(), "dim")
        yield from self.wrapped(Text.assemble(styled(section.title, "bold"), aside))
        width = max((cell_len(item.tag) for item in section.items), default=0)
        for item in section.items:
            yield from self._item(item, width)
        for paste in section.pastes:
            yield from self.paste(paste)

    def paste(self, paste: Paste) -> Iterator[Text]:
        yield Text()
        yield from self.wrapped(styled(paste.caption), Text("  "))
        yield from (styled(f"    {line}".rstrip(), "cyan") for line in paste.lines)

    def _item(self, item: Item, tag_width: int) -> Iterator[Text]:
        margin = Text("  ")
        if tag_width:
            style = STYLES[item.tone] if item.bar is None else "dim"
            margin += Text.assemble(styled(item.tag.ljust(tag_width), style), "  ")
        if item.bar is not None:
            bar = "█" * max(1, round(_BAR_WIDTH * item.bar))
            margin.append(bar.ljust(_BAR_WIDTH + 1), STYLES[item.tone])
        aside = styled(f" ({item.aside})" if item.aside else "", "dim")
        head = Text.assemble(("NEW " if item.new else "", "bold yellow"), styled(item.text), aside)
        yield from self.wrapped(head, margin)
        blank = Text(" " * margin.cell_len)
        for line in item.lines:
            yield from self.wrapped(styled(line, "dim"), blank, hang=2)
        if item.advice:
            yield from self.wrapped(styled(item.advice, "italic"), blank)
