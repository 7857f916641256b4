"""The built-in corpus, against German written out here rather than taken from its own tables."""

import hashlib
import os
import re
import subprocess
import sys
from collections import Counter

import pytest

from course_lib.data.builtin import FEATURES, builtin_splits, nouns, syntax, verbs
from course_lib.data.builtin.grammar import Grammar
from course_lib.data.builtin.inflection import FIRST_SINGULAR, PLURAL, THIRD_SINGULAR
from course_lib.data.builtin.phrases import finish, linked
from course_lib.data.builtin.syntax import Mention, Subject

NOUNS = {noun.english[0]: noun for verb in verbs.VERBS for noun in verb.subjects} | {
    noun.english[0]: noun for verb in verbs.VERBS for slot in verb.slots for noun in slot.nouns
}
VERBS = {verb.particle + verb.german[0]: verb for verb in verbs.VERBS + verbs.REPORTING}
CASES = ("nominative", "accusative", "dative")
HE = Subject(linked("he", "er"), THIRD_SINGULAR)


@pytest.fixture(scope="module")
def splits():
    return builtin_splits()


@pytest.fixture(scope="module")
def pairs(splits):
    return [pair for split in splits.values() for pair in split]


def text(words):
    return " ".join(word for word, _ in words)


def links(pair):
    return {(pair.source_words[i], pair.target_words[j]) for i, j in pair.alignment}


def he(infinitive, *mentions, **options):
    verb = VERBS[infinitive]
    return finish(syntax.clause(HE, verb, list(zip(verb.slots, mentions, strict=True)), **options))


def matches(pairs, pattern):
    """Each pair whose English matches, with the match. Too few would prove nothing."""
    found = [(pair, match) for pair in pairs if (match := re.search(pattern, pair.source))]
    assert len(found) >= 3, pattern
    return found


@pytest.mark.parametrize(
    ("english", "expected"),
    [
        ("the old man", "der alte Mann, den alten Mann, dem alten Mann"),
        ("the old woman", "die alte Frau, die alte Frau, der alten Frau"),
        ("the little child", "das kleine Kind, das kleine Kind, dem kleinen Kind"),
        ("the little children", "die kleinen Kinder, die kleinen Kinder, den kleinen Kindern"),
        ("an old dog", "ein alter Hund, einen alten Hund, einem alten Hund"),
        ("a black cat", "eine schwarze Katze, eine schwarze Katze, einer schwarzen Katze"),
        ("a new book", "ein neues Buch, ein neues Buch, einem neuen Buch"),
        ("my new cars", "meine neuen Autos, meine neuen Autos, meinen neuen Autos"),
        ("our tired father", "unser müder Vater, unseren müden Vater, unserem müden Vater"),
        ("this old house", "dieses alte Haus, dieses alte Haus, diesem alten Haus"),
        ("this tired boy", "dieser müde Junge, diesen müden Jungen, diesem müden Jungen"),
        ("these old women", "diese alten Frauen, diese alten Frauen, diesen alten Frauen"),
        ("hot tea", "heißer Tee, heißen Tee, heißem Tee"),
        ("cold milk", "kalte Milch, kalte Milch, kalter Milch"),
        ("cold water", "kaltes Wasser, kaltes Wasser, kaltem Wasser"),
        ("red apples", "rote Äpfel, rote Äpfel, roten Äpfeln"),
    ],
)
def test_noun_phrases_decline(english, expected):
    *article, adjective, word = english.split()
    determiner = {"an": "a", "these": "this", "": "none"}.get("".join(article), "".join(article))
    noun = next(noun for noun in NOUNS.values() if word in noun.english)
    mention = Mention(noun, determiner, adjective, plural=word != noun.english[0])
    phrases = [syntax.noun_phrase(mention, case) for case in CASES]
    assert ", ".join(text(phrase.german) for phrase in phrases) == expected
    assert {text(phrase.english) for phrase in phrases} == {english}


@pytest.mark.parametrize(
    ("english", "plural", "expected"),
    [
        ("man", False, "der den dem"),
        ("woman", False, "die die der"),
        ("girl", False, "das das dem"),
        ("man", True, "die die denen"),
    ],
)
def test_relative_pronouns_decline(english, plural, expected):
    mention = Mention(NOUNS[english], plural=plural)
    pronouns = [text(syntax.relative_pronoun(mention, case).german) for case in CASES]
    assert pronouns == expected.split()


@pytest.mark.parametrize(
    ("infinitive", "perfect", "expected"),
    [
        ("lesen", False, "ich lese, er liest, wir lesen"),
        ("arbeiten", False, "ich arbeite, er arbeitet, wir arbeiten"),
        ("füttern", False, "ich füttere, er füttert, wir füttern"),
        ("wissen", False, "ich weiß, er weiß, wir wissen"),
        ("einladen", False, "ich lade ein, er lädt ein, wir laden ein"),
        ("essen", True, "ich habe gegessen, er hat gegessen, wir haben gegessen"),
        ("anprobieren", True, "ich habe anprobiert, er hat anprobiert, wir haben anprobiert"),
        ("ankommen", True, "ich bin angekommen, er ist angekommen, wir sind angekommen"),
    ],
)
def test_verbs_conjugate(infinitive, perfect, expected):
    subjects = [
        Subject(linked("I", "ich"), FIRST_SINGULAR),
        HE,
        Subject(linked("we", "wir"), PLURAL),
    ]
    clauses = [syntax.clause(subject, VERBS[infinitive], perfect=perfect) for subject in subjects]
    assert ", ".join(text(clause.german) for clause in clauses) == expected


