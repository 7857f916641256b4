"""Rebuild: the mean of several checkpoints."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import (
    Answer,
    Case,
    Exercise,
    Mistake,
    Part,
    Results,
    Tensors,
)
from course_lib.checks.engine.forms import WrongForm, kind_of
from course_lib.checks.engine.inputs import floats, normal, sizes
from course_lib.checks.engine.values import close


def cases(generator: Generator) -> list[Case]:
    count, rows, columns = sizes(generator, 3)

    def case(part: str, description: str, stacks: Tensors) -> Case:
        """Row n of each stack goes into checkpoint n."""
        entries = zip(*stacks.values(), strict=True)
        checkpoints = [dict(zip(stacks, each, strict=True)) for each in entries]
        return Case(part, description, {"checkpoints": checkpoints})

    weight = floats([[0, 10], [3, 20], [9, 60]])
    matrix, bias = normal(generator, count + 2, rows, columns), normal(generator, count + 2, rows)
    counts = torch.tensor([10, 20, 60])
    flags = torch.tensor([[True, False], [True, False], [False, True]])
    return [
        case("mean", "three checkpoints", {"weight": weight}),
        case("mean", "three checkpoints in double precision", {"weight": weight.double()}),
        # Of two checkpoints, the mean is exact however it is worked out.
        case("mean", "two checkpoints in half precision", {"weight": weight[:2].half()}),
        case("mean", "two checkpoints in bfloat16", {"weight": weight[:2].bfloat16()}),
        case("mean", "several entries", {"weight": matrix, "bias": bias, "gain": bias[:, 0]}),
        case("mean", "a single checkpoint", {"weight": matrix[:1], "bias": bias[:1]}),
        case("tied", "two names for one tensor", {"embedding": weight, "output": weight}),
        case("tied", "a tied matrix", {"embedding": matrix, "bias": bias, "output": matrix}),
        case("whole", "a count of steps", {"weight": weight, "steps": counts}),
        case("whole", "a count of 32 bits", {"weight": weight, "seen": counts.int()}),
        case("whole", "a boolean mask", {"weight": weight, "mask": flags}),
    ]


def run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
    checkpoints = arguments["checkpoints"]
    for checkpoint in checkpoints:
        if "output" in checkpoint:  # copying a case unties its tensors, so tie them again
            checkpoint["output"] = checkpoint["embedding"].detach()
    average = answer(checkpoints)
    if not isinstance(average, Mapping):
        raise WrongForm(
            f"Your code should return a dictionary of tensors, but it returned {kind_of(average)}."
        )
    for name, entry in average.items():
        if not isinstance(entry, Tensor):
            raise WrongForm(f"Every entry should be a tensor, but {name!r} is {kind_of(entry)}.")
    return {f"entry {name!r}": each for name, each in average.items()} | {"names": sorted(average)}


def each_entry(combine: Callable[[Tensor], Tensor]) -> Answer:
    """`combine` gets one entry of every checkpoint, stacked along a new first axis."""
    return lambda checkpoints: {
        name: combine(torch.stack([each[name] for each in checkpoints])) for name in checkpoints[0]
    }


def is_added_twice(case: Case, results: Results) -> bool:
    """The division may be made once, twice at the end, or once after each name's additions."""
    if case.part != "tied":
        return False
    stack = torch.stack([each["embedding"] for each in case.arguments["checkpoints"]])
    count, ways = len(stack), []
    for start in (stack[0], stack[-1]):
        rest = stack.sum(dim=0) - start
        twice = start + 2 * rest
        ways += [twice / count, twice / count**2, ((start + rest) / count + rest) / count]
    return any(close(results["entry 'output'"], way, case.tolerance) for way in ways)


def floats_only(checkpoints: list[Tensors]) -> Tensors:
    means = each_entry(lambda stack: stack.sum(dim=0) / len(stack))(checkpoints)
    return {
        name: means[name] for name, entry in checkpoints[0].items() if entry.is_floating_point()
    }


def first_entry_only(checkpoints: list[Tensors]) -> Tensors:
    return dict([*floats_only(checkpoints).items()][:1])


def weights(case: Case) -> Tensor:
    return torch.stack([each["weight"] for each in case.arguments["checkpoints"]])


def skips_a_precision(case: Case, results: Results) -> bool:
    if case.part != "mean" or (stack := weights(case)).dtype == torch.float32:
        return False
    return any(torch.equal(results["entry 'weight'"], each) for each in stack)


def divides_by_another_number(case: Case, results: Results) -> bool:
    if case.part != "mean":
        return False
    yours, right = results["entry 'weight'"].double(), weights(case).double().mean(dim=0)
    is_parallel = close(yours / yours.norm(), right / right.norm(), 0.01)
    return is_parallel and not close(yours, right, 0.01)


