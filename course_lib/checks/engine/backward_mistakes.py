"""Mistakes that any backward pass can make. The norm's makes them too."""

from torch import Tensor

from course_lib.checks.engine.backward import Autograd
from course_lib.checks.engine.exercise import Case, Tensors
from course_lib.checks.engine.mistakes import Mistakes, breaks
from course_lib.checks.engine.values import close


def is_not_summed(case: Case, yours: Tensor, right: Tensor) -> bool:
    extra = yours.dim() - right.dim()
    return extra > 0 and close(yours.flatten(0, extra - 1).sum(dim=0), right, case.tolerance)


def is_averaged(case: Case, yours: Tensor, right: Tensor) -> bool:
    return close(yours, right / case.arguments["x"].shape[:-1].numel(), case.tolerance)


def is_summed_across(case: Case, yours: Tensor, right: Tensor) -> bool:
    """Whichever axes are summed, the total is the same."""
    is_vector = right.dim() == 1 and yours.shape in [(), case.arguments["x"].shape[:-1]]
    return is_vector and close(yours.sum(), right.sum(), case.tolerance)


def is_flattened(case: Case, yours: Tensor, right: Tensor) -> bool:
    is_for_x = right.shape == case.arguments["x"].shape
    return is_for_x and close(yours.flatten(), right.flatten(), case.tolerance)


def gradient_mistakes(autograd: Autograd) -> Mistakes:
    def are_out_of_order(case: Case, results: Tensors) -> bool:
        return autograd.agrees(case, results) is not None and all(
            any(close(yours, right, case.tolerance) for yours in results.values())
            for right in autograd.gradients(case).values()
        )

    mistakes = Mistakes("ffn-position-wise")
    mistakes.add(
        "gradients-out-of-order",
        "You have the right gradient, but return it in another's place. They come back in the "
        "order of the arguments.",
        section="ffn-equation",
        sign=are_out_of_order,
    )
    mistakes.add(
        "left-flattened",
        "Your `grad_x` has the right numbers, but not the leading axes that `x` came with.",
        sign=autograd.right_but_for(is_flattened),
    )
    mistakes.add(
        "not-summed",
        "A parameter's gradient still has a leading axis. Every token of every sentence uses the "
        "same parameters, so all their shares belong in one gradient.",
        sign=autograd.right_but_for(is_not_summed),
    )
    mistakes.add(
        "averaged",
        "You average over the tokens. A shared parameter affects the loss through each of them, "
        "and those effects add up. If the loss is a mean, `grad_output` allows for that already.",
        sign=autograd.right_but_for(is_averaged),
    )
    mistakes.add(
        "summed-across-entries",
        "You add up a parameter's gradient across a token's entries. Each entry has a parameter of "
        "its own. It is the tokens that share them, and whose shares add up.",
        sign=autograd.right_but_for(is_summed_across),
    )
    mistakes.add(
        "gradient-negated",
        "A gradient of yours has the wrong sign. It points the way in which the loss rises, and "
        "going the other way is left to the optimiser.",
        section="ffn-equation",
        sign=autograd.right_but_for(lambda case, x, right: close(-x, right, case.tolerance)),
    )
    mistakes.add(
        "gradient-still-zero",
        "A gradient that this part asks for is all zeros. If that is a placeholder, it is the next "
        "one to work out.",
        section="ffn-equation",
        sign=autograd.right_but_for(lambda case, yours, right: not yours.any()),
    )
    mistakes.add(
        "matrices-only",
        "You are right when `x` has a row for each token, and not when it has more or fewer "
        "leading axes. `.T` reverses all the axes, and a sum along axis 0 removes only one.",
        error="RuntimeError|IndexError|ValueError",
        sign=breaks(autograd.agrees),
        part="batched",
    )
    return mistakes
