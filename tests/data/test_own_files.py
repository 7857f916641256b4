import bz2
import csv
import gzip
import io
import json
import lzma
import sys
import unicodedata
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pyarrow.parquet
import pytest

from course_lib import CourseError, load_corpus
from course_lib.data import Pair, split_pairs

PAIRS = [
    Pair("Yes, a girl runs.", "Ja, ein Mädchen läuft."),
    Pair("It is big.", "Es ist groß."),
    Pair('He said "no".', 'Er sagte "nein".'),
    Pair('"Stop," she said.', "„Halt“, sagte sie."),
    Pair("I sing; you dance.", "Ich singe; du tanzt."),
    Pair('"Good morning!"', "Guten Morgen!"),
]
ENGLISH, GERMAN = ("\n".join(side) + "\n" for side in zip(*PAIRS, strict=True))
TABS = "".join(f"{source}\t{target}\n" for source, target in PAIRS)
CREDIT = "CC-BY 2.0 (France) Attribution: tatoeba.org #"
CHINESE = "".join(f"It is number {n}.\t这是{n}号。\t{CREDIT}{n}\n" for n in range(4))


def sheet(*top, rows=PAIRS, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows([*top, *rows])
    return text.getvalue()


def objects(make):
    return "".join(json.dumps(make(*pair)) + "\n" for pair in PAIRS)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def load(content, name="pairs.csv", **options):
    return load_corpus(write(name, content), **options)


def splits(corpus):
    return corpus.train, corpus.val, corpus.test


def pairs_of(corpus):
    return {pair for split in splits(corpus) for pair in split}


NUMBERED = [(number, *pair) for number, pair in enumerate(PAIRS)]
NAMED = {
    "codes": sheet(["en", "de"]),
    "semicolons": sheet(["English", "German"], delimiter=";"),
    "names in German": sheet(["Nr", "Englisch", "Deutsch"], rows=NUMBERED),
    "longer names": sheet(["id", "English sentence", "text_de"], rows=NUMBERED),
    "reversed": sheet(["DE", "EN"], rows=[pair[::-1] for pair in PAIRS]),
    "a spreadsheet's tabs": sheet(["en", "de"], delimiter="\t"),
    "all quoted": sheet(["en", "de"], delimiter="\t", quoting=csv.QUOTE_ALL),
    "titles": sheet(["Unit 3, part 1"], ["Saved", "Monday"], [], ["", ""], ["eng", "deu"]),
    "notes": sheet(["en", "de", "Notes"], rows=[(*p, f"Ask about {p[1]}") for p in PAIRS]),
    "joined": sheet(["en", "de"]) + ",\n\n" + sheet(["en", "de"]),
    "a line break": sheet(["en", "de"]).replace("Yes, a girl runs", "Yes, a girl\nruns"),
    "flat JSON": objects(lambda en, de: {"id": "a1", "de": de, "en": en, "note": "Try it."}),
    "nested JSON": objects(lambda en, de: {"id": 1, "translation": {"de": de, "en": en}}),
    "an array": json.dumps([{"en": en, "de": de} for en, de in PAIRS], indent=2),
}
UNNAMED = {
    "tabs": TABS,
    "commas": sheet(),
    "a title": "Unit 3, part 1\n\n" + TABS,
    "roles": sheet(["Back", "Front"], rows=[pair[::-1] for pair in PAIRS]),
    "numbers": sheet(rows=NUMBERED, delimiter=";"),
    "unknown names": sheet(["Zeile", "Satz", "Übersetzung"], rows=NUMBERED),
    "names in Finnish": sheet(["Lause", "Käännös"]),
    "a glossary's names": sheet(["Term", "Definition"]),
    "language tags": sheet(rows=[("eng", en, "deu", de) for en, de in PAIRS], delimiter="\t"),
    "bars": TABS.replace("\t", " ||| "),
    "JSON": objects(lambda en, de: {"translation": de, "text": en}),
}
WAYS_TO_SAVE = [
    str.encode,
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r").encode("utf-16"),
    lambda text: text.rstrip("\n").encode("cp1252"),
    lambda text: bz2.compress(text.encode()),
    lambda text: lzma.compress(text.encode(), preset=0),
    lambda text: gzip.compress(unicodedata.normalize("NFD", text).encode()),
]


@pytest.mark.parametrize("form", NAMED | UNNAMED)
def test_every_form_of_a_table_gives_the_same_splits(form):
    for save in WAYS_TO_SAVE:
        corpus = load(save((NAMED | UNNAMED)[form]))
        assert splits(corpus) == split_pairs(PAIRS)
        assert corpus.label == f"pairs.csv {'en-de' if form in NAMED else 'source-target'}"


@pytest.mark.parametrize(
    ("files", "name", "pair"),
    [
        (["one.txt", "other.txt"], ["one.txt", "other.txt"], "en-de"),
        (["English.txt", "German.txt"], ["German.txt", "English.txt"], "en-de"),
        (["a_en.txt", "a_de.txt"], ("a_en.txt", "a_de.txt"), None),
        (["a.en", "a.de.gz"], "a", None),
        (["a.en", "a.de.xz"], "a.en", None),
        (["a.en", "a.de"], "a.de", "en-de"),
        (["a.en", "a.de"], ".", None),
        (["a.eng", "a.deu"], "a", "en-de"),
    ],
)
def test_ways_to_name_two_aligned_files(files, name, pair):
    for save in WAYS_TO_SAVE:
        write(files[0], ENGLISH)
        write(files[1], save(GERMAN))
        corpus = load_corpus(name, pair)
        assert splits(corpus) == split_pairs(PAIRS) and corpus.label.endswith(" en-de")


@pytest.mark.parametrize(
    ("german", "words"),
    [
        ("Eins\nZwei\n", r"has 3 lines but a\.de has 2(.|\n)*Line 3 of a\.en"),
        ("Eins\n\nZwei\nDrei\n", r"line 2, which is empty only in a\.de"),
    ],
)
def test_unequal_files_are_refused_with_a_line(german, words):
    with pytest.raises(CourseError, match=words):
        load_corpus([write("a.en", "One\nTwo\nThree\n"), write("a.de", german)])


def test_a_last_empty_line_cannot_hide_files_that_are_out_of_step():
    with pytest.raises(CourseError, match=r"a\.de, line 2: empty in this file alone"):
        load_corpus([write("a.en", "One\nTwo\n\n"), write("a.de", "Eins\n\nZwei\n")])


def test_a_folder_gives_its_own_languages():
    write("train.fr", "Oui.\n"), write("train.en", "Yes.\n")
    assert load_corpus(".").train == [("Yes.", "Oui.")]


@pytest.mark.parametrize(
    ("name", "options", "label", "source"),
    [
        ("cmn.txt", {}, "en-zh", "It is"),
        ("cmn (1).txt", {"pair": "zh-en"}, "zh-en", "这是"),
        ("cmn.txt", {"columns": "2,1"}, "zh-en", "这是"),
        ("class.txt", {}, "source-target", "It is"),
        ("class.txt", {"pair": "zh-en"}, "zh-en", "这是"),
    ],
)
def test_an_anki_file(name, options, label, source):
    corpus = load(CHINESE, name, **options)
    assert corpus.label == f"{name} {label}" and corpus.train[0].source.startswith(source)
    assert len(pairs_of(corpus)) == 4 and CREDIT not in str(pairs_of(corpus))


def test_options_choose_among_three_languages():
    table = "en,de,fr\nYes.,Ja.,Oui.\n"
    for options in ({"pair": "fr-de"}, {"columns": "3,2"}, {"columns": "FR, de"}):
        corpus = load(table, **options)
        assert (corpus.label, corpus.train) == ("pairs.csv fr-de", [("Oui.", "Ja.")])


@pytest.mark.parametrize("separator", "\t;,")
@pytest.mark.parametrize("closing", [('Four"', "Vier"), ("Four", 'Vier"'), ("Four", "Vier")])
@pytest.mark.parametrize("opening", [('"Two', "Zwei"), ("Two", '"Zwei')])
def test_stray_quotes_swallow_no_lines(separator, opening, closing):
    pairs = [("One", "Eins"), opening, ("Three", "Drei"), closing, ("Five", "Fünf")]
    assert pairs_of(load("\n".join(map(separator.join, pairs)))) == set(pairs)


@pytest.mark.parametrize("separator", "\t;,")
def test_separators_inside_sentences_are_not_taken_for_the_files(separator):
    pairs = [("French, please; now", "Französisch, bitte"), ("a; b, c", "d, e"), ("f, g", "h")]
    assert pairs_of(load(sheet(rows=pairs, delimiter=separator))) == set(pairs)


def test_a_file_of_the_same_name_is_not_taken_for_a_translation():
    write("pairs.log", "Saved.\n" * 6)
    assert splits(load(TABS, "pairs.dat")) == split_pairs(PAIRS)


def test_words_that_are_also_codes_stay_in_a_list_of_words():
    pairs = [("English", "Englisch"), ("It", "Es"), ("No", "Nein"), ("French", "Französisch")]
    assert pairs_of(load(sheet(rows=pairs))) == set(pairs)


def test_the_report_names_every_dropped_row(capsys):
    good = "".join(f"Line {n}\x1b.,Zeile {n}.\n" for n in range(10))
    corpus = load(f"Unit 3\nen,de\nYes.,Ja.\nNo.,\nYes.,Ja.\nOh, no.,Ach.\n{good}")
    assert corpus.reading.dropped == {
        "above the table": [1],
        "with an empty side": [4],
        "repeating an earlier pair": [5],
        "with too many commas to tell the columns apart": [6],
    }
    report = capsys.readouterr().err
    assert "line 3: Yes.  ->  Ja." in report and "1 with an empty side: line 4" in report
    assert "11 pairs (9 train, 1 val, 1 test)" in report and "\x1b" not in report


@pytest.mark.parametrize("text", ["groß", "Öl für 5 €", "Hyvää päivää", "Não há informações"])
def test_a_short_windows_file_is_read_and_the_choice_is_shown(text, capsys):
    assert load(f"Word;{text}".encode("cp1252"), verbose=False).train == [("Word", text)]
    assert f"as windows-1252: Word;{text}" in capsys.readouterr().err


OLD_ENCODINGS = {
    "cp1250": "Dziewczynka trzyma żółtą piłkę.",
    "cp1254": "Çocuklar dışarıda oynuyor, değil mi?",
    "cp1251": "Привет",
    "gb18030": "我们去学校",
}


@pytest.mark.parametrize(("encoding", "text"), OLD_ENCODINGS.items())
def test_an_old_encoding_gives_the_right_letters(encoding, text):
    assert load(f"Hello;{text}".encode(encoding)).train == [("Hello", text)]


def test_with_an_old_chardet_an_old_encoding_must_be_named(monkeypatch):
    monkeypatch.setattr("course_lib.data.text.version", lambda package: "5.2.0")
    table = f"en;pl\nHello;{OLD_ENCODINGS['cp1250']}"
    with pytest.raises(CourseError, match=r"line 2: not UTF-8.*encoding="):
        load(table.encode("cp1250"))
    assert load(table.encode("cp1250"), encoding="cp1250") == load(table.encode("utf-16"))


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("\nen,de,fr\nYes.,Ja.,Oui.", {}, "line 2: .*pair='en-de'"),
        ("en,de,de\nYes.,Ja.,Doch.", {"pair": "en-de"}, "line 1: .*columns='1,2'"),
        ("Yes.\tJa.\tOui.\nNo.\tNein.\tNon.", {}, "line 1: it is not clear.*columns='1,2'"),
        ("1\tYes.\n2\tNo.", {}, "line 1: it is not clear"),
        ("en,de\nYes.,Ja.\nOh, no.,Ach.", {}, "line 3: 3 cells.*double quotes"),
        ("Yes.\tJa.\nGo.\tGeh.\nNo.\tNein.\tRude", {}, "line 3: 3 cells.*columns='1,2'"),
        ("en,de\nYes.,Ja.", {"pair": "en-fr"}, "line 1: .*don't seem to be en-fr"),
        (CHINESE, {"pair": "en-de"}, "line 1: .*don't seem to be en-de"),
        ("en,de\nYes.,Ja.", {"columns": "1,3"}, "line 1: no column is called '3'"),
        ("en,de\nYes.,", {}, "line 1: no row has text in both"),
        ("Yes.\nNo, never.\nGo.", {}, "line 1: expected a sentence and its translation"),
        ('{"en": "Yes.", "de": "Ja."}\n{"en": "No.\n{}', {}, "line 2: not valid JSON"),
        ('{"en": "Yes.", "de": "Ja."}\n"No."', {}, "line 2: expected an object"),
        ('{"en": "Yes."}', {}, "line 1: a pair needs two columns"),
        ("en;de\nbig;groß\n".encode() + "for;für".encode("cp1252"), {}, "line 3: not UTF-8"),
        (b"PK\x03\x04\x14\x00", {}, 'workbook.*"CSV UTF-8"'),
        (b"\xd0\xcf\x11\xe0\xa1", {}, "old or password-protected office document"),
        (b"\x28\xb5\x2f\xfd\0", {}, "Zstandard. Unpack it"),
        (b"PK\x03\x04xl/workbook.xml", {}, "an Excel workbook, but damaged"),
        (b"PAR1\x15\x04", {}, "a Parquet table, but damaged"),
        ("<?xml version='1.0'?><xliff/>", {}, "XML that is not TMX"),
        ("<tmx><body></tmx>", {}, "not valid TMX"),
        (" \n", {}, "is empty"),
    ],
)
def test_an_unclear_file_is_refused_with_its_line_and_the_remedy(content, options, words):
    with pytest.raises(CourseError, match=rf"(?s)pairs\.csv,? .*{words}"):
        load(content, **options)


