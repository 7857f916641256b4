import pytest
from hypothesis import given
from hypothesis import strategies as st

from course_lib import CourseError, Translator, preset
from course_lib.data import END_ID, Vocabulary
from course_lib.parsing import (
    Parser,
    Tree,
    brackets_of,
    is_well_formed,
    linearise,
    parse_trees,
    read_trees,
    right_branching,
    score_parses,
    train_parser,
)
from course_lib.parsing.parser import as_source, forms

CLEAN = "(S (NP (DT The) (NN café)) (VP (VBD shut) (PRT (RP down))) (. .))"
LINE = "(S (NP XX XX )NP (VP XX (PRT XX )PRT )VP XX )S"
[TREE] = parse_trees(CLEAN)
TREES = st.recursive(
    st.just(Tree("NN", word="a")),
    lambda parts: st.builds(
        Tree, st.sampled_from(["S", "NP"]), st.lists(parts, min_size=1, max_size=3).map(tuple)
    ),
).map(lambda tree: Tree("S", (tree,)))


def test_a_tree_its_words_and_its_line():
    assert TREE.words == ["The", "café", "shut", "down", "."]
    assert linearise(TREE) == LINE
    assert sorted(brackets_of(LINE, 5)) == [("NP", 0, 2), ("PRT", 3, 4), ("S", 0, 5), ("VP", 2, 4)]


@pytest.mark.parametrize(
    "text",
    [
        f"(ROOT {CLEAN})",
        f"*x* A notice (1995) *x*\n\n( {CLEAN} )\n\n",
        f"(TOP{CLEAN.replace(' (', '(')})",
        CLEAN.replace(" (", "\n\t("),
        CLEAN.replace("NP", "NP-SBJ=2").replace("(PRT", "(S (NP-1 (-NONE- *T*))) (PRT"),
        CLEAN.replace("é", "e\u0301"),
    ],
)
@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_files_as_treebanks_write_them(tmp_path, text, encoding, end):
    (tmp_path / "00").mkdir()
    (tmp_path / "00/first.MRG").write_text(f"{text}\n{text}", encoding, newline=end)
    for stray in ("README.txt", "00/._first.mrg"):
        (tmp_path / stray).write_text("not a tree")
    assert read_trees(tmp_path) == read_trees(tmp_path / "00/first.MRG") == [TREE, TREE]


def test_brackets_as_words_and_trees_of_one_word():
    first, second = parse_trees("(NP (-LRB- -LRB-) (NN 10 000)) (ROOT (UH Oh))")
    assert first.words == ["-LRB-", "10 000"] and linearise(second) == "(X XX )X"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{CLEAN}\n{CLEAN[:-1]}\n{CLEAN}", "line 2: this tree is never closed"),
        (f"{CLEAN}\n\n{CLEAN})", r"line 3: '\)' is outside"),
        ("(S (NP dogs (NN x)))", "line 1: .* either one word"),
        ("(S " * 100_000, "200 levels"),
        ("", "No trees"),
    ],
    ids=range(5),
)
def test_bad_files(tmp_path, text, cause):
    (tmp_path / "bad.ptb").write_text(text, "utf-8")
    with pytest.raises(CourseError, match=cause):
        read_trees(tmp_path / "bad.ptb")


@given(TREES)
def test_a_tree_scores_100_against_itself_and_needs_every_token(tree):
    tokens, words = linearise(tree).split(), len(tree.words)
    assert set(vars(score_parses([" ".join(tokens)], [tree])).values()) == {100}
    for gone in range(len(tokens)):
        assert not is_well_formed(" ".join(tokens[:gone] + tokens[gone + 1 :]), words)


@pytest.mark.parametrize(
    "line", ["", "XX XX", "(S XX )S (S XX )S", "(S XX XX )NP", "(S XX (NP )NP XX )S", "(S XX a )S"]
)
def test_ill_formed_lines(line):
    assert not is_well_formed(line, 2)


@given(st.lists(st.sampled_from(["(S", "(NP", ")S", ")NP", "XX", "dog"])))
def test_any_line_can_be_scored(tokens):
    assert 0 <= score_parses([" ".join(tokens)], [TREE]).f1 <= 100
    assert all(0 <= start < end <= 5 for _, start, end in brackets_of(" ".join(tokens), 5))


def test_scores_worked_by_hand():
    # The first has 4 of 4: ADVP counts as PRT, and where the full stop goes does not count.
    # The second proposes 3, of which S is right and the first PP has the right span.
    lines = [
        "(S (NP XX XX )NP (VP XX (ADVP XX )ADVP XX )VP )S",
        "(S (PP XX XX )PP (PP XX )PP XX XX",
    ]
    scores = score_parses(lines, [TREE, TREE])
    expected = [100 * 5 / 7, 100 * 5 / 8, 100 * 10 / 15, 100 * 12 / 15, 50]
    assert list(vars(scores).values()) == pytest.approx(expected)


def test_right_branching():
    assert right_branching(4, "VP") == "(S XX (VP XX (VP XX XX )VP )VP )S"
    assert all(is_well_formed(right_branching(words), words) for words in range(1, 6))


def test_every_word_is_one_token_however_odd():
    words = ["<s>", "a<unk>b", "two words", "a▁b", "▅", "x" * 5000, "Cats", "1,000"]
    known = {form for word in words for form in forms(word)}
    ids = Vocabulary.of_words(known).encode(as_source(words, known))
    assert len(set(ids)) == len(ids) == len(words) and min(ids) > END_ID
    for bad in (["<s>", "a"], ["two words"], [""], "cat"):
        with pytest.raises(CourseError):
            Vocabulary.of_words(bad)


@pytest.mark.slow
def test_a_parser_learns_a_few_trees_and_loads_again(tmp_path):
    deep = "(S " * 30 + "(UH Oh)" + ")" * 30  # longer than a translation would be allowed to get
    trees = [TREE, *parse_trees(f"(NP (CD 12) (NNS cafés)) {deep}")]
    recipe = preset("tiny").changed(d_model=32, encoder_layers=1, decoder_layers=1, steps=250)
    train_parser(trees * 4, recipe, tmp_path, device="cpu", verbose=False)
    parser = Parser(Translator.load(tmp_path))
    sentences = [TREE.words, ["7", "Cafés"], ["Oh"]]
    assert parser.parse(sentences) == [linearise(tree) for tree in trees]
    with pytest.raises(CourseError, match="list of 1 to"):
        parser.parse(["The café shut down ."])
    with pytest.raises(CourseError, match="no sentences"):
        train_parser([], recipe)
