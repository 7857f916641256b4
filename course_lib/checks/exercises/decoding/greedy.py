"""Rebuild: greedy search for a batch of sentences."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Failure, Part, Results
from course_lib.checks.engine.forms import returns_data
from course_lib.checks.engine.inputs import shuffled
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.exercises.decoding.toy import STRAY, Table, ToyModel, misuses

Outputs = list[list[int]]


def cases(generator: Generator) -> list[Case]:
    start, end, *words = shuffled(generator, range(STRAY))

    def drawn(part: str, description: str, lengths: list[int], max_length: int) -> Case:
        scripts = [[*shuffled(generator, words * 2)[:length], end] for length in lengths]
        return scripted(part, description, scripts, max_length, start, end)

    return [
        scripted("ending", "a sentence of two words", [[5, 3, 2]], 5),
        scripted("ending", "a model that ends at once", [[2]], 3),
        scripted("ending", "an end token of 0, and a repeated word", [[2, 2, 3, 0]], 6, 7, 0),
        drawn("ending", "a longer sentence", [7], 12),
        scripted("limit", "a model that never writes an end token", [[5, 3, 4]], 3),
        scripted("limit", "an end token that just fits", [[5, 3, 2]], 3),
        scripted("limit", "a limit of one token", [[0, 3, 2]], 1),
        drawn("limit", "a longer sentence that is cut off", [9], 7),
        scripted("batch", "two sentences of different lengths", [[5, 2], [3, 4, 6, 2]], 6),
        scripted("batch", "one sentence ends and one is cut off", [[3, 0, 6], [5, 2]], 3),
        scripted("batch", "two sentences that end together", [[5, 2], [3, 2]], 4),
        drawn("batch", "four sentences", [2, 5, 0, 3], 8),
    ]


def scripted(
    part: str,
    description: str,
    scripts: Outputs,
    max_length: int,
    start_id: int = 1,
    end_id: int = 2,
) -> Case:
    """Each sentence's model prefers the tokens of its script, and then rambles."""

    def table(script: list[int]) -> Table:
        return {
            tuple(script[:position]): {token: 0.6, STRAY if token == end_id else end_id: 0.4}
            for position, token in enumerate(script)
        }

    model = ToyModel(*map(table, scripts), otherwise={STRAY: 1.0}, start_id=start_id, end_id=end_id)
    ids = {"start_id": start_id, "end_id": end_id}
    arguments = {"next_logits": model, "sentences": len(scripts), **ids, "max_length": max_length}
    outputs = [before_end(script[:max_length], end_id) for script in scripts]
    return Case(part, description, arguments, {"outputs": outputs})


def before_end(tokens: list[int], end_id: int) -> list[int]:
    return tokens[: tokens.index(end_id)] if end_id in tokens else tokens


def through_end(tokens: list[int], end_id: int) -> list[int]:
    return tokens[: len(before_end(tokens, end_id)) + 1]


def without_ends(tokens: list[int], end_id: int) -> list[int]:
    return [token for token in tokens if token != end_id]


def untrimmed(tokens: list[int], end_id: int) -> list[int]:
    return tokens


def never(ended: object) -> bool:
    return False


def greedy(
    model: ToyModel,
    sentences: int,
    start_id: int,
    end_id: int,
    max_length: int,
    *,
    stop: Callable[[list[bool]], bool] = all,
    trim: Callable[[list[int], int], list[int]] = before_end,
    keep_start: bool = False,
    extra_steps: int = 0,
    choose: Callable[[Tensor], Tensor] = lambda logits: logits.argmax(dim=-1),
) -> Outputs:
    """Right as it stands. Each keyword is a place where a mistake can be made."""
    prefixes = torch.full((sentences, 1), start_id)
    for _ in range(max_length + extra_steps):
        prefixes = torch.cat([prefixes, choose(model(prefixes))[:, None]], dim=1)
        if stop((prefixes == end_id).any(dim=1).tolist()):
            break
    return [trim(row if keep_start else row[1:], end_id) for row in prefixes.tolist()]


def one_for_each_sentence(case: Case, results: Results) -> Failure | None:
    wanted, given = case.arguments["sentences"], len(results["outputs"])
    if given != wanted:
        statement = f"There should be one list for each sentence: {wanted}, and not {given}."
        return Failure(statement, well_formed=False)
    return None


def extra_tokens(case: Case, results: Results) -> set[int]:
    """What follows the right outputs, in a batch whose every output begins with the right one."""
    pairs = list(zip(results["outputs"], case.right["outputs"], strict=True))
    if len(pairs) == 1 or any(output[: len(right)] != right for output, right in pairs):
        return set()
    return {token for output, right in pairs for token in output[len(right) :]}


def with_outputs(change: Callable[[Outputs, int], Outputs]) -> Answer:
    """`change` takes the right outputs and the limit."""
    return lambda *arguments: change(greedy(*arguments), arguments[-1])


MISTAKES = Mistakes("decoding-greedy")
MISTAKES.add(
    "end-token-ignored",
    "Your search writes on after an end token. The model has never been trained on what follows "
    "one, but it answers anyway, so stopping is the search's job.",
    models=[partial(greedy, stop=never, trim=trim) for trim in (untrimmed, without_ends)],
)
MISTAKES.add(
    "least-likely-token",
    "You take the token with the lowest logit. The likeliest has the highest.",
    partial(greedy, choose=lambda logits: logits.argmin(dim=-1)),
)


