"""The one or two files that a path stands for."""

from pathlib import Path

from course_lib.data.folders import default_pair, endings, files_in, find_file
from course_lib.data.own.languages import meaning
from course_lib.data.unpacking import unpacked_name
from course_lib.errors import CourseError


def files_at(path: Path, pair: tuple[str, str] | None) -> list[Path]:
    """A table stands for itself. `lessons`, `lessons.en` or their folder stand for two files."""
    if path.is_dir():
        files = files_in(path)
        stems = {_stem(file) for file in files}
        if len(files) == 1:
            return files
        if len(stems) == 1 and (found := _by_language(min(stems), pair)):
            return _choose(path, found, pair)
    elif path.exists():
        found = _by_language(_stem(path), pair)
        others = [file for file in found.values() if file != path]
        if path not in found.values() or not others:
            return [path]
        chosen = [path, *others] if len(others) == 1 else _choose(_stem(path), found, pair)
        if path not in (chosen if pair else chosen[:1]):
            raise CourseError(
                f"{path} has several possible partners. Give both files, the source first."
            )
        return chosen
    elif found := _by_language(path, pair):
        return _choose(path, found, pair)
    raise CourseError(
        f"No corpus at {path}. Give multi30k, builtin, a file of pairs, two aligned files, or a "
        "folder with files such as train.en and train.de."
    )


def _stem(file: Path) -> Path:
    return file.with_name(unpacked_name(file)).with_suffix("")


def _by_language(stem: Path, pair: tuple[str, str] | None) -> dict[str, Path]:
    return {
        meaning(ending) or ending: file
        for ending in endings(stem)
        if (meaning(ending) or ending in (pair or ())) and (file := find_file(stem, ending))
    }


def _choose(place: Path, found: dict[str, Path], pair: tuple[str, str] | None) -> list[Path]:
    wanted = [meaning(name) or name for name in pair or default_pair(place, found)]
    if not set(wanted) <= found.keys():
        raise CourseError(f"{place} has files for {', '.join(found)}, not {'-'.join(wanted)}.")
    return [found[language] for language in wanted]
