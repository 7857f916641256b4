"""Judge the module's dropout, whichever random numbers it draws."""

from collections.abc import Callable

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Case, Failure, Results, Tensors
from course_lib.checks.engine.inputs import normal
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.values import close
from course_lib.checks.exercises.multi_head.blocks import build, results_of, without_biases
from course_lib.model import split_heads

AGAIN = "output of another call"
BATCH, HEADS, QUERIES, KEYS = 2, 2, 100, 2
MOST_CALLS = 3  # on a small input, two calls can drop the same weights by chance


def revealing_case(generator: Generator, rate: float, *, masked: bool = False) -> Case:
    """Values chosen so that each head's output is the weights that it used, written out twice.

    Dropping a weight zeroes both copies. Dropout anywhere else treats them separately.
    """
    d_model = HEADS * 2 * KEYS
    eye = torch.eye(d_model)
    key = normal(generator, d_model, d_model) / 8
    arguments = {
        "d_model": d_model,
        "heads": HEADS,
        "dropout": rate,
        "training": True,
        "parameters": without_biases(query=eye, key=key, value=eye, output=eye),
        "x": normal(generator, BATCH, QUERIES, d_model),
        "context": torch.eye(KEYS).repeat(BATCH, 1, 2 * HEADS),
    } | ({"mask": torch.ones(BATCH, 1, KEYS, dtype=torch.bool)} if masked else {})
    undropped = results_of(build(arguments), arguments)
    description = f"training mode, with dropout={rate}, and values that copy out the weights"
    return Case("dropout", description, arguments, {"weights": undropped["weights"]}, undropped)


def call_again_if_random(call: Callable[[], Tensors]) -> Tensors:
    """One call's results, and the output of another call if any gives a different one."""
    state = torch.get_rng_state()
    results = call()
    if not torch.equal(state, torch.get_rng_state()):
        for _ in range(MOST_CALLS):
            if not close(again := call()["output"], results["output"], 1e-4):
                return results | {AGAIN: again}
    return results


def is_repeatable(case: Case, results: Results) -> Failure | None:
    if AGAIN not in results or case.context:
        return None
    evidence = {"your output": results["output"], AGAIN: results[AGAIN]}
    return Failure("Two calls on this input should give the same output.", evidence)


def factors(case: Case, results: Results) -> tuple[Tensor, ...]:
    """What each weight was multiplied by on its way to the output, read from both copies."""
    return split_heads(results["output"] / case.context["output"], HEADS).chunk(2, dim=-1)


def axis_that_shares_draws(kept: Tensor) -> str | None:
    for axis, name in enumerate(["sentence", "head", "query", "key"]):
        if torch.equal(kept, kept.roll(1, axis)):
            return name
    return None


def drops_weights(case: Case, results: Results) -> Failure | None:
    if not case.context:
        return None
    rate, undropped = case.arguments["dropout"], case.context["output"]
    evidence = {"output without dropout": undropped, "your output": results["output"]}
    if results["output"].shape != undropped.shape:
        return Failure(f"The output should have shape {tuple(undropped.shape)}.", evidence, False)
    first, second = factors(case, results)
    kept = first != 0
    if not close(first, second, 1e-3) or not close(first, kept / (1 - rate), 1e-3):
        statement = f"Each weight should count either as 0 or as itself divided by {1 - rate:g}."
        return Failure(statement, evidence)
    if kept.any() and not kept.all() and (axis := axis_that_shares_draws(kept)):
        statement = (
            f"Each weight should have its own draw, but yours are the same for every {axis}."
        )
        return Failure(statement, evidence)
    if abs((dropped := 1 - kept.float().mean()) - rate) > 0.1:
        statement = f"About {rate:.0%} of the weights should be dropped, not {dropped:.0%}."
        return Failure(statement, evidence)
    if AGAIN not in results:
        return Failure("Each call should drop different weights.", evidence)
    return None


MISTAKES = Mistakes("residual-dropout")


@MISTAKES.sign("dropout-in-evaluation")
def is_random_in_evaluation(case: Case, results: Results) -> bool:
    """Your module is still random in evaluation mode, so the same sentence would be translated
    differently each time. A dropout function does not know which mode your module is in unless you
    tell it."""
    return AGAIN in results and not case.arguments.get("training")


@MISTAKES.sign("dropout-unused", section="multi-head-module")
def drops_nothing(case: Case, results: Results) -> bool:
    """In training mode nothing is dropped, although the constructor was given a rate. If you do
    apply dropout, check that its result is what blends the values."""
    return bool(case.context) and close(results["output"], case.context["output"], 1e-4)


@MISTAKES.sign("modes-swapped")
def has_the_wrong_mode(case: Case, results: Results) -> bool:
    """You drop weights in evaluation mode and not in training mode. It should be the other way
    round."""
    # Either half alone is an earlier mistake.
    return is_random_in_evaluation(case, results) or drops_nothing(case, results)


@MISTAKES.sign("dropout-misplaced", section="multi-head-module")
def drops_something_else(case: Case, results: Results) -> bool:
    """You drop single numbers of the values or of the output. This block's dropout acts on the
    attention weights, so a query loses the whole of a key's value or none of it."""
    if not case.context:
        return False
    first, second = factors(case, results)
    both, rate = torch.cat([first, second]), case.arguments["dropout"]
    return close(both, (both != 0) / (1 - rate), 1e-3) and not close(first, second, 1e-3)


@MISTAKES.sign("survivors-not-scaled")
def forgets_to_scale(case: Case, results: Results) -> bool:
    """You drop weights and leave the others as they were. The output is then smaller on average in
    training than in evaluation."""
    if not case.context:
        return False
    first, _ = factors(case, results)
    return close(first, (first != 0).float(), 1e-3) and bool(first.any() and not first.all())


@MISTAKES.sign("dropped-weights-returned", section="multi-head-module")
def returns_dropped_weights(case: Case, results: Results) -> bool:
    """You return the weights after dropout. PyTorch's own module has that convention, but ours
    returns them as the softmax gave them, so that they always add up to 1."""
    if not case.context:
        return False
    weights, rate = results["weights"], case.arguments["dropout"]
    return close(weights, case.context["weights"] * (weights != 0) / (1 - rate), 1e-3)


@MISTAKES.sign("another-rate")
def drops_at_another_rate(case: Case, results: Results) -> bool:
    """You drop weights at another rate than the one that the constructor was given, or scale the
    others to suit another. `dropout` is the chance that a weight is dropped."""
    # Some weights are dropped, and the others share a factor that is not the one asked for.
    if not case.context:
        return AGAIN in results and case.part == "dropout" and "dropout" not in case.arguments
    first, _ = factors(case, results)
    kept, wanted = first[first != 0], 1 / (1 - case.arguments["dropout"])
    is_dropout = 0 < len(kept) < first.numel() and kept.max() - kept.min() < 1e-2
    return bool(is_dropout and abs(kept.mean() - wanted) > 1e-2)
