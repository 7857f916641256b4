"""Rebuild: the whole network, as a function of its input and its four parameters."""

import torch.nn.functional as F

from course_lib.checks.engine.exercise import Answer, Exercise, Mistake, Part
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.exercises.feed_forward import hidden_layer
from course_lib.checks.exercises.feed_forward.network import forward_cases, network


def then_second_map(hidden: Answer) -> Answer:
    return lambda x, w1, b1, w2, b2: hidden(x, w1, b1) @ w2 + b2


def after_hidden_layer(*second_maps: Answer) -> list[Answer]:
    """Each second map is given the right activations, its matrix and its bias."""
    return [
        lambda x, w1, b1, w2, b2, second=second: second((x @ w1 + b1).relu(), w2, b2)
        for second in second_maps
    ]


# The module makes the same mistakes, and builds its own models from these.
MISTAKES = Mistakes("ffn-equation")
MISTAKES.extend(mistake.adapted(then_second_map) for mistake in hidden_layer.MISTAKES)
MISTAKES.add(
    "activation-last",
    "Your ReLU comes after both linear maps instead of between them. The two maps then collapse "
    "into one, and the output can never be negative.",
    lambda x, w1, b1, w2, b2: ((x @ w1 + b1) @ w2 + b2).relu(),
)
MISTAKES.add(
    "second-activation",
    "There is a ReLU after the second linear map too. The output is going to be added to the "
    "token's vector, and yours could raise a number there but never lower one.",
    models=after_hidden_layer(
        lambda h, w2, b2: (h @ w2 + b2).relu(), lambda h, w2, b2: (h @ w2).relu() + b2
    ),
)
MISTAKES.add(
    "no-second-bias",
    "The second bias is left out. It is added to every token's output, even when no unit fires.",
    lambda x, w1, b1, w2, b2: network(x, w1, b1, w2, 0 * b2),
)
MISTAKES.add(
    "input-added",
    "You add the input to the output. That sum is made outside this block, by the residual "
    "connection around it, so in a model the input would be added twice.",
    lambda x, *parameters: x + network(x, *parameters),
    section="residual-connection",
)
MISTAKES.add(
    "no-biases",
    "Both biases are left out. Each linear map is a matrix product and then a bias.",
    lambda x, w1, b1, w2, b2: (x @ w1).relu() @ w2,
)
MISTAKES.add(
    "second-bias-misapplied",
    "The second bias is not added to the result of the second matrix product. It is as wide as the "
    "output, and adding it is the very last step.",
    *after_hidden_layer(
        lambda h, w2, b2: (h + b2) @ w2,
        lambda h, w2, b2: h @ (w2 + b2),
        lambda h, w2, b2: h @ w2 - b2,
        lambda h, w2, b2: h @ w2 * b2,
    ),
    lambda x, w1, b1, w2, b2: network(x, w1, b1, w2, b1),
)
MISTAKES.add(
    "second-product",
    "Your second map does not multiply the row of activations by the second matrix. That is a "
    "matrix product, like the first, with the matrix on the right.",
    *after_hidden_layer(
        lambda h, w2, b2: h * w2 + b2,
        lambda h, w2, b2: w2 @ h + b2,
        lambda h, w2, b2: w2.T @ h + b2,
    ),
    lambda x, w1, b1, w2, b2: network(x, w1, b1, w1, b2),
    lambda x, w1, b1, w2, b2: network(x, w1, b1, w1, b1),
    lambda x, w1, b1, w2, b2: network(x, w1, b1, w1.T, b2),
)
MISTAKES.add(
    "second-map-left-out",
    "You return the hidden layer's activations. The second linear map has yet to bring them back "
    "to the width of a token.",
    models=after_hidden_layer(lambda h, w2, b2: h),
)
MISTAKES.add(
    "hidden-layer-bypassed",
    "Your second linear map reads the input. It should read the hidden layer's activations.",
    lambda x, w1, b1, w2, b2: x @ w2 + b2,
    lambda x, w1, b1, w2, b2: x.relu() @ w2 + b2,
)
MISTAKES.add(
    "maps-swapped",
    "The parameters of your two linear maps have changed places. The first map goes from d_model "
    "to d_ff, and the second comes back.",
    lambda x, w1, b1, w2, b2: network(x, w2, b2, w1, b1),
    lambda x, w1, b1, w2, b2: network(x, w1, b2, w2, b1),
)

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