MISTAKES = [
    Mistake(
        "summed",
        "You add the checkpoints up and do not divide, so the parameters grow with their number.",
        "training-averaging",
        models=[each_entry(lambda stack: stack.sum(dim=0))],
    ),
    Mistake(
        "halved-each-time",
        "You average each checkpoint with the result so far, which gives half the weight to the "
        "last one alone. The scatter cancels best when all count the same.",
        "training-averaging",
        models=[each_entry(lambda stack: reduce(lambda old, new: (old + new) / 2, stack))],
    ),
    Mistake(
        "first-counted-wrongly",
        "The first checkpoint or the last is in your sum twice, or not at all. Check what the sum "
        "starts from, and where your loop begins and ends.",
        "training-averaging",
        models=[
            each_entry(lambda stack: (stack.sum(dim=0) + stack[0]) / len(stack)),
            each_entry(lambda stack: stack[1:].sum(dim=0) / len(stack)),
            each_entry(lambda stack: (stack.sum(dim=0) + stack[-1]) / len(stack)),
            each_entry(lambda stack: stack[:-1].sum(dim=0) / len(stack)),
            each_entry(lambda stack: (stack[1:].sum(dim=0) + stack[-1]) / len(stack)),
        ],
    ),
    Mistake(
        "one-checkpoint-only",
        "Your result comes from a single checkpoint. Check that you add to the sum and do not "
        "replace it, and that your test for floats can be true.",
        "training-averaging",
        models=[
            each_entry(lambda stack: stack[0]),
            each_entry(lambda stack: stack[-1]),
            each_entry(lambda stack: stack[-1] / len(stack)),
        ],
    ),
    Mistake(
        "divided-inside-the-loop",
        "You divide the running sum again after each checkpoint, so the early ones are divided "
        "many times. Each should be divided once.",
        "training-averaging",
        models=[
            each_entry(lambda stack: reduce(lambda old, new: (old + new) / len(stack), stack)),
            each_entry(
                lambda stack: reduce(lambda old, new: (old + new) / len(stack), stack, 0 * stack[0])
            ),
        ],
    ),
    Mistake(
        "rounded-down",
        "Your means are rounded down to whole numbers, as `//` does even with floats.",
        "training-averaging",
        models=[each_entry(lambda stack: stack.sum(dim=0) // len(stack))],
    ),
    Mistake(
        "mean-of-everything",
        "You reduce each entry to one number. Every single parameter has its own mean, taken "
        "across the checkpoints alone.",
        "training-averaging",
        models=[each_entry(lambda stack: stack.sum() / stack.numel())],
    ),
    Mistake(
        "mean-along-another-axis",
        "You average along one of the entry's own axes. The checkpoints need a new axis of their "
        "own, which `stack` makes and `cat` does not, and the mean is along that one.",
        "training-averaging",
        models=[
            each_entry(lambda stack: stack.double().mean(dim=1)),
            each_entry(lambda stack: stack.double().mean(dim=-1)),
            each_entry(lambda stack: torch.cat(list(stack.double())).mean(dim=0)),
            each_entry(
                lambda stack: stack.flatten(0, min(1, stack.dim() - 1)).double().mean(dim=0)
            ),
        ],
    ),
    Mistake(
        "entries-missing",
        "Some entries are missing from your result, and `load_state_dict` needs every name. Those "
        "that do not hold floats belong in it too, and nothing should return before the last.",
        "training-averaging",
        models=[floats_only, first_entry_only],
    ),
    Mistake(
        "precision-skipped",
        "You average some kinds of float and copy the others. Models are also kept in 16 and in 64 "
        "bits, and all of those are floats.",
        "training-averaging",
        sign=skips_a_precision,
    ),
    Mistake(
        "wrong-divisor",
        "Your sum is right, but you divide it by something other than the number of checkpoints.",
        "training-averaging",
        sign=divides_by_another_number,
        models=[each_entry(lambda stack: stack.sum(dim=0) / (len(stack) - 1))],
    ),
    Mistake(
        "tied-added-twice",
        "Untied entries come out right, but tied ones do not. A deep copy keeps two names tied to "
        "one tensor, so whatever you add in place under one name is added under the other too.",
        "stack-tying",
        sign=is_added_twice,
    ),
    Mistake(
        "whole-numbers-averaged",
        "You average an entry that does not hold floats. A count or a mask is not learnt and has "
        "no noise to cancel, so it is taken from the last checkpoint.",
        "training-averaging",
        models=[
            each_entry(lambda stack: stack.sum(dim=0) / len(stack)),
            each_entry(lambda stack: stack.float().mean(dim=0).to(stack.dtype)),
        ],
        error=r"mean\(\): could not infer output dtype|result type Float can't be cast",
    ),
    Mistake(
        "whole-numbers-from-the-first",
        "An entry that does not hold floats comes from your first checkpoint, so it is out of "
        "date. It should be the last checkpoint's.",
        "training-averaging",
        models=[each_entry(lambda stack: stack.mean(0) if stack.is_floating_point() else stack[0])],
    ),
]

EXERCISE = Exercise(
    name="average_checkpoints",
    parts={
        "mean": Part("the mean", 3),
        "tied": Part("tied weights", 1),
        "whole": Part("entries that are not floats", 1),
    },
    cases=cases,
    run=run,
    reference=each_entry(lambda stack: stack.mean(0) if stack.is_floating_point() else stack[-1]),
    mistakes=MISTAKES,
    forbidden=["WeightAverage.add", "AveragedModel.update_parameters"],
)
