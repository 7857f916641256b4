"""Rebuild: beam search for one sentence."""

from collections.abc import Mapping
from typing import Any

from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Part, Results
from course_lib.checks.engine.forms import WrongForm, as_data
from course_lib.checks.exercises.decoding.beam_mistakes import HOPELESS, MISTAKES
from course_lib.checks.exercises.decoding.searches import Search
from course_lib.checks.exercises.decoding.toy import Table, ToyModel
from course_lib.checks.exercises.decoding.trees import random_model


def search(
    part: str, description: str, model: ToyModel, max_length: int, width: int, alpha: float = 0.0
) -> Case:
    ids = {"start_id": model.start_id, "end_id": model.end_id}
    settings = {"max_length": max_length, "width": width, "alpha": alpha}
    return Case(part, description, {"next_logits": model, **ids, **settings})


def certain(prefix: tuple[int, ...], *tokens: int) -> Table:
    """Rows that make these tokens follow the prefix."""
    return {(*prefix, *tokens[:index]): {token: 1.0} for index, token in enumerate(tokens)}


def chapter_tree(*prefix: int) -> Table:
    """The tree of "Das Auto" and "Der Wagen"."""
    return {
        prefix: {3: 0.6, 4: 0.4},
        (*prefix, 3): {5: 0.55, 6: 0.45},
        (*prefix, 4): {7: 0.9, 8: 0.1},
    }


LATE_WINNER: Table = {(): {3: 0.7, 2: 0.3}, (3,): {4: 0.8, 5: 0.2}}
TWO_LOSERS: Table = {(): {3: 0.9, 2: 0.1}, (3,): {4: 0.85, 2: 0.15}}
EMPTY_WINNER: Table = {(): {3: 0.55, 2: 0.45}, (3,): {2: 0.6, 4: 0.4}}
OVERTAKING: Table = {(): {3: 0.55, 4: 0.45}, **certain((4,), 5, 6, 7)}


def level_cases(generator: Generator) -> list[Case]:
    model, larger = ToyModel(chapter_tree()), random_model(generator, 3, 4, ends=False)
    third = ToyModel(
        {(): {3: 0.4, 4: 0.35, 0: 0.25}, (3,): {5: 0.52, 6: 0.48}, (4,): {5: 0.4, 6: 0.6}}
        | certain((0,), 7)
    )
    siblings = ToyModel({(): {5: 0.9, 0: 0.1}, **chapter_tree(5), **certain((0,), 3, 4)})
    return [
        search("level", "the chapter's tree", model, 3, width=2),
        search("level", "the chapter's tree and a width of 1", model, 3, width=1),
        search("level", "the chapter's tree and steps to spare", model, 5, width=2),
        search("level", "a width with room for every beam", model, 3, width=5),
        search("level", "a best first word that is third, and two beams", third, 3, width=2),
        search("level", "a best first word that is third, and three beams", third, 3, width=3),
        search("level", "one beam's children take both places", siblings, 4, width=2),
        search("level", "a larger tree", larger, 4, width=3),
    ]


def ending_cases(generator: Generator) -> list[Case]:
    tables: dict[str, Table] = {
        "the first beam to end is not the best": LATE_WINNER,
        "the empty output is the best": EMPTY_WINNER,
        "a beam ends behind the leader, and wins": {
            (): {3: 0.55, 4: 0.45},
            (3,): {5: 1.0},
            (3, 5): {2: 0.6, 7: 0.4},
        },
        "two beams end before the best": TWO_LOSERS,
        "both places are needed after a beam ends": {(): {5: 0.9, 2: 0.1}, **chapter_tree(5)},
        "a beam ends between two live ones": {
            (): {3: 0.5, 2: 0.3, 4: 0.2},
            (3,): {5: 0.9, 6: 0.1},
        },
    }
    third = ToyModel(
        {(): {3: 0.4, 4: 0.35, 2: 0.25}, (3,): {5: 0.55, 6: 0.45}, (4,): {5: 0.6, 6: 0.4}}
    )
    return [
        *(
            search("ending", description, ToyModel(table), 6, width=len(table[()]))
            for description, table in tables.items()
        ),
        search("ending", "an end token that wins no place", third, 6, width=2),
        search("ending", "a width of 1", ToyModel(chapter_tree()), 6, width=1),
        search("ending", "a larger tree", random_model(generator, 4, 7), 7, width=3),
    ]


def limit_cases(generator: Generator) -> list[Case]:
    endless = ToyModel(chapter_tree(), otherwise={5: 1.0})
    mixed = ToyModel(LATE_WINNER)
    return [
        search("limit", "a model that never writes an end token", endless, 2, width=2),
        search("limit", "a beam that is cut off beats one that ended", mixed, 2, width=2),
        search("limit", "an end token that just fits", mixed, 3, width=2),
        search("limit", "a limit of one token", endless, 1, width=2),
        search("limit", "a larger tree", random_model(generator, 4, 4), 4, width=3),
    ]


