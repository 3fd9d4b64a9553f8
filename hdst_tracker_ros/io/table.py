"""Tables of numbers in text, as programs and spreadsheets save them."""

from __future__ import annotations

import re
from array import array
from collections.abc import Callable
from pathlib import Path

from hdst_tracker_ros.errors import InputError
from hdst_tracker_ros.io.files import read_lines

_CORNER = r"(b+(ox)?_|top_?left_|tl_?)?"
BOX_HEADER = rf"{_CORNER}(x|x1|x_?min|left) {_CORNER}(y|y1|y_?min|top) \w*(w|width) \w*(h|height)"
_PADDING = ",; \t\n\xa0\"'"
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)")  # Not a spreadsheet's error, such as #DIV/0!
_STARTS_WITH_NUMBER = re.compile(r"(?i)([-+\u2212]?\.?\d[\d.e+-]*|nan)([\"',;|\s]|$)")


def read_table(path: Path, layout: str, header: str, parse: Callable[[list[float]], list[float]]) -> array[float]:
    """Row after row of numbers, each through `parse`, which refuses a row with ValueError.

    Empty rows, comments and titles are skipped. A header is skipped only if it matches the pattern `header`: one
    that says x1, y1, x2, y2 must not be read as x, y, w, h.
    """
    rows = array("d")
    columns, title = 0, False
    for number, line in enumerate(read_lines(path), 1):
        text = line.strip(_PADDING)
        if not text or _COMMENT.match(text):
            continue
        try:
            if not rows and not _STARTS_WITH_NUMBER.match(text):
                title = not _is_header(text, header)
                continue
            delimiter = next((mark for mark in ";\t|," if mark in text), None)
            fields = line.strip().rstrip(_PADDING).split(delimiter)
            columns = columns or len(fields)
            if len(fields) != columns:
                raise ValueError(f"{len(fields)} columns where the first row has {columns}")
            rows.extend(parse(list(map(_number, fields))))
        except ValueError as error:
            raise InputError(f"{path} line {number}: {error}; expected {layout}, got {line.strip()[:60]!r}") from None
    if title and not rows:
        raise InputError(f"{path} has text but no rows of {layout}")
    return rows


def _number(field: str) -> float:
    try:
        return float(field.strip("\"' "))
    except ValueError:
        raise ValueError(f"{field[:20]!r} is not a number{' (write decimals with a point)' * (',' in field)}") from None


def _is_header(text: str, header: str) -> bool:
    """False for a title."""
    cells = re.split(r"[,;\t|]", text)
    names = cells if len(cells) > 1 else text.split()
    words = " ".join(re.sub(r"\W+", "_", re.sub(r"[(\[].*", "", name).strip(_PADDING + "<>")) for name in names)
    if re.match(rf"(?i){header}\b", words):
        return True
    is_data = sum(bool(_STARTS_WITH_NUMBER.match(name)) for name in names[1:]) == len(names) - 1
    if len(names) >= 4 and (len(cells) > 1 or is_data or re.search(r"(?i)\b(c?x\w*|left)\b", text)):
        raise ValueError("these are neither numbers nor the names of the columns in their order")
    return False
