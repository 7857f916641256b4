"""Rows from Excel workbooks and Parquet files, whose libraries are an optional extra."""

import io
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from course_lib.data.own.header import table_below_header
from course_lib.data.own.records import table_of_records
from course_lib.data.own.table import Row, Table
from course_lib.data.report import Reading, shown
from course_lib.data.unpacking import ZIP, require_size
from course_lib.errors import CourseError


def is_workbook(content: bytes) -> bool:
    return bool(re.match(ZIP, content)) and b"xl/workbook.xml" in content


def read_workbook(path: Path, content: bytes, labels: Collection[str], reading: Reading) -> Table:
    with _library_reads(path, "an Excel workbook", "openpyxl"), warnings.catch_warnings():
        import openpyxl

        warnings.simplefilter("ignore")  # they are about styles, and other things that are not read
        require_size(path, sum(part.file_size for part in ZipFile(io.BytesIO(content)).filelist))
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        sheets = {}
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs store a wrong size
            rows = [
                Row.of(line, ["" if value is None else str(value) for value in values])
                for line, values in enumerate(sheet.values, start=1)
            ]
            if sheet.sheet_state == "visible" and any(row.filled > 1 for row in rows):
                sheets[shown(sheet.title)] = [row for row in rows if row.filled]
    if len(sheets) != 1:
        raise CourseError(
            f"{path} has tables in {len(sheets)} sheets ({', '.join(sheets) or 'none'}).\n"
            "Put the pairs in two columns of one sheet, and save that sheet by itself."
        )
    [(title, rows)] = sheets.items()
    return table_below_header(str(path), f"the sheet {title}", rows, labels, reading)


def read_parquet(path: Path, content: bytes) -> Table:
    return table_of_records(path, "Parquet", parquet_records(path, content))


def parquet_records(path: Path, content: bytes) -> Iterator[tuple[int, dict[str, Any]]]:
    with _library_reads(path, "a Parquet table", "pyarrow"):
        import pyarrow.parquet

        file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        require_size(path, sum(group.total_byte_size for group in groups))
        records = file.read().to_pylist()
    return enumerate(records, start=1)


@contextmanager
def _library_reads(path: Path, kind: str, library: str) -> Iterator[None]:
    try:
        yield
    except CourseError:
        raise
    except ImportError as error:
        raise CourseError(
            f"{path} is {kind}. To read it, run `pip install {library}`, or save it as CSV."
        ) from error
    except Exception as error:  # neither library has one kind of error for a damaged file
        cause = shown(str(error))
        raise CourseError(f"{path} is {kind}, but damaged ({cause}). Save it again.") from error
