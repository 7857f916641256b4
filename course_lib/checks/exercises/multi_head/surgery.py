"""What the two exercises that make a new block from an old one have in common.

The probe reports the new block's parameters, and the judge loads them into a block of its own.
"""

from collections.abc import Mapping
from functools import lru_cache
from itertools import permutations
from typing import Any

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.draws import unnoticed_draws
from course_lib.checks.engine.exercise import Answer, Case, Failure, Results, Tensors
from course_lib.checks.engine.forms import wrong_return
from course_lib.checks.engine.inputs import normal
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.values import close
from course_lib.checks.exercises.multi_head.blocks import blank_block, build, results_of, widths
from course_lib.model import MultiHeadAttention

TOLERANCE = 1e-4


def operation(
    generator: Generator, part: str, description: str, block: dict[str, Any], **request: int
) -> Case:
    """The judge tries both blocks, in double precision, on inputs that the answer does not see."""
    d_model, _, _ = widths(block)
    x, context = (normal(generator, 1, length, d_model).double() for length in (2, 3))
    return Case(part, description, block | request, context={"x": x, "context": context})


def run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
    old = build(arguments)
    request = [value for name, value in arguments.items() if name not in ("heads", "parameters")]
    with unnoticed_draws():
        new = answer(old, *request)
    if not isinstance(new, MultiHeadAttention):
        raise wrong_return("the library's block, `course_lib.MultiHeadAttention`", new)
    intact = close([old.heads, old.state_dict()], [arguments["heads"], arguments["parameters"]], 0)
    facts = {"heads": new.heads, "intact": intact, "shared": bool(memory(old) & memory(new))}
    return facts | dict(new.state_dict())


def memory(block: MultiHeadAttention) -> set[int]:
    return {each.untyped_storage().data_ptr() for each in block.parameters()}


def parameters_in(results: Results) -> Tensors:
    return {name: value for name, value in results.items() if isinstance(value, Tensor)}


def new_block(results: Results) -> MultiHeadAttention:
    return build({"heads": results["heads"], "parameters": parameters_in(results)})


@lru_cache(maxsize=256)
def parameter_shapes(d_model: int, heads: int, d_k: int, d_v: int) -> dict[str, tuple[int, ...]]:
    block = blank_block(d_model, heads, d_k, d_v)
    return {name: tuple(each.shape) for name, each in block.named_parameters()}


def misfit(results: Results, d_model: int, heads: int, d_k: int, d_v: int) -> Failure | None:
    """How the new block differs from one of these sizes. The other properties rely on it."""
    wanted, found = parameter_shapes(d_model, heads, d_k, d_v), parameters_in(results)
    if type(results["heads"]) is not int or results["heads"] != heads:
        problem = f"Its `heads` is {results['heads']!r}."
    elif found.keys() != wanted.keys():
        problem = f"It should have the parameters {', '.join(wanted)}, and no others."
    elif wrong := [name for name in wanted if found[name].shape != wanted[name]]:
        shapes = f"{wanted[wrong[0]]}, not {tuple(found[wrong[0]].shape)}"
        problem = f"Its `{wrong[0]}` should have shape {shapes}."
    elif any(each.dtype != torch.float32 for each in found.values()):
        problem = "Its parameters should be float32, as the old block's are."
    else:
        return None
    sizes = f"heads={heads}, d_k={d_k} and d_v={d_v}"
    return Failure(f"The new block should have {sizes}. {problem}", well_formed=False)


def differs(case: Case, results: Results, wanted: Tensors, source: str) -> Failure | None:
    """A failure if the new block's "weights" or "output" are not those of `source`."""
    yours = results_of(new_block(results), case.context)
    for name, words in {"weights": "attention weights", "output": "output"}.items():
        if name in wanted and not close(yours[name], wanted[name], TOLERANCE):
            statement = f"The new block should give the same {words} as {source}."
            evidence = {f"expected {name}": wanted[name], f"your {name}": yours[name]}
            return Failure(
                f"{statement} Both ran on a random input.",
                {"new": parameters_in(results)} | evidence,
            )
    return None


