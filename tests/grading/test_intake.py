"""Finding each student's notebook."""

import io
import json
import tarfile
import zipfile
from types import SimpleNamespace

import pytest

from course_lib.checks.notebooks.plan import make_plan
from course_lib.errors import CourseError
from course_lib.grading.intake import archives
from course_lib.grading.intake.download import open_download
from course_lib.grading.intake.submission import read_submission

CLASS = [
    "ada.ipynb",
    "李雷/hw1 (1).ipynb",
    "李雷/notes.txt",
    "李雷/.ipynb_checkpoints/hw1-checkpoint.ipynb",
    "sam/01-attention/01-attention.ipynb",
    "twice/a.ipynb",
    "twice/b.ipynb",
    "wrong.pdf",
    "__MACOSX/._ada.ipynb",
    ".DS_Store",
]


def notebook(name, source=None):
    """Each holds its own file's name, to show which was chosen."""
    source = source or f"softmax = {name.rpartition('.')[0][-1:]!r}"
    cells = [{"cell_type": "code", "source": source}]
    return json.dumps({"cells": cells, "metadata": {"course": {"assignment": "01-attention"}}})


def make_zip(folder, names, called="class.zip"):
    with zipfile.ZipFile(folder / called, "w") as archive:
        for name in names:
            archive.writestr(name, notebook(name) if name.endswith(".ipynb") else "text")
    return folder / called


def read(path, known=()):
    tests = ["softmax", "causal_mask"]
    key = SimpleNamespace(assignment="01-attention", plan=lambda work: make_plan(work, tests, {}))
    with open_download(path, key.assignment, lambda name: name in known) as (students, _):
        return [read_submission(each, key) for each in students]


def outcomes(path, known=()):
    found = {}
    for each in read(path, known):
        name = each.student.name + " late" * each.arrival.marked_late
        found[name] = each.problem or each.notebook.cells[0].source[-2]
    return found


@pytest.mark.parametrize("form", ["folder", "zip", "zip of a folder", "zip from Windows"])
def test_every_form_gives_the_same_class(tmp_path, form):
    names = {
        "zip of a folder": [f"week 1/{name}" for name in CLASS],
        "zip from Windows": [name.replace("/", "\\") for name in CLASS],
    }
    path = make_zip(tmp_path, names.get(form, CLASS))
    if form == "folder":
        with zipfile.ZipFile(path) as archive:
            archive.extractall(path := tmp_path / "class")
    assert outcomes(path) == {
        "ada": "a",
        "sam": "n",
        "李雷": ")",
        "twice": "More than one notebook was submitted: a.ipynb, b.ipynb.",
        "wrong": "No .ipynb notebook was submitted: wrong.pdf.",
    }


CANVAS = {
    "müllerzoë_11_501_a.ipynb": None,
    "müllerzoë_11_777_a-1.ipynb": {"müllerzoë (11)": "1"},
    "müllerzoë_11_502_notes.pdf": None,
    "李雷_LATE_12_503_hw_1_2_b.ipynb": {"李雷 (12) late": "b"},
    "leeann_13_504_c.ipynb": {"leeann (13)": "c"},
    "leeann_14_505_d.ipynb": {"leeann (14)": "d"},
    "LATE_anon_x7Kq2_506_e.ipynb": {"student (anon_x7Kq2) late": "e"},
    "anon_12345_507_f.ipynb": {"student (anon_12345)": "f"},
    "two_15_508_g.ipynb": None,
    "two_15_509_h.ipynb": {"two (15)": "More than one notebook was submitted: g.ipynb, h.ipynb."},
    "typed_16_text.html": {"typed (16)": "No .ipynb notebook was submitted: text.html."},
    "emailed.ipynb": {"emailed": "d"},
    "index.html": None,
}
MOODLE = {
    "Zoe\u0308 Müller_21_assignsubmission_file/a.ipynb": {"Zoë Müller (21)": "a"},
    "李 雷_22_assignsubmission_file_/b.ipynb": {"李 雷 (22)": "b"},
    "李 雷_22_assignsubmission_onlinetext_/onlinetext.html": None,
    "محمد علي_23_assignsubmission_file_c.ipynb": {"محمد علي (23)": "c"},
    "A_1 B_24_assignsubmission_file_week_1_2_d.ipynb": {"A_1 B (24)": "d"},
}


