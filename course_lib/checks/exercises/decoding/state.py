"""Rebuild: give each beam of a batch its own source and its parent's cache."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Part, Tensors
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import case_with, normal, sizes
from course_lib.checks.engine.mistakes import Mistakes, is_right
from course_lib.checks.engine.values import close


def cases(generator: Generator) -> list[Case]:
    case = case_with("memory", "cache", "parents")

    def numbered(part: str, description: str, beams: int, parents: list[list[int]]) -> Case:
        """The memories are 10, 20 and so on, and their caches 10, 11, ..., 20, 21, ..."""
        memory = 10.0 * torch.arange(1, len(parents) + 1).view(-1, 1, 1)
        cache = (memory + torch.arange(beams).view(1, -1, 1)).view(-1, 1, 1)
        return case(part, description, memory, cache, torch.tensor(parents))

    def drawn(part: str, description: str, sentences: int, beams: int, width: int) -> Case:
        memory = normal(generator, sentences, source, d_model).double()
        cache = normal(generator, sentences * beams, length, d_model).double()
        parents = torch.randint(beams, (sentences, width), generator=generator)
        return case(part, description, memory, cache, parents)

    sentences, beams, width, source, length, d_model = sizes(generator, 6)
    return [
        numbered("one", "three beams that change places", 3, [[1, 2, 0]]),
        numbered("one", "a beam with two children, and one with none", 3, [[2, 0, 2]]),
        drawn("one", "sizes that all differ, in double precision", 1, beams, beams),
        numbered("batch", "two sentences with two beams each", 2, [[1, 0], [1, 1]]),
        drawn("batch", "sizes that all differ, in double precision", sentences, beams, beams),
        numbered("width", "the first step, from one beam to three", 1, [[0, 0, 0], [0, 0, 0]]),
        numbered("width", "from three beams to two", 3, [[2, 0], [1, 2], [0, 1]]),
        drawn("width", "sizes that all differ, in double precision", sentences, beams, width),
    ]


def side_by_side(memory: Tensor, width: int) -> Tensor:
    return memory.repeat_interleave(width, dim=0)


def tiled(memory: Tensor, width: int) -> Tensor:
    return memory.repeat(width, 1, 1)


def parent_rows(parents: Tensor, beams: int) -> Tensor:
    return (parents + beams * torch.arange(len(parents))[:, None]).flatten()


def arrange(
    memory: Tensor,
    cache: Tensor,
    parents: Tensor,
    *,
    spread: Callable[[Tensor, int], Tensor] = side_by_side,
    rows: Callable[[Tensor, int], Tensor] = parent_rows,
) -> tuple[Tensor, Tensor]:
    """The reference. Each keyword is a place where a mistake can be made."""
    return spread(memory, parents.size(1)), cache[rows(parents, len(cache) // len(memory))]


def shifted_by(starts: Callable[[Tensor, int], Tensor]) -> Answer:
    """`starts` takes each sentence's number and the number of beams, and gives its first row."""
    return partial(
        arrange,
        rows=lambda parents, beams: (parents + starts(torch.arange(len(parents)), beams)).flatten(),
    )


def with_memory(spread: Callable[[Tensor, Tensor, Tensor], Tensor]) -> Answer:
    return lambda *arguments: (spread(*arguments), arrange(*arguments)[1])


def reads_other_rows(case: Case, results: Tensors) -> bool:
    is_moved = case.part == "batch" and not is_right(case, results, "cache")
    return is_moved and is_right(case, results, "memory")


def with_as_many_beams(memory: Tensor, cache: Tensor, parents: Tensor) -> tuple[Tensor, Tensor]:
    return arrange(memory, cache, parents[:, list(range(len(cache) // len(memory)))])


MISTAKES = Mistakes("decoding-reordering")


@MISTAKES.sign("sources-tiled")
def has_tiled_memory(case: Case, results: Tensors) -> bool:
    """You repeat the whole batch of memories, as A, B, A, B. A sentence's beams lie side by side,
    so the order has to be A, A, B, B, or beams will read another sentence's source."""
    memory, width = case.arguments["memory"], case.arguments["parents"].size(1)
    return len(memory) > 1 and width > 1 and close(results["memory"], tiled(memory, width), 0)


MISTAKES.add(
    "state-not-reordered",
    "The cache keeps its old order. A new beam need not descend from the beam that was in its row, "
    "so it would go on from another beam's keys and values.",
    partial(arrange, rows=lambda parents, beams: torch.arange(len(parents) * beams)),
    lambda memory, cache, parents: tuple(
        side_by_side(each, parents.size(1)) for each in (memory, cache)
    ),
)
MISTAKES.add(
    "parents-as-rows",
    "You use the parents as rows of the cache, so every sentence gets the first sentence's past. A "
    "parent is counted within its sentence, and a row across the whole batch.",
    partial(arrange, rows=lambda parents, beams: parents.flatten()),
)
MISTAKES.add(
    "rows-from-new-width",
    "You find a sentence's rows in the cache from the new number of beams. The cache is still laid "
    "out for the old number.",
    partial(arrange, rows=lambda parents, _: parent_rows(parents, parents.size(1))),
)
MISTAKES.add(
    "memory-not-repeated",
    "The memory still has one row for each sentence. Every beam attends to its source, so it needs "
    "one for each beam.",
    partial(arrange, spread=lambda memory, width: memory),
)
MISTAKES.add(
    "first-rows-miscounted",
    "You look for a sentence's parents in the wrong rows of the cache. Before its own rows come "
    "all the old beams of every earlier sentence, and all of its parents move on by that same "
    "number.",
    shifted_by(lambda sentence, beams: sentence * beams),
    shifted_by(lambda sentence, beams: sentence[:, None] * len(sentence)),
    shifted_by(lambda sentence, beams: sentence[:, None] * len(sentence) * beams),
    sign=reads_other_rows,
)
MISTAKES.add(
    "memory-for-old-beams",
    "You make a row for each old beam. There is one for each new beam, and their number, the width "
    "of `parents`, can differ.",
    with_memory(lambda memory, cache, _: side_by_side(memory, len(cache) // len(memory))),
    with_as_many_beams,
)
MISTAKES.add(
    "memory-by-parent",
    "You pick rows of the memory by the beams' parents. It has a row for each sentence, and all of "
    "a sentence's beams share that one.",
    with_memory(lambda memory, _, parents: memory[parents.flatten()]),
)
MISTAKES.add(
    "memory-along-another-axis",
    "You repeat the memory along the wrong axis. Whole rows are repeated, along the first, and "
    "`repeat_interleave` flattens a tensor if it is given no axis.",
    models=[partial(arrange, spread=partial(torch.repeat_interleave, dim=d)) for d in (None, 1, 2)],
)
MISTAKES.add(
    "beams-on-their-own-axis",
    "Your result has one axis for the sentences and another for their beams. The two should be a "
    "single axis, with a row for each new beam.",
    partial(arrange, rows=lambda parents, beams: parent_rows(parents, beams).view_as(parents)),
    partial(arrange, spread=lambda memory, width: memory[:, None].expand(-1, width, -1, -1)),
)

EXERCISE = Exercise(
    name="arrange_beams",
    parts={
        "one": Part("one sentence", 2),
        "batch": Part("several sentences", 3),
        "width": Part("a change in the number of beams", 1),
    },
    cases=cases,
    run=returns("memory", "cache"),
    reference=arrange,
    mistakes=MISTAKES,
)