def penalty_cases(generator: Generator) -> list[Case]:
    def case(description: str, table: Table, max_length: int = 6, alpha: float = 1.0) -> Case:
        return search("penalty", description, ToyModel(table), max_length, 2, alpha)

    return [
        case("the chapter's tree", chapter_tree()),
        case("every beam is cut off", chapter_tree(), max_length=2),
        case(
            "the leader falls behind as it ends, and wins on its score",
            {(): {3: 0.55, 2: 0.45}, (3,): {4: 1.0}, (3, 4): {2: 0.7, 5: 0.3}},
        ),
        case("a longer output overtakes the first to end", OVERTAKING),
        case("the first beam to end is not the best", LATE_WINNER),
        case("two beams end before the best", TWO_LOSERS),
        case("the short output still wins", OVERTAKING | {(): {3: 0.6, 4: 0.4}}),
        case(
            "a beam falls behind an ended one, and then overtakes it",
            {(): {3: 0.6, 2: 0.4}, (3,): {4: 0.55, 5: 0.45}, **certain((3, 4), 6, 7)},
        ),
        case(
            "a beam that ends takes up one of the two places",
            {(): {3: 0.45, 2: 0.3, 4: 0.25}, (3,): {5: 0.55, 6: 0.45}, **certain((4,), 5, 6, 7)},
        ),
        case(
            "a beam that has ended frees its place at the next step",
            {(): {2: 0.55, 3: 0.45}, (3,): {4: 0.55, 5: 0.45}, (3, 4): {6: 0.6, 7: 0.4}}
            | certain((3, 5), 6),
            alpha=3.0,
        ),
        case(
            "a beam wins only by reaching the limit",
            {(): {2: 0.54, 3: 0.46}, **certain((3,), 4, 5, 6)},
            max_length=3,
        ),
        case(
            "a beam wins only by ending at the last step",
            {(): {2: 0.54, 3: 0.46}, **certain((3,), 4)},
            max_length=3,
        ),
        case(
            "two beams that end later both overtake the first",
            {(): {3: 0.8, 2: 0.2}, (3,): {2: 0.24, 4: 0.22, 5: 0.2, 6: 0.18, 7: 0.16}},
        ),
        search("penalty", "a width of 1", ToyModel(chapter_tree()), 6, 1, 1.0),
        search("penalty", "a larger tree", random_model(generator, 4, 6, 0.6), 6, 4, 0.6),
        search("penalty", "a strong penalty", random_model(generator, 4, 5, 2.5), 5, 3, 2.5),
    ]


def stopping_cases() -> list[Case]:
    table: Table = {(): {3: 0.7, 4: 0.3}, (3,): {2: 1.0}}
    rambling = ToyModel(table, otherwise={4: 0.6, 5: 0.4}, patience=8, why_stop=HOPELESS)
    with_loser = ToyModel(
        table | {(4,): {4: 0.9, 2: 0.1}}, otherwise={4: 1.0}, patience=8, why_stop=HOPELESS
    )
    description = "one beam ends and the others never do"
    return [
        search("stopping", description, rambling, 50, width=2),
        search("stopping", f"{description}, with a penalty", rambling, 50, width=3, alpha=0.6),
        search("stopping", "a live beam beats one ended beam, but not the best", with_loser, 50, 3),
        search("stopping", "a live beam can still win", ToyModel(OVERTAKING), 50, 2, alpha=1.0),
    ]


def cases(generator: Generator) -> list[Case]:
    drawn = (level_cases, ending_cases, limit_cases, penalty_cases)
    return [case for draw in drawn for case in draw(generator)] + stopping_cases()


def run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
    returned = answer(*arguments.values())
    match returned:
        case (None, int() | float() as score):
            raise WrongForm(f"Your code gives None as its output, with a score of {score:g}.")
        case (output, Tensor() as score) if score.numel() == 1:  # the task names no type for it
            returned = output, score.item()
    output, score = as_data(returned, tuple[list[int], float])
    return {"output": output, "score": score}


EXERCISE = Exercise(
    name="beam_search",
    parts={
        "level": Part("outputs that all have the same length", 4),
        "ending": Part("beams that end at different steps", 4),
        "limit": Part("the length limit", 3),
        "penalty": Part("the length penalty", 5),
        "stopping": Part("stopping when no live beam can win", 2),
    },
    cases=cases,
    run=run,
    reference=Search.answer,
    mistakes=MISTAKES,
    forbidden=["beam_search"],
)