@pytest.mark.parametrize("files", [CANVAS, MOODLE], ids=["canvas", "moodle"])
@pytest.mark.parametrize("form", ["zip", "unpacked", "zipped again"])
def test_a_platforms_names_are_recognised(tmp_path, files, form):
    path = make_zip(tmp_path, [name if form == "zip" else f"week 1/{name}" for name in files])
    if form == "unpacked":
        with zipfile.ZipFile(path) as archive:
            archive.extractall(path := tmp_path / "class")
    assert outcomes(path) == {k: v for each in files.values() for k, v in (each or {}).items()}


def test_a_name_in_utf8_is_read_even_if_the_zip_does_not_say_so(tmp_path):
    path = make_zip(tmp_path, ["zoXY_1_2_a.ipynb"])
    path.write_bytes(path.read_bytes().replace(b"zoXY", "zoë".encode()))
    assert list(outcomes(path)) == ["zoë (1)"]


def test_two_versions_of_one_students_file_are_not_two_students(tmp_path):
    [(name, outcome)] = outcomes(make_zip(tmp_path, ["ada.ipynb", "ada (1).ipynb"])).items()
    assert name == "ada" and "More than one" in outcome


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_time_stamp_may_have_been_saved_on_windows(tmp_path, encoding):
    (tmp_path / "ada").mkdir()
    (tmp_path / "ada/a.ipynb").write_text(notebook("a.ipynb"))
    (tmp_path / "ada/timestamp.txt").write_text("2027-03-01 22:15:00 UTC", encoding)
    assert read(tmp_path)[0].arrival.stamp == "2027-03-01 22:15:00 UTC"


def test_a_student_cannot_upload_their_own_time_stamp(tmp_path):
    names = [f"Ada_1_assignsubmission_file/{name}" for name in ["a.ipynb", "timestamp.txt"]]
    assert read(make_zip(tmp_path, names))[0].arrival.stamp == ""


@pytest.mark.parametrize(
    "files",
    [
        ["01-attention.ipynb"],
        ["01-attention-final.ipynb", "notes.pdf"],
        ["01-attention.ipynb", "01-attention (1).ipynb"],
        ["01-attention.ipynb", "01-attention-Copy1.ipynb", "Untitled.ipynb"],
        ["draft.ipynb", "hw1_final (2).ipynb"],
        ["01-attention.ipynb", "attention-ada-v2.ipynb"],
        ["first.ipynb", "second.ipynb", "timestamp.txt"],
        ["01-attention/work.ipynb", "01-attention/timestamp.txt", "hw0/hw0.ipynb"],
        ["01-attention/01-attention.ipynb", "02-multi-head/02-multi-head.ipynb"],
    ],
)
def test_a_class_of_one_keeps_its_student(tmp_path, files):
    assert list(outcomes(make_zip(tmp_path, [f"ada/{name}" for name in files]))) == ["ada"]
    assert list(outcomes(make_zip(tmp_path, files, "ada.zip"))) == ["ada"]
    with zipfile.ZipFile(tmp_path / "ada.zip") as archive:
        archive.extractall(tmp_path / "ada")
    assert list(outcomes(tmp_path / "ada")) == ["ada"]


def test_a_zip_with_a_known_students_name_is_theirs_whatever_it_holds(tmp_path):
    path = make_zip(tmp_path, ["monday.ipynb", "tuesday.ipynb"], "ada.zip")
    assert list(outcomes(path, known=["ada"])) == ["ada"]
    path = make_zip(tmp_path, ["ada.ipynb", "sam.ipynb"], "ada.zip")
    assert list(outcomes(path, known=["ada", "sam"])) == ["ada", "sam"]


