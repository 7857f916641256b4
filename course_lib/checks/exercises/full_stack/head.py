"""The wrong ways to turn the decoder's vectors into logits of the right shape."""

from collections.abc import Callable

from torch import Tensor

from course_lib.checks.engine.exercise import Case, Results, Sign
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.exercises.full_stack.stack_input_mistakes import is_one_of, with_final_norm
from course_lib.checks.exercises.full_stack.stack_inputs import STACKS, differs


def logits_are(*ways: Callable[[Tensor, float], Tensor]) -> Sign:
    """Each way is given the right logits, and √d_model."""

    def sign(case: Case, results: Results) -> bool:
        factor = case.arguments["config"].d_model ** 0.5
        suspects = (way(case.context["logits"], factor) for way in ways)
        return is_one_of(case, results, "logits", suspects)

    return sign


MISTAKES = Mistakes("stack-head")
wrong_logits = MISTAKES.shown_by(logits_are)

wrong_logits(
    "softmax-on-logits",
    "You return probabilities, or their logarithms, where logits are wanted. The model leaves the "
    "softmax to whoever uses it: a loss applies its own.",
    lambda x, _: x.softmax(dim=-1),
    lambda x, _: x.softmax(dim=1),
    lambda x, _: x.log_softmax(dim=-1),
)
wrong_logits(
    "head-scaled",
    "Your logits are scaled by √d_model, up or down. That factor belongs to the way in only, and "
    "the head uses the table as it is stored.",
    lambda x, factor: x * factor,
    lambda x, factor: x / factor,
    section="stack-tying",
)


@MISTAKES.sign("head-uses-embedding", section="stack-tying")
def scores_with_an_embedding(case: Case, results: Results) -> bool:
    """Your logits come from an embedding's table. That is right only when the tables are tied, and
    otherwise the output head has one of its own."""
    if not differs(case, results, "logits"):
        return False
    z = with_final_norm(case, case.context["decoder's top layer"], "target")
    tables = [case.arguments["parameters"][f"{side}_embedding.weight"] for side in STACKS]
    return is_one_of(case, results, "logits", [z @ table.T for table in tables])


wrong_logits(
    "activation-on-logits",
    "You put the logits through an activation function. They are plain dot products, and may be "
    "negative or as large as they like.",
    lambda x, _: x.relu(),
    lambda x, _: x.sigmoid(),
    lambda x, _: x.tanh(),
)