def test_a_separable_verb_in_every_word_order():
    door, today = Mention(NOUNS["door"]), linked("today", "heute")
    cases = [
        ({}, "He opens the door.", "Er macht die Tür auf."),
        ({"opener": today}, "Today he opens the door.", "Heute macht er die Tür auf."),
        ({"verb_final": True}, "He opens the door.", "Er die Tür aufmacht."),
        ({"perfect": True}, "He has opened the door.", "Er hat die Tür aufgemacht."),
        (
            {"perfect": True, "verb_final": True},
            "He has opened the door.",
            "Er die Tür aufgemacht hat.",
        ),
    ]
    for options, english, german in cases:
        pair = he("aufmachen", door, **options)
        assert (pair.source, pair.target) == (english, german)


@pytest.mark.parametrize(
    ("child", "apple", "english", "german"),
    [
        ("the", "the", "the child the apple", "dem Kind den Apfel schon"),
        ("the", "a", "the child an apple", "dem Kind schon einen Apfel"),
        ("a", "the", "a child the apple", "den Apfel schon einem Kind"),
        ("a", "a", "a child an apple", "schon einem Kind einen Apfel"),
    ],
)
def test_known_objects_come_before_new_ones(child, apple, english, german):
    objects = Mention(NOUNS["child"], child), Mention(NOUNS["apple"], apple)
    pair = he("geben", *objects, perfect=True, adverb=linked("already", "schon"))
    assert pair.source == f"He has already given {english}."
    assert pair.target == f"Er hat {german} gegeben."


@pytest.mark.parametrize(
    ("infinitive", "place", "determiner", "expected"),
    [
        ("gehen", "station", "the", "Er geht zum Bahnhof."),
        ("gehen", "bakery", "the", "Er geht zur Bäckerei."),
        ("gehen", "bakery", "a", "Er geht zu einer Bäckerei."),
        ("spielen", "garden", "the", "Er spielt im Garten."),
        ("spielen", "kitchen", "the", "Er spielt in der Küche."),
        ("laufen", "garden", "the", "Er läuft in den Garten."),
        ("laufen", "house", "the", "Er läuft ins Haus."),
    ],
)
def test_prepositions_govern_and_contract(infinitive, place, determiner, expected):
    assert he(infinitive, Mention(NOUNS[place], determiner)).target == expected


def test_alignment_of_a_split_verb_a_perfect_and_a_contraction():
    split = he("aufmachen", Mention(NOUNS["door"]))  # Er macht die Tür auf .
    assert split.alignment == ((0, 0), (1, 1), (1, 4), (2, 2), (3, 3), (4, 5))
    # He has gone to the station .  Er ist zum Bahnhof gegangen .
    perfect = he("gehen", Mention(NOUNS["station"]), perfect=True)
    assert perfect.alignment == ((0, 0), (1, 1), (2, 4), (3, 2), (4, 2), (5, 3), (6, 5))
    assert perfect.features == {"perfect", "perfect-sein", "dative", "contraction"}


def test_a_repeated_word_is_aligned_with_its_own_translation():
    # He gives the woman the jacket .  Er gibt der Frau die Jacke .
    pair = he("geben", Mention(NOUNS["woman"]), Mention(NOUNS["jacket"]))
    assert pair.alignment == tuple((index, index) for index in range(7))


def test_every_word_is_aligned_except_german_commas(pairs):
    for pair in pairs:
        assert {i for i, _ in pair.alignment} == set(range(len(pair.source_words)))
        words = {j for j, word in enumerate(pair.target_words) if word != ","}
        assert {j for _, j in pair.alignment} == words


def test_aligned_words_are_translations(pairs):
    found = {link for pair in pairs for link in links(pair)}
    for english, expected in {
        "because": "weil",
        "has": "hat ist",
        "men": "Männer Männern",
        "student": "Student Studenten",
        "calls": "ruft an anruft",
        "whom": "den die das dem der denen",
    }.items():
        assert {german for word, german in found if word == english} == set(expected.split())


@pytest.mark.parametrize(("noun", "pronoun"), [("table", "er"), ("lamp", "sie"), ("bed", "es")])
def test_it_agrees_with_its_noun(pairs, noun, pronoun):
    for pair, _ in matches(pairs, f" {noun} because it is broken"):
        assert pair.target.endswith(f", weil {pronoun} kaputt ist.")