def leaves_the_old_block_alone(case: Case, results: Results) -> Failure | None:
    if case.part == "separate" and (results["shared"] or not results["intact"]):
        return Failure("The old block should be unchanged, and share no memory with the new one.")
    return None


def from_the_old(case: Case, results: Results, name: str) -> Tensor:
    """Which numbers of a new parameter also occur in the old one."""
    return torch.isin(results[name], case.arguments["parameters"][name])


def is_carried_over(case: Case, results: Results, name: str) -> bool:
    """Whether a parameter holds as many of the old one's numbers as it could."""
    most = min(results[name].numel(), case.arguments["parameters"][name].numel())
    return bool(from_the_old(case, results, name).sum() >= most)


MISTAKES = Mistakes("multi-head-module")
MISTAKES.add(
    "own-class-used",
    "In the notebook, `MultiHeadAttention` is your class from exercise 3, which cannot be given "
    "widths. The library's class is `course_lib.MultiHeadAttention`.",
    error=r"MultiHeadAttention.__init__\(\) got an unexpected keyword argument 'd_[kv]'",
)


@MISTAKES.sign("old-block-changed", section="stack-sharing", part="separate")
def changes_the_old_block(case: Case, results: Results) -> bool:
    """You alter the block that you were given, which its model is still using. A second name for a
    module, or for one of its tensors, is not a copy."""
    return not results["intact"]


@MISTAKES.sign("memory-shared", section="stack-sharing", part="separate")
def shares_memory(case: Case, results: Results) -> bool:
    """A parameter of the new block shares its memory with the old block, so training one would
    change the other. Assigning a tensor, or a slice of it, does not copy it."""
    return results["shared"]


@MISTAKES.sign("nothing-copied", section="stack-sharing")
def copies_nothing(case: Case, results: Results) -> bool:
    """None of the old block's numbers has reached the new one. Check that you write to the new
    block's own parameters, and not to a copy or to a dictionary that is then thrown away."""
    return not any(from_the_old(case, results, name).any() for name in parameters_in(results))


@MISTAKES.sign("layers-mixed-up")
def mixes_up_layers(case: Case, results: Results) -> bool:
    """One of your new layers is filled from another layer of the old block. Look for a line that
    was copied and not changed."""
    old = case.arguments["parameters"]
    return any(
        torch.isin(results[name], old[other]).any() and not from_the_old(case, results, name).any()
        for name, other in permutations(old, 2)
    )


@MISTAKES.sign("bias-not-copied")
def leaves_a_bias_behind(case: Case, results: Results) -> bool:
    """You carry a layer's weight over and leave its bias behind. The equations leave the biases
    out, but every layer has one."""
    # A layer has its old weights, and a bias of zeros or one that a new layer could start with.
    return any(
        is_carried_over(case, results, f"{layer}.weight")
        and not from_the_old(case, results, f"{layer}.bias").any()
        and results[f"{layer}.bias"].abs().max() <= results[f"{layer}.weight"].size(1) ** -0.5
        for layer in ("query", "value", "output")
    )


@MISTAKES.sign("weight-not-copied")
def leaves_a_weight_behind(case: Case, results: Results) -> bool:
    """One of your new layers still has the random weight that it was made with. All four have to be
    carried over."""
    # A weight has none of the old numbers, and looks newly drawn.
    return any(
        not from_the_old(case, results, name).any()
        and results[name].abs().max() <= (6 / results[name].size(1)) ** 0.5
        and results[name].all()
        for name in parameters_in(results)
        if name.endswith("weight")
    )


MISTAKES.add(
    "not-a-block",
    "You return the parameters, and not a block that holds them.",
    error=r"returned a value of type (Ordered)?[Dd]ict",
)
