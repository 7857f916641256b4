import gzip
import hashlib
import threading
import unicodedata
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from course_lib import CourseError, load_corpus
from course_lib.data import downloads, shakespeare, unpacking
from course_lib.data import multi30k as source

ENGLISH, GERMAN = ["A girl runs.", "", "It is big."], ["Ein Mädchen läuft.", "Ja.", "Es ist groß."]
PAIRS = list(zip(ENGLISH, GERMAN, strict=True))


def write(folder, german, name="train.de"):
    (folder / "train.en").write_text("\n".join(ENGLISH) + "\n")
    (folder / name).write_bytes(german)
    return folder


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(GERMAN).encode(),
        "\r\n".join([*GERMAN, "", ""]).encode("utf-8-sig"),
        "\r".join([*GERMAN, ""]).encode(),
        *("\r\n".join(GERMAN).encode(name) for name in ("utf-16", "utf-16-le", "cp1252")),
        unicodedata.normalize("NFD", "\n".join(GERMAN)).encode(),
        *("\n".join(GERMAN).replace(" ", s).encode() for s in "\r\x85\u2028\t\xa0\x0c"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_pairs(tmp_path, content):
    assert load_corpus(write(tmp_path, content)).train == PAIRS


def test_gzip(tmp_path):
    content = gzip.compress("\n".join(GERMAN).encode())
    assert load_corpus(write(tmp_path, content, "train.de.gz")).train == PAIRS


def test_an_empty_last_sentence_keeps_the_files_aligned(tmp_path):
    assert load_corpus(write(tmp_path, b"Eins\nZwei\n\n")).train[-1] == ("It is big.", "")


@pytest.mark.parametrize(
    ("content", "name", "words"),
    [
        (b"", "train.de", "has 3 lines but .* has 0"),
        (b"Eins\nZwei\n", "train.de", "has 3 lines but .* has 2"),
        ("Tür\nÖl\nSüß".encode()[:-1], "train.de", "line 3: not UTF-8"),
        (b"Hallo\nJa\0\nJa", "train.de", "line 2: a NUL character is not text"),
        (gzip.compress(b"a\nb\nc\n", mtime=0)[:-6], "train.de.gz", "Could not read"),
        (b"a\nb\nc\n", "train.fr", "only one of train.en and train.de"),
        (gzip.compress(b"a" * 2000, mtime=0), "train.de.gz", "limit of 1,000 bytes"),
    ],
)
def test_a_bad_file_is_named(tmp_path, monkeypatch, content, name, words):
    monkeypatch.setattr(unpacking, "MAX_FILE_BYTES", 1000)
    with pytest.raises(CourseError, match=words):
        load_corpus(write(tmp_path, content, name), "en-de")


@pytest.mark.parametrize(
    ("name", "pair", "words"),
    [
        ("multi3Ok", "en-de", "No corpus at multi3Ok"),
        ("multi30k", "en-es", "not 'es'"),
        ("builtin", "en-fr", "en-de only"),
        ("builtin", "german", "like en-de"),
    ],
)
def test_a_corpus_that_does_not_exist_is_never_replaced_by_another(name, pair, words):
    with pytest.raises(CourseError, match=words):
        load_corpus(name, pair)


def test_the_builtin_corpus_is_labelled_synthetic(builtin):
    assert builtin.label == "builtin en-de (synthetic)"


def test_the_real_multi30k(multi30k):
    assert [len(multi30k.split(name)) for name in ("train", "val", "test")] == [29_000, 1014, 1000]


@pytest.fixture
def published(tmp_path, monkeypatch):
    """A stand-in for the authors' repository, on loopback. Yields the folder that it serves."""
    folder = tmp_path / "published" / "multi30k"
    folder.mkdir(parents=True)
    checksums = {}
    for name in source.SHA256:
        content = gzip.compress("\n".join(GERMAN if ".de." in name else ENGLISH).encode())
        (folder / name).write_bytes(content)
        checksums[name] = hashlib.sha256(content).hexdigest()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    monkeypatch.setattr(source, "BASE_URL", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setattr(source, "SHA256", checksums)
    monkeypatch.setattr(downloads, "cache_folder", lambda corpus: tmp_path / "cache" / corpus)
    monkeypatch.delenv("COURSE_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield folder
    server.shutdown()
    server.server_close()


def test_a_download_shows_the_terms_and_is_then_cached(published, capsys):
    assert load_corpus("multi30k").test == PAIRS
    assert "non-commercial research and education" in capsys.readouterr().err
    for file in published.iterdir():
        file.unlink()
    assert load_corpus("multi30k").test == PAIRS


def test_shakespeare_is_downloaded_checked_and_split_nine_to_one(published, monkeypatch):
    (published / "input.txt").write_bytes(plays := b"To be.\n" * 90 + b"Or not\n" * 10)
    monkeypatch.setattr(shakespeare, "URL", source.BASE_URL + "input.txt")
    with pytest.raises(CourseError, match=r"(?s)wrong checksum.*FOLDER/shakespeare"):
        shakespeare.load_shakespeare()
    monkeypatch.setattr(shakespeare, "SHA256", hashlib.sha256(plays).hexdigest())
    assert shakespeare.load_shakespeare() == {"train": "To be.\n" * 90, "test": "Or not\n" * 10}


def test_a_damaged_cache_is_fetched_again(published):
    load_corpus("multi30k")
    (downloads.cache_folder("multi30k") / "val.de.gz").write_bytes(b"half")
    assert load_corpus("multi30k").val == PAIRS


def test_course_data_comes_first_and_is_checked(published, monkeypatch):
    monkeypatch.setenv("COURSE_DATA", str(published.parent))
    assert load_corpus("multi30k", "de-en").train[0] == PAIRS[0][::-1]
    assert not downloads.cache_folder("multi30k").exists()
    (published / "val.de.gz").write_bytes(b"other")
    with pytest.raises(CourseError, match=r"val\.de\.gz is not the published file"):
        load_corpus("multi30k")


@pytest.mark.parametrize("fault", ["dead link", "wrong content"])
def test_a_failed_download_says_how_to_go_on(published, fault):
    (published / "train.en.gz").unlink()
    if fault == "wrong content":
        (published / "train.en.gz").write_text("<html>Sign in to this network</html>")
    with pytest.raises(CourseError, match=r"(?s)train\.en\.gz.*COURSE_DATA.*--corpus builtin"):
        load_corpus("multi30k")
    assert not list(downloads.cache_folder("multi30k").iterdir())
