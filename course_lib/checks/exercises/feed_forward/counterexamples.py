"""Find the bug: write an input on which a plausible feed-forward network goes wrong."""

from functools import partial

from torch import Tensor

from course_lib.checks.engine.counterexample import counterexample, out_of_range
from course_lib.checks.engine.forms import returns
from course_lib.checks.exercises.feed_forward.network import network

LONGEST_AXIS = 64


# `course assign` copies both suspects into the notebook.
def columns_suspect(x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> Tensor:
    tokens, d_model = x.shape
    columns = x.reshape(d_model, tokens)
    hidden = (w1.T @ columns + b1.unsqueeze(-1)).relu()
    output = w2.T @ hidden + b2.unsqueeze(-1)
    return output.reshape(tokens, d_model)


def pruning_suspect(x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> Tensor:
    reads, writes = (w1 != 0).any(dim=0), (w2 != 0).any(dim=1)
    needed = reads & writes
    hidden = (x @ w1[:, needed] + b1[needed]).relu()
    return hidden @ w2[needed] + b2


def broken_rule(x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> str | None:
    tensors, d_model, d_ff = [x, w1, b1, w2, b2], b2.numel(), b1.numel()
    shapes = [x.shape[1:], w1.shape, b1.shape, w2.shape, b2.shape]
    if shapes != [(d_model,), (d_model, d_ff), (d_ff,), (d_ff, d_model), (d_model,)]:
        return (
            "The shapes should be (tokens, d_model), (d_model, d_ff), (d_ff,), (d_ff, d_model) "
            "and (d_model,)."
        )
    if not all(1 <= size <= LONGEST_AXIS for size in (len(x), d_model, d_ff)):
        return f"Each size should be from 1 to {LONGEST_AXIS}."
    if not all(tensor.is_floating_point() for tensor in tensors):
        return "All five tensors should hold floats, such as 1.0."
    return out_of_range(*tensors)


against_the_network = partial(
    counterexample,
    run=returns("x", "w1", "b1", "w2", "b2"),
    broken_rule=broken_rule,
    correct=network,
)
COLUMNS = against_the_network("columns_counterexample", 4, suspect=columns_suspect)
PRUNING = against_the_network("pruning_counterexample", 6, suspect=pruning_suspect)
