"""Tables for the terminal, Markdown, LaTeX, CSV and HTML, with every cell escaped.

tabulate leaves `|` and `<` unescaped in Markdown and `[` in LaTeX (benchmarks/libraries.py), and has no CSV.
"""

import csv
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "→": r"$\to$",
    "–": "--",
}
_NUMBER = re.compile(r"([-+<]? ?\d[\d,.]*(e-?\d+)?( .*)?)?")


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    title: str = ""
    notes: Sequence[str] = ()
    """Sentences that follow the table in the terminal and in Markdown, and as comments in LaTeX."""

    def terminal(self) -> str:
        lines, numeric = self._lines(), self._numeric()
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligned = (
            "  ".join(f"{c:{'>' if n else '<'}{w}}" for c, n, w in zip(line, numeric, widths, strict=True))
            for line in lines
        )
        return "\n".join([*filter(None, [self.title]), *map(str.rstrip, aligned), *self._notes()])

    def markdown(self) -> str:
        header, *rows = (list(map(_escape_markdown, line)) for line in self._lines())
        rule = ["---:" if numeric else "---" for numeric in self._numeric()]
        table = "".join(f"| {' | '.join(line)} |\n" for line in (header, rule, *rows))
        return table + "".join(f"\n{_escape_markdown(note)}\n" for note in self._notes())

    def latex(self) -> str:
        """The output needs the booktabs package."""
        escapes = str.maketrans(_LATEX)
        header, *rows = (" & ".join(c.translate(escapes) for c in line) + r" \\" for line in self._lines())
        start = rf"\begin{{tabular}}{{{''.join('lr'[numeric] for numeric in self._numeric())}}}"
        lines = start, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"
        return "\n".join([*lines, *(f"% {note}" for note in self._notes())]) + "\n"

    def csv(self) -> str:
        """A cell that a spreadsheet would run as a formula gets an apostrophe."""
        buffer = io.StringIO()
        for line in self._lines():
            csv.writer(buffer).writerow(re.sub(r"^(?!-?[\d.]+$)(?= *[-=+@])", "'", cell) for cell in line)
        return buffer.getvalue()

    def _lines(self) -> list[list[str]]:
        return [list(map(printable, line)) for line in (self.header, *self.rows)]

    def _notes(self) -> list[str]:
        return list(map(printable, self.notes))

    def _numeric(self) -> list[bool]:
        return [all(_NUMBER.fullmatch(row[n]) for row in self.rows) for n in range(len(self.header))]


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_|<>&~]|\](?=\()", r"\\\g<0>", text)


def printable(text: str) -> str:
    """Replace control characters with spaces, so that a user's text cannot send terminal escapes."""
    return "".join(character if character.isprintable() else " " for character in text)


def figures(rows: dict[str, dict[str, float]], title: str = "") -> Table:
    """Rows of percentages. A row may lack some of the columns."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    cells = [[name, *(f"{row[c]:.1f}" if c in row else "" for c in columns)] for name, row in rows.items()]
    return Table(["", *columns], cells, title)