@MISTAKES.model("prefix-never-grows")
def never_extending(
    model: ToyModel, sentences: int, start_id: int, end_id: int, max_length: int
) -> Outputs:
    """The model gives the same token again and again, because the prefix that you pass never
    changes. `torch.cat` returns a new tensor, which has to take the old one's place."""
    return [first * max_length for first in greedy(model, sentences, start_id, end_id, 1)]


MISTAKES.add(
    "one-step-only",
    "Your search stops after its first token. Look for a `return` inside the loop, or a test for "
    "stopping that is always true.",
    with_outputs(lambda outputs, _: [each[:1] for each in outputs]),
)

MISTAKES.cite("decoding-stopping")
MISTAKES.add(
    "special-tokens-kept",
    "The words are right, but your outputs still hold the start token or the end token. Those are "
    "for the model and the search, and are no part of the translation.",
    partial(greedy, trim=through_end),
    partial(greedy, keep_start=True),
    partial(greedy, keep_start=True, trim=through_end),
)
MISTAKES.add(
    "last-token-dropped",
    "An output that reaches the limit loses its last word. Either you remove the last token "
    "without asking whether it is an end token, or you take one step too few. The start token does "
    "not count towards the limit.",
    partial(greedy, trim=lambda tokens, end_id: through_end(tokens, end_id)[:-1]),
)
MISTAKES.add(
    "word-trimmed",
    "You trim a real word along with the start token or the end token. Check both ends of your "
    "slice, and whether its indices count the start token.",
    with_outputs(lambda outputs, _: [each[1:] for each in outputs]),
    with_outputs(lambda outputs, _: [each[:-1] for each in outputs]),
)
MISTAKES.add(
    "end-token-assumed",
    "You look for an end token in every row, but a sentence that reaches the limit has none. It "
    "keeps all its tokens, and is an output like the others.",
    with_outputs(lambda outputs, limit: [x for x in outputs if len(x) < limit]),
    with_outputs(lambda outputs, limit: [x * (len(x) < limit) for x in outputs]),
    error="ValueError: .* is not in list|index 0 is out of bounds for dimension 0 with size 0",
)
MISTAKES.add(
    "end-id-assumed",
    "You take a fixed id for the end token. It is the argument `end_id`, and 2 may be a word.",
    lambda model, sentences, start_id, _, limit: greedy(model, sentences, start_id, 2, limit),
)
MISTAKES.add(
    "one-step-too-many",
    "Your search can write one token more than `max_length` allows.",
    partial(greedy, extra_steps=1),
)
MISTAKES.add(
    "batch-stops-at-first-end",
    "The whole batch stops as soon as one sentence ends, so the longer ones are cut off. Each "
    "sentence stops at its own end token while the others carry on.",
    partial(greedy, stop=any),
)


@MISTAKES.sign("one-list-for-all")
def shares_one_list(case: Case, results: Results) -> bool:
    """Every output holds the words of all the sentences, because they are one and the same list.
    `[[]] * n` repeats a single list."""
    first, *others = results["outputs"]
    words = [token for output in case.right["outputs"] for token in output]
    return bool(others) and all(each == first for each in others) and sorted(first) == sorted(words)


@MISTAKES.sign("finished-sentences-grow")
def grows_while_waiting(case: Case, results: Results) -> bool:
    """A sentence that has ended takes more tokens while it waits for the others. The model goes on
    answering for it, so you have to remember that it has ended."""
    return STRAY in extra_tokens(case, results)


@MISTAKES.sign("outputs-padded")
def is_padded(case: Case, results: Results) -> bool:
    """The words are right, but the shorter outputs are filled out to the length of the longest.
    Each output stops before its own end token, which is why they are lists."""
    extra, lengths = extra_tokens(case, results), {len(output) for output in results["outputs"]}
    return len(lengths) == 1 and bool(extra) and extra <= {0, case.arguments["end_id"]}


MISTAKES.add(
    "one-token-for-the-batch",
    "You treat the batch's new tokens as a single one. Each sentence has its own likeliest token, "
    "along the vocabulary's axis, and its own answer to whether it has ended.",
    error="Boolean value of Tensor with more than one|elements cannot be converted to Scalar",
)
MISTAKES.add(
    "rows-dropped",
    "You leave some sentences out of a call to the model. It knows which source a prefix belongs "
    "to only by its row, so here every sentence keeps its row to the end.",
    error="SearchError: next_logits needs a row for each",
)
MISTAKES.extend(misuses(partial(greedy, extra_steps=1000)))

EXERCISE = Exercise(
    name="greedy_search",
    parts={
        "ending": Part("one sentence that ends", 4),
        "limit": Part("the length limit", 2),
        "batch": Part("a batch", 4),
    },
    cases=cases,
    run=returns_data("outputs", Outputs),
    properties=[one_for_each_sentence],
    mistakes=MISTAKES,
    forbidden=["greedy_search", "beam_search"],
)
