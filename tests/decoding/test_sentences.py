import pytest

from course_lib.decoding.sentences import split_lines, split_sentences

# A bar marks each place to cut.
TEXTS = {
    "en": [
        "A man runs. |Is he late? |Yes! |He is.",
        "Mr. Smith pays 3.5 dollars. |Dr. Jones pays 4. |Nobody else does.",
        "MR. SMITH RUNS. |HIS DOG IS THE MAN'S. |CATS SLEEP.",
        "mr. smith runs. |his dog barks.",
        "A U.S. flag hangs by the U.S. Capitol.",
        "He lives in the U.S. |The flag says so.",
        "J. K. Rowling and J. A. Smith read at 5 p.m. today.",
        "It is No. 5. |She said no. |Nobody came.",
        "It is approx. 6 ft. tall, with pots, pans, etc. inside.",
        'He says "Stop." |"Why?" she asks. |(Nobody knows.) |They go.',
        "He waits... and waits… |Then he goes.",
        "A dog runs.|A cat reads example.com.",
        "1. A dog runs. |2 cats sleep. :)",
        "a dog runs . |a cat sleeps .",
    ],
    "de": [
        "Am 3. Mai kommt z. B. Dr. Weber bzw. Herr Roth. |Er bleibt.",
        "Sie trägt die Nummer 5. |Ein Hund bellt.",
        "Er ruft: „Halt!“ |»Warum?« |Sie geht.",
    ],
    "fr": ["M. Dupont dit : « Bonjour ! » |Ça va ? |Oui."],
    "ru": ["А. С. Пушкин пишет. |Собака бежит."],
    "hi": ["कुत्ता दौड़ता है। |बिल्ली सोती है।"],
    "ar": ["هل يركض الكلب؟ |نعم."],
    "zh": ["狗在跑。|他说：“走吧！”|“好。”"],
    "ja": ["「行こう。」と彼は言った。|犬が走る。"],
    "a language with no list": ["Hundo kuras. |Kato dormas."],
}


@pytest.mark.parametrize(
    ("language", "text"), [(language, text) for language in TEXTS for text in TEXTS[language]]
)
def test_a_line_is_cut_between_its_sentences(language, text):
    expected = [sentence.strip() for sentence in text.split("|")]
    assert split_sentences(text.replace("|", ""), language) == expected


def test_a_line_break_is_kept_unless_it_wraps_a_sentence():
    lines = split_lines("A man is\nrunning\nA dog\r\n\r\na cat\n")
    assert [(line.split(), gap) for line, gap in lines] == [
        (["A", "man", "is", "running"], "\n"),
        (["A", "dog"], "\n\n"),
        (["a", "cat"], ""),
    ]
