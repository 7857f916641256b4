"""Rebuild: the whole network, as a function of its input and its four parameters."""

import torch.nn.functional as F

from course_lib.checks.exercise import Answer, Exercise, Mistake, Part
from course_lib.checks.exercises.feed_forward import hidden_layer
from course_lib.checks.exercises.feed_forward.network import forward_cases, network
from course_lib.checks.forms import returns


def then_second_map(hidden: Answer) -> Answer:
    return lambda x, w1, b1, w2, b2: hidden(x, w1, b1) @ w2 + b2


# The module makes the same mistakes, and builds its own models from these.
MISTAKES = [
    *(mistake.adapted(then_second_map) for mistake in hidden_layer.MISTAKES),
    Mistake(
        "activation-last",
        "Your ReLU comes after both linear maps instead of between them. The two maps then "
        "collapse into one, and the output can never be negative.",
        "ffn-equation",
        models=[lambda x, w1, b1, w2, b2: ((x @ w1 + b1) @ w2 + b2).relu()],
    ),
    Mistake(
        "second-activation",
        "There is a ReLU after the second linear map too. The output is going to be added to the "
        "token's vector, and yours could raise a number there but never lower one.",
        "ffn-equation",
        models=[lambda *inputs: network(*inputs).relu()],
    ),
    Mistake(
        "no-second-bias",
        "The second bias is left out. It is added to every token's output, even when no unit "
        "fires.",
        "ffn-equation",
        models=[lambda x, w1, b1, w2, b2: network(x, w1, b1, w2, 0 * b2)],
    ),
    Mistake(
        "input-added",
        "You add the input to the output. That sum is made outside this block, by the residual "
        "connection around it, so in a model the input would be added twice.",
        "residual-connection",
        models=[lambda x, *parameters: x + network(x, *parameters)],
    ),
]

EXERCISE = Exercise(
    name="feed_forward",
    parts={
        "single": Part("a row for each token", 6),
        "batched": Part("leading axes", 2),
        "training": Part("gradients", 2),
    },
    cases=forward_cases,
    run=returns("output"),
    reference=network,
    mistakes=[
        *MISTAKES,
        hidden_layer.MAX_OF_TENSOR,
        Mistake(
            "matrix-transposed",
            hidden_layer.TRANSPOSED,
            "ffn-module",
            models=[
                lambda x, w1, b1, w2, b2: network(x, w1.T, b1, w2.T, b2),
                lambda x, w1, b1, w2, b2: network(x, w1, b1, w2.T, b2),
                lambda x, w1, b1, w2, b2: F.linear(F.linear(x, w1, b1).relu(), w2, b2),
            ],
        ),
    ],
    forbidden=["FeedForward.forward", "network"],
)
