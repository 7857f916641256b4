import pytest

from course_lib.data import Vocabulary, sample_captions
from course_lib.decoding.spelling import Speller


@pytest.mark.parametrize("write", [str.upper, str.title])
@pytest.mark.parametrize(
    ("language", "sentence"),
    [
        ("en", "Two dogs are playing in the snow."),
        ("en", "A man's hat is red, and I like it."),
        ("de", "Ein Mann mit einem Ball steht auf der Straße."),
    ],
)
def test_capitals_and_title_case_become_ordinary(translator, write, language, sentence):
    assert Speller(translator.vocabulary, language).respell(write(sentence)) == sentence


@pytest.mark.parametrize(
    "sentence",
    [
        "Two Dogs Are Playing in the Snow",
        "TWO DOGS are playing in the snow",
        "Two dogs are PLAYING in the snow",
    ],
)
def test_so_do_a_headline_and_a_few_shouted_words(translator, sentence):
    respelled = Speller(translator.vocabulary, "en").respell(sentence)
    assert respelled == "Two dogs are playing in the snow"


@pytest.mark.parametrize(
    ("language", "sentence"),
    [
        ("en", "A NASA engineer from the US holds an LED."),
        ("en", "A man in New York."),
        ("en", "Mr. Brown talks to Mary Green at Burger King."),
        ("de", "Zwei Hunde im Park."),
        ("zh", "狗在跑。"),
    ],
)
def test_names_acronyms_and_german_nouns_are_left_alone(translator, language, sentence):
    assert Speller(translator.vocabulary, language).respell(sentence) == sentence


@pytest.mark.parametrize("write", [str.upper, str.title])
def test_a_model_that_learned_from_capitals_keeps_them(write):
    english, german = zip(*sample_captions(), strict=True)
    sources = [write(sentence) for sentence in english]
    speller = Speller(Vocabulary.train([*sources[:60], *german[:60]], 600), "en")
    sources.append(write("A man in a café."))  # with a letter that it has in neither case
    assert [speller.respell(source) for source in sources] == sources


@pytest.mark.parametrize(
    ("language", "typed", "sentence"),
    [
        ("ru", "СОБАКА БЕЖИТ ДОМОЙ.", "Собака бежит домой."),
        ("tr", "İKİ KIZ GELDİ.", "İki kız geldi."),
    ],
)
def test_other_alphabets_are_respelled(language, typed, sentence):
    vocabulary = Vocabulary.train([sentence] * 5, 60)
    assert Speller(vocabulary, language).respell(typed) == sentence