def test_the_manuals_example_prints_what_the_manual_shows():
    page = (Path(__file__).parents[2] / "book/reference/own-data.md").read_text(encoding="utf-8")
    rows = "1;It is raining.;Es regnet.\n2;The door is open.;Die Tür ist offen.\n3;Why?;\n"
    write(
        "unit6.csv", f"Unit 6\n\nNo;English;German\n{rows}4;I have two cats.;Ich habe zwei Katzen."
    )
    names = {}
    exec(page.partition("```python")[2].partition("```")[0], names)
    assert names["corpus"].summary() in page and names["by_number"] == names["corpus"]
    assert names["backwards"].test == [pair[::-1] for pair in names["corpus"].test]


def test_a_word_list_in_lower_case_keeps_its_first_rows():
    rows = [("I", "ich"), ("you", "du"), ("he", "er"), ("it", "es"), ("dog", "Hund")]
    assert sorted(pairs_of(load(sheet(rows=rows)))) == sorted(rows)


@pytest.mark.parametrize("header", ["Source (German),Target (English)", "source_de,target_en"])
def test_a_header_that_gives_both_roles_and_languages(header):
    content = f"{header}\nEs regnet.,It rains.\n"
    as_written, turned = load(content), load(content, pair="en-de")
    assert (as_written.source_language, as_written.train) == ("de", [("Es regnet.", "It rains.")])
    assert (turned.source_language, turned.train) == ("en", [("It rains.", "Es regnet.")])


