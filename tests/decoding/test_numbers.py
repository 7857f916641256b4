import pytest

from course_lib.decoding.numbers import lost_numbers, repair_numbers


@pytest.mark.parametrize(
    ("source", "translation", "language"),
    [
        ("2 dogs, the 3rd day", "Zwei Hunde, der dritte Tag", "de"),
        ("3.5 or 1,000 at 10:30", "3,5 oder 1000 um 10.30", "de"),
        ("12,500 and 21", "12 500 et vingt-et-un", "fr"),
        ("bus 7 100 times", "100 Mal Bus 7", "de"),
        ("241", "۲۴۱", "fa"),
        ("2 dogs", "两只狗", "zh"),
        ("2 dogs", "du hundoj", "a language with no rules"),
    ],
)
def test_another_way_to_write_a_number_is_no_loss(source, translation, language):
    assert lost_numbers(source, translation, language) == []
    assert repair_numbers(source, translation, ("en", language)) == translation


@pytest.mark.parametrize(
    ("source", "translation", "repaired"),
    [
        ("number 241", "Nummer 24.", "Nummer 241."),
        ("20 and 3", "201 und drei", "20 und drei"),
        ("118 and 742", "74 und 18", "742 und 118"),
        ("19.99", "1999", "19,99"),
        ("12,500", "12,50", "12.500"),
    ],
)
def test_a_mangled_number_is_put_right(source, translation, repaired):
    assert repair_numbers(source, translation, ("en", "de")) == repaired
    assert lost_numbers(source, repaired, "de") == []


@pytest.mark.parametrize(
    ("source", "translation", "lost"),
    [
        ("365 people", "Drei Personen", ["365"]),
        ("3 dogs", "Zwei Hunde", ["3"]),
        ("10 dogs", "dreizehn Hunde", ["10"]),
        ("241 dolls", "zwei41 Puppen", ["241"]),
        ("241 or 245", "24", ["241", "245"]),
        ("241", "24 oder 41", ["241"]),
        ("at 1 pm", "um 13 Uhr", ["1"]),
        ("2,000,000 dogs", "2 Millionen Hunde", ["2,000,000"]),
    ],
)
def test_a_doubtful_case_is_not_touched_but_reported(source, translation, lost):
    assert repair_numbers(source, translation, ("en", "de")) == translation
    assert lost_numbers(source, translation, "de") == lost
