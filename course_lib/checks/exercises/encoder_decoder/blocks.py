"""What the exercises on both layers and both stacks have in common."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import torch
from torch import Tensor

from course_lib.checks.engine.exercise import (
    Answer,
    Case,
    Exercise,
    Failure,
    Mistake,
    Part,
    Results,
)
from course_lib.checks.engine.failures import expected_results
from course_lib.checks.engine.forms import name_tensors
from course_lib.checks.engine.layer_aliases import without_aliases
from course_lib.checks.engine.mistakes import breaks
from course_lib.checks.engine.modules import (
    as_module,
    construct,
    set_parameters,
    structure_mistakes,
)
from course_lib.checks.engine.values import close
from course_lib.checks.exercises.encoder_decoder.block_cases import Block, block_cases
from course_lib.checks.exercises.encoder_decoder.mask_routing import mask_mistakes

PARTS = {
    "structure": "the parameters",
    "post": "the post-norm output",
    "pre": "the pre-norm output",
    "masks": "masks, at any lengths",
    "settings": "other settings, gradients and dropout",
}
WHEN_IGNORED: dict[str, Any] = {
    "d_k": None,
    "d_v": None,
    "activation": "relu",
    "layer_norm_eps": 1e-5,
    "dropout": 0.0,
    "attention_dropout": 0.0,
}
OUTCOMES = "outcomes for the first feature"
REPEATS = "gives the same output twice"
INPUTS = ("x", "memory")
SUBLAYERS = ("self_attention", "cross_attention", "feed_forward")
OWN_NAMES = {"layers", "final_norm", *SUBLAYERS, *(f"{name}_residual" for name in SUBLAYERS)}

run_once = as_module(["config"], ["output"])


def run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
    answer = without_aliases(answer, OWN_NAMES)
    if "earlier_calls" in arguments:
        return run_twice(answer, arguments)
    if "passes" in arguments:
        return run_many_times(answer, arguments)
    return run_once(answer, arguments)


def run_twice(answer: Answer, arguments: Mapping[str, Any]) -> Results:
    """The repeat shows up anything random, and earlier calls on other inputs anything kept."""
    module = construct(answer, arguments["config"]).eval()
    set_parameters(module, arguments["parameters"])
    inputs = [arguments[name] for name in INPUTS if name in arguments]

    def output(inputs: Iterable[Tensor]) -> Tensor:
        return name_tensors(["output"], module(*inputs))["output"]

    for _ in range(arguments["earlier_calls"]):
        output(-each for each in inputs)
    second_inputs = [each.clone() for each in inputs]  # in case the first call changes them
    first = output(inputs)
    return {REPEATS: close(first, output(second_inputs), 1e-3), "output": first}


def run_many_times(answer: Answer, arguments: Mapping[str, Any]) -> Results:
    """Repeat the input along the batch, and report the distinct outcomes."""
    repeated = {
        name: value.repeat(arguments["passes"], 1, 1) if name in INPUTS else value
        for name, value in arguments.items()
        if name != "passes"
    }
    values = run_once(answer, repeated)["output"][..., 0].flatten().sort().values
    distinct = torch.cat([values[:1], values[1:][values.diff() > 1e-4]])
    return {OUTCOMES: distinct[:40].tolist()}


def repeats_itself(case: Case, results: Results) -> Failure | None:
    if results.get(REPEATS, True):
        return None
    return Failure("In eval mode, the same input should always give the same output.")


def block_exercise(block: Block, points: Sequence[int], mistakes: Sequence[Mistake]) -> Exercise:
    """The exercise of rebuilding `block`, with `points` for each of the parts in turn."""

    def drops_what_it_should(case: Case, results: Results) -> Failure | None:
        right = expected_results(exercise, case)
        if OUTCOMES not in results or close(results, right, case.tolerance):
            return None
        return Failure(
            "Dropout should act once on each sublayer's output and once on each attention's "
            "weights, at the config's rates, and nowhere else. Yours has other outcomes."
        )

    def ignores_a_setting(case: Case, results: Results) -> bool:
        settings = case.context.get("settings", [])
        for ignored in [*combinations(settings, 1), *combinations(settings, 2)]:
            defaults = {key: WHEN_IGNORED[key] for key in ignored}
            config = replace(case.arguments["config"], **defaults)
            twin = replace(case, arguments={**case.arguments, "config": config}, expected=None)
            if close(results, expected_results(exercise, twin), case.tolerance):
                return True
        return False

    name = block.__name__
    exercise = Exercise(
        name=name,
        parts={key: Part(PARTS[key], worth) for key, worth in zip(PARTS, points, strict=True)},
        cases=partial(block_cases, block),
        run=run,
        reference=block,
        properties=[repeats_itself, drops_what_it_should],
        mistakes=[
            *structure_mistakes("encdec-wiring"),
            *mistakes,
            *mask_mistakes(block),
            Mistake(
                "random-in-eval-mode",
                "Your output changes from call to call in eval mode. If that is dropout, a "
                "module follows the mode, but the function `dropout` acts unless it is told not "
                "to. The library's blocks already have all the dropout that is needed.",
                "residual-dropout",
                sign=lambda case, results: results.get(REPEATS) is False,
            ),
            Mistake(
                "setting-ignored",
                "One of the config's settings below has no effect on your module. A block that "
                "is not given a setting falls back on its own default, without complaint.",
                "encdec-encoder",
                sign=ignores_a_setting,
            ),
            Mistake(
                "dropout-elsewhere",
                "Your module is right in eval mode, and its dropout is not. The library's blocks "
                "have all the dropout that is needed, so add none, and leave their rates alone.",
                "residual-dropout",
                sign=breaks(drops_what_it_should),
            ),
        ],
        forbidden=[f"{name}.__init__", f"{name}.forward", f"Transformer{name}.forward"],
    )
    return exercise