def test_the_files_name_gives_the_languages_that_its_header_does_not():
    corpus = load("Front\tBack\nIt rains.\tEs regnet.\n", "cards.en-de.tsv", pair="de-en")
    assert corpus.train == [("Es regnet.", "It rains.")]


@pytest.mark.parametrize("named", ["lessons.fr", "lessons.de"])
def test_a_named_file_is_the_source_or_is_refused(named):
    for language, text in {"en": "Hello.", "de": "Hallo.", "fr": "Salut."}.items():
        write(f"lessons.{language}", text)
    with pytest.raises(CourseError, match="several possible partners"):
        load_corpus(named)
    assert load_corpus("lessons.fr", "fr-en").train == [("Salut.", "Hello.")]


def test_a_tilde_can_start_a_files_name_or_stand_for_a_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert load(TABS, "~unit.tsv").train == load_corpus("~/~unit.tsv").train
    monkeypatch.setattr("pwd.getpwnam", lambda name: SimpleNamespace(pw_dir=str(tmp_path)))
    assert load_corpus("~teacher/~unit.tsv").train == load_corpus("~/~unit.tsv").train


@pytest.mark.parametrize(
    "name",
    [
        "Sentence pairs in English-German - 2026-03-12.tsv",
        "Satzpaare Englisch-Deutsch - 2026-03-12 (1).tsv",
        "english_to_german.tsv",
        "tatoeba_eng_deu_2026.tsv",
    ],
)
def test_the_languages_are_found_anywhere_in_a_files_name(name):
    content = "".join(f"{n}\t{en}\t{n + 50}\t{de}\n" for n, en, de in NUMBERED)
    for options in ({"pair": "de-en"}, {"columns": "4,2"}):
        corpus = load(content, name, **options)
        assert corpus.source_language == "de" and pairs_of(corpus) == {p[::-1] for p in PAIRS}


