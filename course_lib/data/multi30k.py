"""Multi30k: image captions in English, German and French. It is fetched, never shipped."""

from pathlib import Path

from course_lib.data.corpus import Corpus, Pair
from course_lib.data.downloads import locate
from course_lib.data.text import read_pairs
from course_lib.errors import CourseError
from course_lib.notices import notify

COMMIT = "a3d2e0d26b56f3846f66a952536ffed4e401d05a"
BASE_URL = f"https://raw.githubusercontent.com/multi30k/dataset/{COMMIT}/data/task1/raw/"
TERMS = (
    "Multi30k (Elliott, Frank, Sima'an and Specia, 2016; French: Elliott et al., 2017) "
    "is for non-commercial research and education only."
)
LANGUAGES = ("en", "de", "fr")
STEMS = ("train", "val", "test_2016_flickr")
SHA256 = {
    "test_2016_flickr.de.gz": "9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8",
    "test_2016_flickr.en.gz": "611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9",
    "test_2016_flickr.fr.gz": "6d326e188d259fb1d04ac19eae3af956559b3a0b93d7635e56c90987c40c8b90",
    "train.de.gz": "726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6",
    "train.en.gz": "d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f",
    "train.fr.gz": "622e75069e9f4c577425c4f277116ce66e63a2401c0a2312d90073cb12379a3c",
    "val.de.gz": "f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a",
    "val.en.gz": "14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28",
    "val.fr.gz": "ca3106f1a72390591d25f6c45cb4cd39dec4cd3f123e099748a3ce5256c160e9",
}
REMEDY = (
    "Put Multi30k's .gz files in FOLDER/multi30k and set COURSE_DATA=FOLDER, or use the synthetic "
    "corpus: --corpus builtin."
)


def load_multi30k(source_language: str = "en", target_language: str = "de") -> Corpus:
    """Load Multi30k from $COURSE_DATA/multi30k, else the cache, else its authors' repository."""
    for language in (source_language, target_language):
        if language not in LANGUAGES:
            raise CourseError(f"Multi30k has {', '.join(LANGUAGES)}, but not {language!r}.")
    notify(TERMS)

    def read(stem: str) -> list[Pair]:
        source, target = (f"{stem}.{each}.gz" for each in (source_language, target_language))
        return read_pairs(_locate(source), _locate(target), "utf-8")

    train, val, test = map(read, STEMS)
    return Corpus("multi30k", source_language, target_language, train, val, test)


def _locate(name: str) -> Path:
    return locate("multi30k", BASE_URL + name, SHA256[name], REMEDY)
