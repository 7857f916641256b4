from datetime import datetime

import pytest

from course_lib.errors import CourseError
from course_lib.grading.intake.times import read_stamp, read_worksheet_time


@pytest.mark.parametrize(
    "text",
    [
        "2027-03-01 22:15:00.000000 UTC",
        "2027-03-01 22:15:00",
        "2027-03-01T22:15:00Z",
        "2027-03-01 10:15 PM",
        "2027-03-01 14:15:00 -0800",
        "2027-03-01 23:15:00 +01:00",
        "2027-03-01 23:15:00 Europe/Berlin",
        "Mon Mar  1 22:15:00 UTC 2027",
    ],
)
def test_a_stamp_is_read_in_its_own_zone(text):
    assert read_stamp(text) == datetime(2027, 3, 1, 22, 15)


@pytest.mark.parametrize(
    "text", ["2027-03-01 22:15:00 XST", "01/03/2027 22:15", "noonish", "9" * 99]
)
def test_a_time_that_could_be_misread_is_refused(text):
    for read in (read_stamp, read_worksheet_time):
        with pytest.raises(CourseError, match="Cannot read"):
            read(text)


@pytest.mark.parametrize(
    "text",
    [
        "Monday, 1 March 2027, 10:15 PM",
        "Monday, March 1, 2027, 10:15 PM",
        "Montag, 1. März 2027, 22:15",
        "lunes, 1 de marzo de 2027, 22:15",
        "maanantai, 1. maaliskuuta 2027, 22.15",
        "понедельник, 1 марта 2027, 22:15",
        "2027年03月1日 星期一 22:15",
        "2027-03-01 22:15",
    ],
)
def test_a_worksheets_time_is_read_in_any_language(text):
    assert read_worksheet_time(text) == datetime(2027, 3, 1, 22, 15)
