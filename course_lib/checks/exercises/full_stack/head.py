"""The wrong ways to turn the decoder's vectors into logits of the right shape."""

from collections.abc import Callable

from torch import Tensor

from course_lib.checks.engine.exercise import Case, Mistake, Results, Sign
from course_lib.checks.exercises.full_stack.stack_input_mistakes import is_one_of
from course_lib.checks.exercises.full_stack.stack_inputs import STACKS, differs
from course_lib.model import layer_norm


def logits_are(*ways: Callable[[Tensor, float], Tensor]) -> Sign:
    """Each way is given the right logits, and √d_model."""

    def sign(case: Case, results: Results) -> bool:
        factor = case.arguments["config"].d_model ** 0.5
        suspects = (way(case.context["logits"], factor) for way in ways)
        return is_one_of(case, results, "logits", suspects)

    return sign


def scores_with_an_embedding(case: Case, results: Results) -> bool:
    if not differs(case, results, "logits"):
        return False
    config, parameters = case.arguments["config"], case.arguments["parameters"]
    z = case.context["decoder's top layer"]
    if config.pre_norm:
        gain, bias = (parameters[f"decoder.final_norm.{name}"] for name in ("gain", "bias"))
        z = layer_norm(z, gain, bias, config.layer_norm_eps)
    tables = [parameters[f"{side}_embedding.weight"] for side in STACKS]
    return is_one_of(case, results, "logits", [z @ table.T for table in tables])


MISTAKES = [
    Mistake(
        "softmax-on-logits",
        "You return probabilities, or their logarithms, where logits are wanted. The model leaves "
        "the softmax to whoever uses it: a loss applies its own.",
        "stack-head",
        sign=logits_are(
            lambda x, _: x.softmax(dim=-1),
            lambda x, _: x.softmax(dim=1),
            lambda x, _: x.log_softmax(dim=-1),
        ),
    ),
    Mistake(
        "head-scaled",
        "Your logits are scaled by √d_model, up or down. That factor belongs to the way in only, "
        "and the head uses the table as it is stored.",
        "stack-tying",
        sign=logits_are(lambda x, factor: x * factor, lambda x, factor: x / factor),
    ),
    Mistake(
        "head-uses-embedding",
        "Your logits come from an embedding's table. That is right only when the tables are "
        "tied, and otherwise the output head has one of its own.",
        "stack-tying",
        sign=scores_with_an_embedding,
    ),
    Mistake(
        "activation-on-logits",
        "You put the logits through an activation function. They are plain dot products, and may "
        "be negative or as large as they like.",
        "stack-head",
        sign=logits_are(lambda x, _: x.relu(), lambda x, _: x.sigmoid(), lambda x, _: x.tanh()),
    ),
]
