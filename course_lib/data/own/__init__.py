"""A corpus from the files that a class has: a table, two aligned files, or a folder of splits."""

from course_lib.data.own.assembly import load_files
from course_lib.data.own.ready_made import load_ready_made

__all__ = ["load_files", "load_ready_made"]
