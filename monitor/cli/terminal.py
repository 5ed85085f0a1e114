"""The console of the commands."""

from collections.abc import Sequence

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from monitor.core.formatting import printable

STYLES = {"critical": "bold red", "warning": "bold yellow", "failed": "red", "info": "cyan"}
#: The headings of columns that hold numbers.
_FIGURES = {"times", "rows", "values", "first", "last", "last step"}


class Terminal(Console):
    """Text from a log is never read as markup, and cannot steer the terminal."""

    def __init__(self, piped_width: int | None = None) -> None:
        super().__init__(markup=False, emoji=False, highlight=False)
        if piped_width and not self.is_terminal:
            self.width = piped_width

    def say(self, text: str, style: str = "", indent: int = 0) -> None:
        """One paragraph, wrapped."""
        self.indented(Text(printable(text), style), indent)

    def verbatim(self, text: str, style: str = "") -> None:
        """One line that is never wrapped or cut, so that it can be copied."""
        self.print(Text(printable(text), style), soft_wrap=True)

    def indented(self, content: RenderableType, indent: int = 2) -> None:
        self.print(Padding(content, (0, 0, 0, indent), expand=False))

    def table(self, headings: Sequence[str], rows: Sequence[Sequence[str | Text]]) -> None:
        """Nothing, if there is no row."""
        columns = (
            Column(each, justify="right", no_wrap=True)
            if each in _FIGURES
            else Column(each, overflow="fold", no_wrap=each in ("", "signal", "verdict"))
            for each in headings
        )
        table = Table(*columns, box=None, pad_edge=False, header_style="dim")
        for row in rows:
            table.add_row(*row)
        if rows:
            self.indented(table)
