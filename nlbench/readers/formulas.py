"""Escapes the CSV cells that a spreadsheet would run as formulas, reversibly."""

import re

# A sign or @ before a number or a plain name, as in -1 or -a7_Xq, calls no function and links to
# no file. Such labels and ids are common, and must stay unchanged to join back to their table.
PLAIN_VALUE = r"[-+@]+(?:[\w .,:/#%@-]|(?<=\d[eE])\+)*\Z"
# Leading apostrophes are matched too, so that escaping is reversible.
FORMULA = re.compile(rf"'*(?!{PLAIN_VALUE})[-+@=\t\r]")


def escape_formula(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    return text.removeprefix("'") if FORMULA.match(text) else text
