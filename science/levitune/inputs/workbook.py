"""Excel workbooks, turned into lines of text for the one table reader."""

import csv
import io
import warnings
import zipfile
from pathlib import Path

from levitune.base.errors import InputError
from levitune.inputs.layout import MAX_COLUMNS


def sheets(data: bytes, source: Path, max_bytes: int, max_rows: int) -> dict[str, str]:
    """The visible sheets by name, as tab-separated text with one line for each row."""
    import openpyxl  # slow to import, and seldom needed

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > max_bytes:
                raise InputError(
                    f"{source} unpacks to more than the limit of {max_bytes / 1e6:g} MB"
                )
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            texts = {}
            for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                sheet.reset_dimensions()  # some programs state them wrongly
                text = io.StringIO()
                writer = csv.writer(text, delimiter="\t", lineterminator="\n")
                for count, row in enumerate(sheet.iter_rows(values_only=True)):
                    if count > max_rows:
                        raise InputError(f"{source} has more than the limit of {max_rows:,} rows")
                    cells = ("" if cell is None else str(cell) for cell in row[: MAX_COLUMNS + 1])
                    writer.writerow([" ".join(cell.splitlines()) for cell in cells])
                texts[sheet.title] = text.getvalue()
            return texts
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(
            f"{source} is damaged or is not an .xlsx workbook; save it as .xlsx or CSV"
        ) from error
