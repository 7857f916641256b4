"""Rebuild: the mean of several checkpoints."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Part, Results, Tensors
from course_lib.checks.engine.forms import WrongForm, kind_of, wrong_return
from course_lib.checks.engine.inputs import floats, normal, sizes
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.values import close, same_direction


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
        raise wrong_return("a dictionary of tensors", average)
    for name, entry in average.items():
        if not isinstance(entry, Tensor):
            raise WrongForm(f"Every entry should be a tensor, but {name!r} is {kind_of(entry)}.")
    return {f"entry {name!r}": each for name, each in average.items()} | {"names": sorted(average)}


def each_entry(combine: Callable[[Tensor], Tensor]) -> Answer:
    """`combine` gets one entry of every checkpoint, stacked along a new first axis."""
    return lambda checkpoints: {
        name: combine(torch.stack([each[name] for each in checkpoints])) for name in checkpoints[0]
    }


def floats_only(checkpoints: list[Tensors]) -> Tensors:
    means = each_entry(lambda stack: stack.sum(dim=0) / len(stack))(checkpoints)
    return {name: means[name] for name, x in checkpoints[0].items() if x.is_floating_point()}


def weights(case: Case) -> Tensor:
    return torch.stack([each["weight"] for each in case.arguments["checkpoints"]])


def divides_by_another_number(case: Case, results: Results) -> bool:
    if case.part != "mean":
        return False
    yours, right = results["entry 'weight'"].double(), weights(case).double().mean(dim=0)
    return same_direction(yours.flatten(), right.flatten(), 0.01) and not close(yours, right, 0.01)


MISTAKES = Mistakes("training-averaging")
wrong_mean = MISTAKES.modelled_by(each_entry)

wrong_mean(
    "summed",
    "You add the checkpoints up and do not divide, so the parameters grow with their number.",
    lambda stack: stack.sum(dim=0),
)
wrong_mean(
    "halved-each-time",
    "You average each checkpoint with the result so far, which gives half the weight to the last "
    "one alone. The scatter cancels best when all count the same.",
    lambda stack: reduce(lambda old, new: (old + new) / 2, stack),
)
wrong_mean(
    "first-counted-wrongly",
    "The first checkpoint or the last is in your sum twice, or not at all. Check what the sum "
    "starts from, and where your loop begins and ends.",
    lambda stack: (stack.sum(dim=0) + stack[0]) / len(stack),
    lambda stack: stack[1:].sum(dim=0) / len(stack),
    lambda stack: (stack.sum(dim=0) + stack[-1]) / len(stack),
    lambda stack: stack[:-1].sum(dim=0) / len(stack),
    lambda stack: (stack[1:].sum(dim=0) + stack[-1]) / len(stack),
)
wrong_mean(
    "one-checkpoint-only",
    "Your result comes from a single checkpoint. Check that you add to the sum and do not replace "
    "it, and that your test for floats can be true.",
    lambda stack: stack[0],
    lambda stack: stack[-1],
    lambda stack: stack[-1] / len(stack),
)
wrong_mean(
    "divided-inside-the-loop",
    "You divide the running sum again after each checkpoint, so the early ones are divided many "
    "times. Each should be divided once.",
    lambda stack: reduce(lambda old, new: (old + new) / len(stack), stack),
    lambda stack: reduce(lambda old, new: (old + new) / len(stack), stack, 0 * stack[0]),
)
wrong_mean(
    "rounded-down",
    "Your means are rounded down to whole numbers, as `//` does even with floats.",
    lambda stack: stack.sum(dim=0) // len(stack),
)
wrong_mean(
    "mean-of-everything",
    "You reduce each entry to one number. Every single parameter has its own mean, taken across "
    "the checkpoints alone.",
    lambda stack: stack.sum() / stack.numel(),
)
wrong_mean(
    "mean-along-another-axis",
    "You average along one of the entry's own axes. The checkpoints need a new axis of their own, "
    "which `stack` makes and `cat` does not, and the mean is along that one.",
    lambda stack: stack.double().mean(dim=1),
    lambda stack: stack.double().mean(dim=-1),
    lambda stack: torch.cat(list(stack.double())).mean(dim=0),
    lambda stack: stack.flatten(0, min(1, stack.dim() - 1)).double().mean(dim=0),
)
MISTAKES.add(
    "entries-missing",
    "Some entries are missing from your result, and `load_state_dict` needs every name. Those that "
    "do not hold floats belong in it too, and nothing should return before the last.",
    floats_only,
    lambda checkpoints: dict([*floats_only(checkpoints).items()][:1]),
)


@MISTAKES.sign("precision-skipped", part="mean")
def skips_a_precision(case: Case, results: Results) -> bool:
    """You average some kinds of float and copy the others. Models are also kept in 16 and in 64
    bits, and all of those are floats."""
    if (stack := weights(case)).dtype == torch.float32:
        return False
    return any(torch.equal(results["entry 'weight'"], each) for each in stack)


wrong_mean(
    "wrong-divisor",
    "Your sum is right, but you divide it by something other than the number of checkpoints.",
    lambda stack: stack.sum(dim=0) / (len(stack) - 1),
    sign=divides_by_another_number,
)


@MISTAKES.sign("tied-added-twice", section="stack-tying", part="tied")
def is_added_twice(case: Case, results: Results) -> bool:
    """Untied entries come out right, but tied ones do not. A deep copy keeps two names tied to one
    tensor, so whatever you add in place under one name is added under the other too."""
    # The division may be made once, twice at the end, or once after each name's additions.
    stack = torch.stack([each["embedding"] for each in case.arguments["checkpoints"]])
    count, ways = len(stack), []
    for start in (stack[0], stack[-1]):
        rest = stack.sum(dim=0) - start
        twice = start + 2 * rest
        ways += [twice / count, twice / count**2, ((start + rest) / count + rest) / count]
    return any(close(results["entry 'output'"], way, case.tolerance) for way in ways)


wrong_mean(
    "whole-numbers-averaged",
    "You average an entry that does not hold floats. A count or a mask is not learnt and has no "
    "noise to cancel, so it is taken from the last checkpoint.",
    lambda stack: stack.sum(dim=0) / len(stack),
    lambda stack: stack.float().mean(dim=0).to(stack.dtype),
    error=r"mean\(\): could not infer output dtype|result type Float can't be cast",
)
wrong_mean(
    "whole-numbers-from-the-first",
    "An entry that does not hold floats comes from your first checkpoint, so it is out of date. It "
    "should be the last checkpoint's.",
    lambda stack: stack.mean(0) if stack.is_floating_point() else stack[0],
)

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
