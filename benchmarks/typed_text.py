"""Score the shipped translator on Multi30k's val, written as people type, and on numbers.

python benchmarks/typed_text.py
"""

import random
import re
from collections.abc import Sequence
from typing import Any

from records import record
from sacrebleu.metrics import BLEU

from course_lib import Translator, load_corpus
from course_lib.decoding.passages import Passage

FRAMES = [  # model-written
    "A player with the number {} is running.",
    "A man holds a sign that says {}.",
    "A bus with the number {} drives down a street.",
    "{} people are standing in a line.",
]
NUMBERS_OF_EACH_LENGTH = 25


def as_it_stands(translator: Translator, lines: Sequence[str]) -> list[str]:
    """The bare model, with nothing done to the text before or after."""
    found = translator.search([translator.encode(line) for line in lines])
    return [translator.vocabulary.decode(ids) for ids in found]


def in_threes(sentences: Sequence[str]) -> list[str]:
    """Some captions lack a full stop, which nobody would leave out between two sentences."""
    stopped = [re.sub(r"(?<=\w)$", ".", sentence) for sentence in sentences]
    return [" ".join(stopped[start : start + 3]) for start in range(0, len(stopped), 3)]


def score_forms(translator: Translator) -> dict[str, Any]:
    sources, references = zip(*load_corpus("multi30k").val, strict=True)
    forms = {
        "clean": (sources, references),
        "three_to_a_line": (in_threes(sources), in_threes(references)),
        "capitals": ([source.upper() for source in sources], references),
        "title_case": ([source.title() for source in sources], references),
    }
    metric = BLEU(lowercase=True)
    return {
        name: {
            "bare": metric.corpus_score(as_it_stands(translator, lines), [wanted]).score,
            "translate": metric.corpus_score(translator.translate(lines), [wanted]).score,
        }
        for name, (lines, wanted) in forms.items()
    }


def count_numbers(translator: Translator) -> dict[str, int]:
    """What becomes of numbers of two to five digits."""
    chance = random.Random(0)
    numbers = [
        str(number)
        for digits in range(2, 6)
        for number in chance.sample(range(10 ** (digits - 1), 10**digits), NUMBERS_OF_EACH_LENGTH)
    ]
    texts = [translator.passages(chance.choice(FRAMES).format(number)) for number in numbers]

    def fate(number: str, passage: Passage) -> str:
        if number in re.findall(r"\d+", translator.vocabulary.decode(passage.target)):
            return "copied"
        if number in re.findall(r"\d+", passage.translation):
            return "repaired"
        return "named" if passage.lost_numbers else "unnamed"

    done = translator.translate_passages(texts)
    fates = [fate(number, passage) for number, [passage] in zip(numbers, done, strict=True)]
    counts = {name: fates.count(name) for name in ("copied", "repaired", "named", "unnamed")}
    return {"tried": len(numbers), **counts}


if __name__ == "__main__":
    shipped = Translator.pretrained()
    figures = {**score_forms(shipped), "numbers": count_numbers(shipped)}
    record("typed_text", "python benchmarks/typed_text.py", figures)
    print(figures)
