"""Mistakes that any backward pass can make. The norm's makes them too."""

from torch import Tensor

from course_lib.checks.engine.backward import Autograd
from course_lib.checks.engine.exercise import Case, Mistake, Tensors
from course_lib.checks.engine.values import close


def is_summed_across(case: Case, yours: Tensor, right: Tensor) -> bool:
    """Whichever axes are summed, the total is the same."""
    is_vector = right.dim() == 1 and yours.shape in [(), case.arguments["x"].shape[:-1]]
    return is_vector and close(yours.sum(), right.sum(), case.tolerance)


def is_flattened(case: Case, yours: Tensor, right: Tensor) -> bool:
    is_for_x = right.shape == case.arguments["x"].shape
    return is_for_x and close(yours.flatten(), right.flatten(), case.tolerance)


def gradient_mistakes(autograd: Autograd) -> list[Mistake]:
    def are_out_of_order(case: Case, results: Tensors) -> bool:
        return autograd.agrees(case, results) is not None and all(
            any(close(yours, right, case.tolerance) for yours in results.values())
            for right in autograd.gradients(case).values()
        )

    return [
        Mistake(
            "gradients-out-of-order",
            "You have the right gradient, but return it in another's place. They come back in "
            "the order of the arguments.",
            "ffn-equation",
            sign=are_out_of_order,
        ),
        Mistake(
            "left-flattened",
            "Your `grad_x` has the right numbers, but not the leading axes that `x` came with.",
            "ffn-position-wise",
            sign=autograd.right_but_for(is_flattened),
        ),
        *autograd.summing_mistakes(),
        Mistake(
            "summed-across-entries",
            "You add up a parameter's gradient across a token's entries. Each entry has a "
            "parameter of its own. It is the tokens that share them, and whose shares add up.",
            "ffn-position-wise",
            sign=autograd.right_but_for(is_summed_across),
        ),
        Mistake(
            "gradient-negated",
            "A gradient of yours has the wrong sign. It points the way in which the loss rises, "
            "and going the other way is left to the optimiser.",
            "ffn-equation",
            sign=autograd.right_but_for(lambda case, x, right: close(-x, right, case.tolerance)),
        ),
        Mistake(
            "gradient-still-zero",
            "A gradient that this part asks for is all zeros. If that is a placeholder, it is "
            "the next one to work out.",
            "ffn-equation",
            sign=autograd.right_but_for(lambda case, yours, right: not yours.any()),
        ),
        Mistake(
            "matrices-only",
            "You are right when `x` has a row for each token, and not when it has more or fewer "
            "leading axes. `.T` reverses all the axes, and a sum along axis 0 removes only one.",
            "ffn-position-wise",
            error="RuntimeError|IndexError|ValueError",
            sign=lambda case, results: autograd.agrees(case, results) is not None,
            part="batched",
        ),
    ]