@pytest.mark.parametrize(("called", "folder"), [("ada", ""), ("ada", "hw1/"), ("class", "ada/")])
def test_a_zip_that_could_be_one_students_or_a_class_is_refused(tmp_path, called, folder):
    (tmp_path / "given").mkdir()
    names = [f"{folder}{day}.ipynb" for day in ["monday", "friday1"]]
    path = make_zip(tmp_path / "given", names, f"{called}.zip")
    with pytest.raises(CourseError, match="one student's work, or a class"):
        outcomes(path)
    assert list(outcomes(path, known=["monday"])) == ["friday1", "monday"]
    path.rename(path.with_name("ada.zip"))
    assert list(outcomes(path.parent)) == ["ada"]


def test_an_nbgrader_courses_other_assignments_give_no_time_and_no_student(tmp_path):
    for folder, day in [("ada/01-attention", 1), ("ada/ps1", 9), ("sam/ps1", 9), ("kim/05-x", 9)]:
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "work.ipynb").write_text(notebook("work.ipynb"))
        (tmp_path / folder / "timestamp.txt").write_text(f"2027-03-0{day} 09:00:00 UTC")
    [ada] = read(tmp_path)
    assert (ada.arrival.stamp, ada.arrival.other_files) == ("2027-03-01 09:00:00 UTC", [])


def test_a_time_stamp_that_cannot_be_opened_affects_only_its_student(tmp_path):
    for name in ["ada", "sam"]:
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.ipynb").write_text(notebook("a.ipynb"))
    (tmp_path / "ada/timestamp.txt").symlink_to(tmp_path / "absent")
    found = outcomes(tmp_path)
    assert "Cannot read timestamp.txt" in found["ada"] and found["sam"] == "a"


@pytest.mark.parametrize("folder", ["", "class/"])
@pytest.mark.parametrize(
    "students",
    [
        ["ada_224_01_attention", "sam_224_01_attention"],
        ["ada_20270301_101500_work", "kim_20270302_080000_work", "sam_20270301_113000_work"],
        ["01-attention-ada", "01-attention-sam"],
        ["01-attention", "sam"],
        ["hw1_1020", "hw1_1021"],
        ["7", "8"],
    ],
)
def test_no_way_of_naming_files_merges_two_students(tmp_path, folder, students):
    names = [f"{folder}{student}.ipynb" for student in students]
    assert outcomes(make_zip(tmp_path, names)) == {name: name[-1] for name in students}


def test_files_that_only_look_like_canvass_leave_the_real_ones_as_they_are(tmp_path):
    real = ["kim_LATE_7_70_a.ipynb", "lee_8_80_b.ipynb", "max_9_90_c.ipynb"]
    found = outcomes(make_zip(tmp_path, [*real, "ada_224_01_d.ipynb", "sam_224_01_e.ipynb"]))
    assert list(found) == ["ada_224_01_d", "kim (7) late", "lee (8)", "max (9)", "sam_224_01_e"]


@pytest.mark.parametrize(
    ("files", "others"),
    [
        (["a.ipynb"], []),
        (["a.ipynb", "answers.pdf"], ["answers.pdf"]),
        (["a.ipynb", "b.ipynb"], ["a.ipynb", "b.ipynb"]),
        (["damaged.zip"], ["damaged.zip"]),
    ],
)
def test_the_files_beside_a_students_one_notebook_are_listed(tmp_path, files, others):
    path = make_zip(tmp_path, ["sam.ipynb", *(f"ada/{name}" for name in files)])
    assert read(path)[0].arrival.other_files == others


def test_a_zipped_or_renamed_notebook_is_not_another_file(tmp_path):
    (tmp_path / "ada").mkdir()
    make_zip(tmp_path / "ada", ["a.ipynb"])
    (tmp_path / "sam.ipynb.json").write_text(notebook("a.ipynb"))
    assert [each.arrival.other_files for each in read(tmp_path)] == [[], []]


def upload(folder, number, name, source):
    """A file of one student's on Canvas, packed as its name says."""
    path, content = folder / f"ada_7_{number}_{name}", notebook(name, source).encode()
    if name.endswith(".zip"):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("hw.ipynb", content)
    elif name.endswith(".gz"):
        with tarfile.open(path, "w:gz") as archive:
            member = tarfile.TarInfo("hw/hw.ipynb")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    else:
        path.write_bytes(content)


