"""Printing users' text safely."""

from collections.abc import Iterable, Mapping


def escape_control_characters(text: str) -> str:
    """Replace each character that a terminal would not print, such as ESC or a tab, with its Python escape."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def format_table(rows: Iterable[Mapping[str, object]]) -> str:
    """Return tab-separated lines under a heading of the first row's keys. None is an empty cell."""
    rows = list(rows)
    lines = [list[object](rows[0]), *(list(row.values()) for row in rows)]
    return "\n".join(
        "\t".join("" if cell is None else escape_control_characters(str(cell)) for cell in line) for line in lines
    )
