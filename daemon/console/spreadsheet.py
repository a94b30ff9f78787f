"""CSV in which text never becomes a formula. Numbers stay numbers, negative ones too."""

import csv
import io
import re
from collections.abc import Iterable

BOM = "\ufeff".encode()  # without it, Excel does not read UTF-8

# A spreadsheet that expects semicolons or tabs starts a new cell after one, whatever the quotes.
# The last four signs are the full-width ones, which East Asian versions take for the others.
_FORMULA = re.compile(r'(?:^|[;\t\r\n])(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])')


def lines(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) if type(cell) is str else cell for cell in row] for row in rows)
    return text.getvalue().encode()


def _inert(text: str) -> str:
    return _FORMULA.sub("\\g<0>'", text) if _FORMULA.search(text) else text