@pytest.mark.parametrize(
    "names",
    [
        ["hw.ipynb", "hw-1.ipynb", "hw-2.ipynb"],
        ["hw.v2.ipynb", "hw-1.v2.ipynb"],
        ["hw.ipynb.zip", "hw.ipynb-1.zip"],
        ["hw.ipynb.zip", "hw-1.ipynb.zip"],
        ["hw.tar.gz", "hw.tar-1.gz"],
        ["hw.tar-1.gz"],
    ],
    ids=" ".join,
)
def test_the_upload_that_canvas_renamed_is_graded_wherever_its_number_stands(tmp_path, names):
    for number, name in enumerate(names, 1):
        upload(tmp_path, 100 + number, name, f"softmax = '{number}'")
    assert outcomes(tmp_path) == {"ada (7)": str(len(names))}


UNTOUCHED = "def softmax(scores):\n    raise NotImplementedError()"


@pytest.mark.parametrize(
    ("first", "second", "source", "outcome"),
    [
        ("attention-1.ipynb", "attention-2.ipynb", UNTOUCHED, "1"),
        ("attention.ipynb", "attention-1.ipynb", UNTOUCHED, "1"),
        ("attention-1.ipynb", "attention-2.ipynb", "softmax = '2'", "More than one"),
        ("attention.ipynb", "attention-2.ipynb", "causal_mask = '2'", "More than one"),
        ("attention.ipynb", "attention.ipynb", "softmax = '2'", "More than one"),
    ],
)
def test_a_students_own_numbers_are_no_resubmission(tmp_path, first, second, source, outcome):
    upload(tmp_path, 101, first, "softmax = '1'")
    upload(tmp_path, 102, second, source)
    assert outcomes(tmp_path)["ada (7)"].startswith(outcome)


def test_a_tar_that_is_cut_short_or_too_large_needs_review(tmp_path, monkeypatch):
    upload(tmp_path, 101, "hw.tar.gz", f"softmax = {list(range(50_000))}")
    (tmp_path / "sam_8_102_hw.ipynb").write_text(notebook("m.ipynb"))
    with monkeypatch.context() as patch:
        patch.setattr(archives, "MOST_UNPACKED_BYTES", 10_000)
        assert "over the limit" in outcomes(tmp_path)["ada (7)"]
    path = tmp_path / "ada_7_101_hw.tar.gz"
    path.write_bytes(path.read_bytes()[:50_000])
    assert "damaged archive" in outcomes(tmp_path)["ada (7)"]


def test_an_empty_subfolder_is_a_student_with_nothing_to_grade(tmp_path):
    (tmp_path / "ada.ipynb").write_text(notebook("ada.ipynb"))
    (tmp_path / "sam").mkdir()
    assert "no files" in outcomes(tmp_path)["sam"]


def test_a_damaged_entry_affects_only_its_student(tmp_path):
    path = make_zip(tmp_path, ["ada.ipynb", "sam.ipynb"])
    path.write_bytes(path.read_bytes().replace(b"cells", b"cellz", 1))
    found = outcomes(path)
    assert "Cannot read ada.ipynb" in found["ada"] and found["sam"] == "m"


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["../ada.ipynb"], "leaves its folder"),
        (["/ada.ipynb"], "leaves its folder"),
        (["C:\\ada.ipynb"], "leaves its folder"),
        (["notes.txt"], "holds no .ipynb"),
        ([], "holds no .ipynb"),
    ],
)
def test_a_bad_zip_is_refused(tmp_path, names, cause):
    with pytest.raises(CourseError, match=cause):
        outcomes(make_zip(tmp_path, names))


@pytest.mark.parametrize("limit", ["MOST_FILES", "MOST_UNPACKED_BYTES"])
def test_a_zip_over_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(archives, limit, 2)
    with pytest.raises(CourseError, match="over the limit"):
        outcomes(make_zip(tmp_path, CLASS))


def test_a_path_that_is_no_class_is_refused(tmp_path):
    path = make_zip(tmp_path, CLASS)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(CourseError, match="not a folder or a complete zip"):
        outcomes(path)
