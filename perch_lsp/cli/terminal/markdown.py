"""Renders a model's Markdown on the terminal, one finished block at a time."""

from typing import ClassVar

from rich import markdown
from rich.console import Console, ConsoleOptions, JustifyMethod, RenderResult
from rich.segment import Segment, SegmentLines
from rich.syntax import Syntax

from perch_lsp.cli.escapes import visible

_AS_TEXT = {"html_inline": "text", "html_block": "code_block"}


class _Heading(markdown.Heading):
    LEVEL_ALIGN: ClassVar[dict[str, JustifyMethod]] = {}


class _Code(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """Render the code without a margin, which the user would copy along with it."""
        yield Syntax(str(self.text).rstrip(), self.lexer_name, theme=self.theme, word_wrap=True)


class Markdown(markdown.Markdown):
    elements: ClassVar = markdown.Markdown.elements | {
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
    }

    def __init__(self, text: str) -> None:
        super().__init__(text, hyperlinks=False, code_theme="ansi_dark")
        # rich drops whatever looks like a tag, such as the end of List<String>.
        for block in self.parsed:
            for token in [block, *(block.children or ())]:
                token.type = _AS_TEXT.get(token.type, token.type)
                token.content = visible(token.content)  # parsing decodes &rlm; and <a:%1b>

    def without_margins(self, console: Console) -> SegmentLines:
        """Render without the blank rows that rich adds, which would pile up between blocks."""

        def is_blank(row: list[Segment]) -> bool:
            return not "".join(segment.text for segment in row).strip()

        rows = console.render_lines(self, pad=False)
        filled = [n for n, row in enumerate(rows) if not is_blank(row)] or [0]
        return SegmentLines(rows[filled[0] : filled[-1] + 1], new_lines=True)
