"""Rebuild: layer normalisation, as a module that owns its gain and bias."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from torch import Generator

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Part, Results
from course_lib.checks.engine.inputs import normal
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.modules import (
    as_module,
    construct,
    parameter_shapes,
    structure_mistakes,
)
from course_lib.checks.exercises.residual_norm import norm_function, norm_mistakes
from course_lib.model import LayerNorm

NAMES = {"gain", "bias"}
run_module = as_module(["d_model", "eps"], ["output"])


def cases(generator: Generator) -> list[Case]:
    built = [
        Case(
            "structure",
            f"a new LayerNorm({d_model}, 0.1)",
            {"d_model": d_model, "eps": 0.1, "x": normal(generator, 1, 1, d_model)},
        )
        for d_model in (3, 8)
    ]
    return [*built, *map(for_the_module, norm_function.cases(generator))]


def for_the_module(case: Case) -> Case:
    """The same case of the function `layer_norm`. Those with gradients run in training mode."""
    x, gain, bias, eps = case.arguments.values()
    parameters = {"gain": gain, "bias": bias}
    arguments = {"d_model": len(gain), "eps": eps, "parameters": parameters, "x": x}
    return replace(case, arguments=arguments | ({"training": True} if case.gradients else {}))


def run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
    results = run_module(answer, arguments)
    if "parameters" not in arguments:
        new = construct(answer, arguments["d_model"], arguments["eps"])
        results["new parameters"] = {name: each.tolist() for name, each in new.named_parameters()}
    return results


def as_class(model: Answer) -> Answer:
    class Model(LayerNorm):
        def __init__(self, d_model: int, eps: float) -> None:
            super().__init__(d_model, eps)
            self.normalise = model

    return Model


MISTAKES = Mistakes("residual-layer-norm")
MISTAKES.extend(structure_mistakes("ffn-module"))


@MISTAKES.sign("not-parameters", part="structure")
def lacks_parameters(case: Case, results: Results) -> bool:
    """The gain or the bias is not among your module's parameters. Either it is missing, or it is a
    plain tensor or a buffer, which no optimiser is told about."""
    return set(results["parameter shapes"]) < NAMES


@MISTAKES.sign("other-names")
def has_other_names(case: Case, results: Results) -> bool:
    """Your parameters have the names that other toolkits use. Trained weights are loaded by name,
    and ours are called `gain` and `bias`."""
    names = set(parameter_shapes(results))
    return names in ({"weight", "bias"}, {"gamma", "beta"})


@MISTAKES.sign("one-number-for-all")
def has_single_numbers(case: Case, results: Results) -> bool:
    """Your gain or bias is a single number. Each coordinate has its own, so that the model can make
    some count for more than others."""
    shapes = parameter_shapes(results)
    return set(shapes) == NAMES and any(shape in ([], [1]) for shape in shapes.values())


@MISTAKES.sign("starting-values")
def starts_elsewhere(case: Case, results: Results) -> bool:
    """Your gain and bias do not start as ones and zeros. A new LayerNorm should only normalise, and
    leave any further change for training to find."""
    d_model = case.arguments["d_model"]
    fits = results.get("parameter shapes") == {name: [d_model] for name in NAMES}
    return fits and results["new parameters"] != {"gain": [1] * d_model, "bias": [0] * d_model}


MISTAKES.extend(mistake.adapted(as_class) for mistake in norm_mistakes.MISTAKES)

EXERCISE = Exercise(
    name="LayerNorm",
    parts={
        "structure": Part("the parameters, and how they start", 3),
        "single": Part("a row for each token", 2),
        "eps": Part("eps", 1),
        "batched": Part("leading axes", 1),
        "training": Part("gradients, and rounding", 1),
    },
    cases=cases,
    run=run,
    reference=LayerNorm,
    mistakes=MISTAKES,
    # The library's function is exercise 1, and is allowed.
    forbidden=["LayerNorm.forward", "torch.layer_norm", *norm_function.READY_MADE],
)