def test_ankis_settings_are_obeyed_and_are_not_pairs():
    top = "#separator:tab\n#html:false\n#columns:Back\tFront\n"
    backwards = sheet(rows=[pair[::-1] for pair in PAIRS], delimiter="\t")
    assert pairs_of(load(top + backwards, "deck.txt")) == set(PAIRS)
    top = "#separator:tab\n#html:true\n#guid column:1\n#deck column:2\n#tags column:5\n"
    card = "f;Qx\tMy deck\tA <b>b</b>ig&nbsp;dog\tEin großer<br>Hund[sound:a.mp3]\tanimals\n"
    assert load(top + card, "deck.txt").train == [("A big dog", "Ein großer Hund")]


@pytest.mark.parametrize("separator", "\t;,")
@pytest.mark.parametrize("line", ["Zeile, {}", "Zeile {},", "Zeile {}\n", 'Zeile "{}"; ja'])
def test_a_quoted_cell_of_many_lines_is_one_sentence(separator, line):
    cell = "\n".join(line.format(number) for number in range(25))
    for others in ([], PAIRS):
        text = sheet(rows=[("A poem", cell), *others], delimiter=separator)
        assert pairs_of(load(text)) == {("A poem", " ".join(cell.split())), *others}


def test_a_first_row_that_may_be_codes_or_a_pair_is_asked_about():
    content = "it,es\ndog,Hund\n"
    with pytest.raises(CourseError, match=r"(?s)line 1: 'it' and 'es' may name.*pair='it-es'"):
        load(content)
    assert pairs_of(load(content, pair="en-de")) == {("it", "es"), ("dog", "Hund")}
    assert pairs_of(load(content, pair="es-it")) == {("Hund", "dog")}
    assert ("it", "es") in pairs_of(load(sheet(["it", "es"]), pair="en-de"))
    assert load("es,ja\nperro,犬です\n").label == "pairs.csv es-ja"


