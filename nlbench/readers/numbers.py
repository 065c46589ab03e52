"""Parses a column of numbers as people write them: 1,234.5 or 1 234,5 or 12% or ($3)."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!")
MISSING_MARKERS = {"", "na", "n/a", "nan", "null", "none", "missing", "?", "-", *SPREADSHEET_ERRORS}
ASCII_FORMS = str.maketrans("−－＋．，％", "--+.,%")
ACCOUNTING_NEGATIVE = re.compile(r"^\((.+)\)$|^(.+)-$")
SPACE_SEPARATOR = re.compile(r"(?<=\d)[ '’](?=\d{3}\b)")
CURRENCY_AFTER_SIGN = re.compile(r"^([-+])[$€£¥] ?")
GROUPED_NUMBERS = {
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}

type Candidates = dict[str, float]
"""A text's possible values, by the thousands separator that each assumes; "" stands for none."""


class NumberError(ValueError):
    def __init__(self, text: str, problem: str) -> None:
        self.text, self.problem = text, problem


def is_missing_value(text: str) -> bool:
    return text.lower() in MISSING_MARKERS


def is_number(text: str) -> bool:
    return parse_float(text) is not None or bool(parse_candidates(text))


def parse_float(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def parse_candidates(text: str) -> Candidates:
    """Return two candidates for a text such as "1,234", and none for a text that is no number."""
    text = ACCOUNTING_NEGATIVE.sub(r"-\1\2", text.translate(ASCII_FORMS).strip(" $€£¥"))
    digits = CURRENCY_AFTER_SIGN.sub(r"\1", text).strip("% $€£¥")
    digits, divisor = SPACE_SEPARATOR.sub("", digits), 100 if text.endswith("%") else 1
    ungrouped = {"": digits} | {
        separator: digits.replace(separator, "")
        for separator, pattern in GROUPED_NUMBERS.items()
        if pattern.fullmatch(digits)
    }
    values = {key: parse_float(each.replace(",", ".")) for key, each in ungrouped.items()}
    return {key: value / divisor for key, value in values.items() if value is not None}


def parse_plain_numbers(texts: Sequence[str]) -> list[float] | None:
    """Parse a column quickly, or return None unless each text is a float literal or is missing."""
    with suppress(ValueError):
        return list(map(float, texts))
    with suppress(ValueError):
        return [math.nan if is_missing_value(text) else float(text) for text in texts]
    return None


def parse_numbers(texts: Sequence[str], delimiter: str | None) -> list[float]:
    """Parse a column of a file with `delimiter`. A missing value becomes NaN."""
    if delimiter != ";" and (numbers := parse_plain_numbers(texts)) is not None:
        return numbers
    candidates = {t: parse_candidates(t) for t in dict.fromkeys(texts) if not is_missing_value(t)}
    for text in (text for text, each in candidates.items() if not each):
        raise NumberError(text, "is not a number")
    preferences = [
        *(key for key in GROUPED_NUMBERS if is_thousands_separator(key, candidates, delimiter)),
        "",
    ]
    values = {
        text: next(each[key] for key in (*preferences, *each) if key in each)
        for text, each in candidates.items()
    }
    return [values.get(text, math.nan) for text in texts]


def is_thousands_separator(
    separator: str, candidates: Mapping[str, Candidates], delimiter: str | None
) -> bool:
    """Decide from the whole column what `separator` means in a text such as "1,234" or "1.234"."""
    texts = [text for text in candidates if separator in text]
    key_sets = {frozenset(candidates[text]) for text in texts}
    if {separator} in key_sets:  # As in 1,234,567 or 1,234.5.
        return True
    if {""} in key_sets or {"", separator} not in key_sets:  # As in 0,5.
        return False
    # Semicolons delimit the files of locales that write decimal commas.
    is_locale_decimal = (separator == ",") == (delimiter == ";")
    if is_locale_decimal or (separator == "." and len(texts) == len(candidates)):
        return False
    example = next(text for text in texts if len(candidates[text]) > 1)
    raise NumberError(example, "is ambiguous; save numbers with no thousands separator")
