"""Recognises and parses dates, with or without a time."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DAY = r"\d\d?(?:st|nd|rd|th)?"
DATE_FORMS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?",
    r"\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d",
    rf"(?:[a-z]+,? )?(?:{DAY}[- ]{MONTH}|{MONTH} {DAY}),?[- ]\d\d(?:\d\d)?",
    rf"(?:19|20)\d\d-(?:0\d|1[012])|{MONTH} \d{{4}}",
)
TIME = r"(?:T|,? )\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?"
ZONE = r" ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)"
# The group omits the time zone: the local hour and weekday are the informative ones.
DATE = re.compile(rf"^((?:{'|'.join(DATE_FORMS)})(?:{TIME})?)(?:{ZONE})?$", re.IGNORECASE)
MIN_DATE_FRACTION = 0.9


def is_date_column(sample: Sequence[str]) -> bool:
    min_count = MIN_DATE_FRACTION * len(sample)
    if sum(1 for text in sample if DATE.match(text)) <= min_count:
        return False
    return parse_dates(np.array(sample, object), is_day_first=False).notna().sum() > min_count


def has_day_first(texts: np.ndarray) -> bool:
    """Whether a date such as 03/04/2020 starts with its day, judging by the whole column."""
    return any(re.match(r"(1[3-9]|[23]\d)[-/]|\d\d?\.", text) for text in texts)


def parse_dates(texts: np.ndarray, is_day_first: bool) -> pd.DatetimeIndex:
    """Return NaT for each text that is no date."""
    codes, distinct_texts = pd.factorize(texts)
    local = pd.Series(distinct_texts, dtype=object).str.extract(DATE, expand=False)
    # `dayfirst` would also swap the month and day that follow a year.
    is_year_first = local.str.match(r"\d{4}", na=False)
    year_first, others = (
        pd.to_datetime(local.where(mask), format="mixed", dayfirst=day_first, errors="coerce")
        for mask, day_first in ((is_year_first, False), (~is_year_first, is_day_first))
    )
    return pd.DatetimeIndex(year_first.dt.as_unit("us").fillna(others.dt.as_unit("us")))[codes]


def convert_to_seconds(dates: pd.DatetimeIndex) -> np.ndarray:
    return np.asarray((dates - pd.Timestamp(0, unit="s")).total_seconds())