def workbook(*sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        page = book.create_sheet()
        for row in rows:
            page.append(list(row))
    book.save(content)
    return content.getvalue()


def parquet(pairs):
    content = io.BytesIO()
    records = [{"id": 1, "translation": {"de": de, "en": en}} for en, de in pairs]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), content)
    return content.getvalue()


def tmx():
    units = "".join(
        f'<tu><tuv xml:lang="de-DE"><note>Gut</note><seg>{de}</seg></tuv><tuv xml:lang="EN-GB">'
        f"<seg><bpt i='1'>&lt;b></bpt>{en}<ept i='1'>&lt;/b></ept></seg></tuv></tu>\n"
        for en, de in PAIRS
    )
    top = '<?xml version="1.0" encoding="UTF-16"?>\n<!DOCTYPE tmx SYSTEM "tmx14.dtd">\n'
    return f"{top}<tmx><header/><body>{units}</body></tmx>".encode("utf-16")


def test_workbooks_parquet_and_tmx_give_the_same_splits():
    files = {
        "a.xlsx": workbook([["Unit 3"], [], ["No", "English", "German"], *NUMBERED], [["Notes"]]),
        "a.parquet": parquet(PAIRS),
        "a.tmx.gz": gzip.compress(tmx()),
    }
    for name, content in files.items():
        corpus = load(content, name)
        assert (corpus.label, splits(corpus)) == (f"{name} en-de", split_pairs(PAIRS))


def test_a_workbook_with_two_tables_is_not_read_in_part():
    with pytest.raises(CourseError, match="tables in 2 sheets"):
        load(workbook(PAIRS[:3], PAIRS[3:]), "a.xlsx")


def test_a_missing_library_is_named(monkeypatch):
    content = workbook(PAIRS)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(CourseError, match=r"an Excel workbook.*pip install openpyxl"):
        load(content, "a.xlsx")


READY_MADE = PAIRS[:3], PAIRS[3:5], PAIRS[5:]


@pytest.mark.parametrize("pattern", ["{}.{}", "{}.de-en.{}", "{}_{}.txt", "opus.de-en-{}.{}"])
@pytest.mark.parametrize("val", ["val", "valid", "dev"])
def test_a_folder_of_aligned_splits_under_their_usual_names(pattern, val):
    for split, pairs in zip(("train", val, "test"), READY_MADE, strict=True):
        for language, sentences in zip(("en", "de"), zip(*pairs, strict=True), strict=True):
            write(pattern.format(split, language), "\n".join(sentences))
            write(pattern.format(f"{split}.bpe", language), "Not th@@ ese")
    assert splits(load_corpus(".")) == READY_MADE


@pytest.mark.parametrize(
    ("pattern", "save"),
    [
        ("{}.json", lambda pairs: json.dumps([{"de": de, "en": en} for en, de in pairs])),
        ("{}.csv", lambda pairs: sheet(["en", "de"], rows=pairs)),
        ("{}-00000-of-00001.parquet", parquet),
    ],
)
def test_a_folder_with_a_table_for_each_split(pattern, save):
    write("README.md", "Three splits."), write("train.py", "pass")
    for split, pairs in zip(("train", "validation", "test"), READY_MADE, strict=True):
        write(pattern.format(split), save(pairs))
    corpus = load_corpus(".")
    assert splits(corpus) == READY_MADE and corpus.label.endswith(" en-de")


def test_two_files_for_one_split_are_not_chosen_between():
    write("train.csv", sheet()), write("test_a.csv", sheet()), write("test_b.csv", sheet())
    with pytest.raises(CourseError, match=r"Both test_a\.csv and test_b\.csv"):
        load_corpus(".")
