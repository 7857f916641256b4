import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from course_lib.delimited import SEPARATORS, read_rows, separator_of
from course_lib.plain_text import decode_text

OLD_ENCODINGS = [
    ("cp1250", "The girl is holding a yellow ball.\tDziewczynka trzyma żółtą piłkę.\n"),
    ("cp1250", "Four men are running across the street.\tČtyři muži běží přes ulici.\n"),
    ("cp1254", "The children are playing outside.\tÇocuklar dışarıda oynuyor, değil mi?\n"),
    ("cp1251", "We are going to school.\tМы идём в школу.\n"),
    ("cp1252", "The door is big.\t„Die Tür ist groß.“\n"),
    ("gb18030", "We are going to school today.\t我们今天去学校。\n"),
]


@pytest.mark.parametrize(("encoding", "text"), OLD_ENCODINGS)
def test_one_line_in_any_encoding_gives_the_right_letters(encoding, text):
    for saved_as in (encoding, "utf-8", "utf-8-sig", "utf-16"):
        assert decode_text(text.encode(saved_as)).text == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_long_file_whose_first_accent_comes_late(encoding):
    text = "A dog runs.\tEin Hund rennt.\n" * 10_000 + "A door.\tEine Tür.\n"
    assert decode_text(text.encode(encoding)).text == text


@pytest.mark.parametrize("text", ["", "é", "ok 👍", "1+AGE- ~{ab~}"])
def test_utf8_is_never_taken_for_anything_else(text):
    assert decode_text(text.encode()) == (text, "utf-8")


@pytest.mark.parametrize("separator", SEPARATORS)
@pytest.mark.parametrize(
    "rows",
    [
        [["Marks, week 3"], [], ["Student", "Mark"], ["Smith, Ann", "7,5"], ["Lee, Bo", "8,25"]],
        [["Yes, he said, twice.", "Ja, sagte er, zweimal."], ['A "no", then.', "Also, nein."]],
        [["en", "de"], ["one, two\n" * 25, "eins, zwei\n" * 25], ["a", "b", "a note"]],
    ],
)
def test_a_table_comes_back_as_it_was_written(separator, rows):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    assert read_rows(text.getvalue()) == rows


@settings(derandomize=True, deadline=None)
@given(st.text("a\"' \t;|,\r\n"))
def test_any_text_has_a_separator(text):
    assert separator_of(text) in SEPARATORS