@pytest.mark.parametrize(
    ("english", "german"),
    [
        (r"^The man who", r"^Der Mann, der .* (hat|ist), "),
        (r"^The girl who", r"^Das Mädchen, das .* (hat|ist), "),
        (r"^The women who", r"^Die Frauen, die .* (haben|sind), "),
        (r"(letter|cake) that .* (written|baked)\.", r"(Brief|Kuchen)( \w+)?, den "),
        (r"(men|children|s) whom .* (helped|thanked)\.", r", denen .* (geholfen|gedankt) ha\w+\.$"),
        (r"says that .* has arrived", r" sagt, dass .* angekommen ist\.$"),
        (r"happy because .* has ", r" glücklich, weil .* (hat|ist)\.$"),
        (r"^Today we ", r"^Heute \w+ wir\b"),
        (r"(horse|goat|pig|donkey) eats", r"\bfrisst\b"),
        (r"(man|child|father|mother) eats", r"\bisst\b"),
    ],
)
def test_generated_sentences_have_the_right_german(pairs, english, german):
    for pair, _ in matches(pairs, english):
        assert re.search(german, pair.target), pair.target


def test_only_people_read_and_only_texts_are_read(pairs):
    people = {word for noun in nouns.PEOPLE for word in noun.english} | {"he", "she"}
    for _, match in matches(pairs, r"(\w+) reads (.*)"):
        assert match[1].lower() in people
        assert re.search(r"book|letter|stor|poem", match[2])


def test_sentences_are_written_normally_and_are_short(pairs):
    for pair in pairs:
        assert re.fullmatch(r"[A-Z][a-z]*( (I|[a-z]+))+\.", pair.source), pair.source
        assert re.fullmatch(r"[A-Z]\w*(,? \w+)+\.", pair.target), pair.target
    usual = [pair for pair in pairs if 4 <= len(pair.source.split()) <= 14]
    assert len(usual) > 0.95 * len(pairs)


def test_every_feature_is_documented_and_has_test_examples(splits):
    counts = Counter(feature for pair in splits["test"] for feature in pair.features)
    assert counts.keys() == FEATURES.keys()
    assert min(counts.values()) >= 15


def test_features_say_what_the_german_shows(pairs):
    particles = {"ab", "an", "auf", "aus", "ein", "weg", "zu", "zurück"}
    for pair in pairs:
        assert ("verb-final" in pair.features) == ("," in pair.target_words)
        assert ("perfect" in pair.features) == bool({"has", "have"} & set(pair.source_words))
        clause_ends = set(re.findall(r"(\w+)[,.]", pair.target))
        assert ("separable" in pair.features) == bool(clause_ends & particles)


def test_the_grammar_translates_one_to_one():
    # Drawn before duplicates are dropped, since dropping them would hide a second translation.
    grammar = Grammar(seed=1)
    drawn = [grammar.sentence() for _ in range(20_000)]
    different = {(pair.source, pair.target) for pair in drawn}
    assert len(different) < len(drawn) - 200
    assert len({source for source, _ in different}) == len(different)
    assert len({target for _, target in different}) == len(different)


def test_sizes_are_exact_and_no_sentence_comes_twice(splits, pairs):
    sizes = {name: len(split) for name, split in splits.items()}
    assert sizes == {"train": 12000, "val": 500, "test": 500}
    assert len({pair.source for pair in pairs}) == len({pair.target for pair in pairs}) == 13000


def test_training_covers_every_held_out_word(splits):
    def words(split):
        return {word for pair in split for word in pair.source_words + pair.target_words}

    assert words(splits["val"] + splits["test"]) <= words(splits["train"])


def test_one_size_does_not_change_another_split(splits):
    smaller = builtin_splits(train=40, val=0)
    assert smaller == {"train": splits["train"][:40], "val": [], "test": splits["test"]}


def test_another_seed_gives_other_sentences_but_never_trains_on_held_out_ones(splits):
    other = {pair.source for pair in builtin_splits(1, train=5000, val=0, test=0)["train"]}
    assert 0 < len(other & {pair.source for pair in splits["train"]}) < 1000
    assert not other & {pair.source for pair in splits["val"] + splits["test"]}


@pytest.mark.slow
def test_the_corpus_is_the_same_under_any_hash_seed():
    code = (
        "from course_lib.data.builtin import builtin_splits\n"
        "for split in builtin_splits(train=200, val=10, test=10).values():\n"
        "    print(ascii([pair.target for pair in split]))"
    )
    splits = builtin_splits(train=200, val=10, test=10).values()
    expected = [ascii([pair.target for pair in split]) for split in splits]
    other_seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    environment = os.environ | {"PYTHONHASHSEED": other_seed}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed.splitlines() == expected


@pytest.mark.slow
def test_the_corpus_is_the_same_everywhere(pairs):
    # Any change to the grammar changes this, and with it every result measured on the corpus.
    lines = "\n".join(f"{pair.source}\t{pair.target}" for pair in pairs)
    assert hashlib.sha256(lines.encode()).hexdigest()[:16] == "9c36b8810f44ad38"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"train": 10**9}, "at most 200,000 train pairs"),
        ({"val": 20_001}, "at most 20,000 val pairs"),
        ({"test": -1}, "test must be a whole number"),
        ({"train": 1.5}, "train must be a whole number"),
        ({"seed": None}, "seed must be a whole number"),
    ],
)
def test_impossible_requests_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        builtin_splits(**arguments)
