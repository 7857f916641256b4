"""A folder in which the pairs are already split, as in train.en and train.de, or train.json."""

import re
from pathlib import Path

from course_lib.data.corpus import SPLITS, Corpus, Pair
from course_lib.data.folders import FORMATS, default_pair, files_in
from course_lib.data.own.assembly import SHOWN_PAIRS, read_files
from course_lib.data.own.languages import languages_of_table, meaning
from course_lib.data.report import Reading
from course_lib.data.text import read_pairs
from course_lib.data.unpacking import unpacked_name
from course_lib.errors import CourseError
from course_lib.notices import option

SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
TABLE = ""  # in place of a language, for a file that holds both
SHARD = re.compile(r"-\d+-of-\d+")

Files = dict[tuple[str, str], list[Path]]  # by split and language


def load_ready_made(
    folder: Path, pair: tuple[str, str] | None, columns: str | None, encoding: str | None
) -> Corpus | None:
    """Take the folder's splits as they stand. None if it has none."""
    files: Files = {}
    for file in files_in(folder):
        if split := split_of(file):
            files.setdefault((split, _language(file)), []).append(file)
    tables = [split for split, language in files if language == TABLE]
    languages = sorted({language for _, language in files} - {TABLE})
    if len(tables) > 1 and sum(bool(meaning(language)) for language in languages) < 2:
        return _from_tables(folder, files, pair, columns, encoding)
    # lessons_test.en and lessons_test.de, with nothing beside them, are just two files.
    named_for_splits = any(_words(found[0])[0] in SPLIT_NAMES for found in files.values())
    if len(languages) < 2 or not (named_for_splits or len({split for split, _ in files}) > 1):
        return None
    if columns:
        raise CourseError(f"{folder} has no columns. Choose its languages with {option('pair')}.")
    return _from_aligned(folder, files, pair or default_pair(folder, languages), encoding)


def _from_aligned(
    folder: Path, files: Files, languages: tuple[str, str], encoding: str | None
) -> Corpus:
    splits: dict[str, list[Pair]] = {split: [] for split in SPLITS}
    reading = Reading()
    for split in SPLITS:
        found = [_plainest(files[split, each]) for each in languages if (split, each) in files]
        if len(found) == 1:
            names = " and ".join(f"{split}.{language}" for language in languages)
            raise CourseError(f"{folder} has only one of {names}.")
        if found:
            splits[split] = read_pairs(found[0], found[1], encoding)
            reading.notes.append(f"Read {found[0]} and {found[1]} as {split}.")
    if not any(splits.values()):
        raise CourseError(
            f"No corpus at {folder}: it has no sentences in train.{languages[0]} and "
            f"train.{languages[1]}, or in the same for val or test."
        )
    first = next(filter(None, splits.values()))[:SHOWN_PAIRS]
    reading.first_pairs = [(line, *pair) for line, pair in enumerate(first, start=1)]
    train, val, test = splits.values()
    return Corpus(folder.resolve().name, *languages, train, val, test, reading=reading)


def _from_tables(
    folder: Path,
    files: Files,
    pair: tuple[str, str] | None,
    columns: str | None,
    encoding: str | None,
) -> Corpus:
    splits: dict[str, list[Pair]] = {split: [] for split in SPLITS}
    reading = Reading()
    for split in SPLITS:
        found = files.get((split, TABLE), [])
        are_shards = all(SHARD.search(file.name) for file in found)
        for file in found if are_shards else [_plainest(found)]:
            # The first table settles the direction for the others.
            pair, pairs, reading.parts[file.name] = read_files([file], pair, columns, encoding)
            splits[split] += pairs
    assert pair is not None
    train, val, test = splits.values()
    return Corpus(folder.resolve().name, *pair, train, val, test, reading=reading)


def split_of(file: Path) -> str:
    """The one split that its name mentions, or else nothing."""
    splits = {SPLIT_NAMES[word] for word in _words(file) if word in SPLIT_NAMES}
    return splits.pop() if len(splits) == 1 else ""


def _words(file: Path) -> list[str]:
    return re.split(r"[-_. ]", unpacked_name(file).lower())


def _language(file: Path) -> str:
    """As in train.de, train.de-en.de or train_de.txt."""
    *rest, last = _words(file)
    if last == "txt" and meaning(rest[-1]) and not languages_of_table(file):
        return rest[-1]
    return TABLE if last in FORMATS else Path(unpacked_name(file)).suffix[1:] or TABLE


def _plainest(files: list[Path]) -> Path:
    """train.en comes before train.bpe.en, and val.en before dev.en."""
    ranks = {file: (len(_words(file)), _words(file)[0] not in SPLITS) for file in files}
    best, *as_good = (file for file in files if ranks[file] == min(ranks.values()))
    if as_good:
        raise CourseError(f"Both {best} and {as_good[0]} exist. Keep one of them in the folder.")
    return best
