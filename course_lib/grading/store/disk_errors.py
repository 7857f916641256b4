"""A folder or a gradebook that cannot be written stops the run, with one line."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nbgrader.api import InvalidEntry, app_log
from sqlalchemy.exc import DatabaseError

from course_lib.errors import CourseError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


def affects_everybody(error: Exception) -> bool:
    """nbgrader and `write_atomically` each raise an error of their own while they handle it."""
    return any(
        isinstance(each, DatabaseError) or (isinstance(each, OSError) and each.errno in NO_ROOM)
        for each in (error, error.__context__)
    )


@contextmanager
def disk_errors_named(out: Path) -> Iterator[None]:
    was_disabled, app_log.disabled = app_log.disabled, True  # nbgrader logs whole tracebacks
    try:
        yield
    except OSError as error:
        raise _unusable(error.filename or out, error.strerror or error) from error
    except InvalidEntry as error:
        cause = getattr(error.__context__, "orig", error)
        raise _unusable(f"the gradebook in {out}", cause) from error
    finally:
        app_log.disabled = was_disabled


def _unusable(what: object, cause: object) -> CourseError:
    return CourseError(f"Could not use {what}: {cause}. Put that right, and grade again.")
