"""The known mistakes in the multi-head attention module, apart from masks and dropout."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from course_lib.checks.engine.exercise import Answer, Case, Results, Sign
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.modules import parameter_shapes, shared_names, structure_mistakes
from course_lib.checks.exercises.attention import dot_product_mistakes
from course_lib.checks.exercises.attention.scores import scaled
from course_lib.checks.exercises.multi_head import lengths, reshaping
from course_lib.checks.exercises.multi_head.reshaping import MERGE_MISTAKES, SPLIT_MISTAKES
from course_lib.checks.exercises.multi_head.wrong_modules import each_of, from_attention, model
from course_lib.model import merge_heads, scaled_dot_product_attention

WRAPS_AN_ACTIVATION = "has a layer with an activation in it"


def wraps_an_activation(module: nn.Module) -> bool:
    return any(
        isinstance(part, nn.ReLU | nn.LeakyReLU | nn.GELU | nn.SiLU | nn.Tanh | nn.Sigmoid)
        for name, part in module.named_modules(remove_duplicate=False)
        if name.startswith(("query.", "key.", "value.", "output."))
    )


def scaled_by_d_model(query: Tensor, *others: Any) -> Any:
    d_model = query.size(1) * query.size(-1)
    return scaled_dot_product_attention(query, *others, scale=d_model**-0.5)


def activating(function: Answer, *chosen: int) -> Answer:
    return lambda *three: [function(x) if i in chosen else x for i, x in enumerate(three)]


def has_query_layer(shape: Callable[[int, int], list[int]]) -> Sign:
    """A sign in the structure. `shape` takes d_model and d_k."""

    def sign(case: Case, results: Results) -> bool:
        d_model, shapes = case.arguments["d_model"], parameter_shapes(results)
        return shapes.get("query.weight") == shape(d_model, d_model // case.arguments["heads"])

    return sign


def has_no_room_to_concatenate(case: Case, results: Results) -> bool:
    """The output layer takes the values of just one head."""
    shapes = parameter_shapes(results)
    value, output = (shapes.get(f"{layer}.weight", []) for layer in ("value", "output"))
    return len(value) == len(output) == 2 and value[0] == output[1] * case.arguments["heads"]


def has_only(*layers: str) -> Sign:
    names = {f"{layer}.{kind}" for layer in layers for kind in ("weight", "bias")}
    return lambda case, results: parameter_shapes(results).keys() == names


MISTAKES = Mistakes("multi-head-module")
MISTAKES.extend(structure_mistakes("multi-head-module"))
MISTAKES.add(
    "one-small-projection",
    "Your projection is only as wide as one head, so you would slice first and pass every slice "
    "through the same layer. Each head should read the whole vector, with weights of its own: the "
    "split comes after the projection.",
    section="multi-head-misconception",
    sign=has_query_layer(lambda d_model, d_k: [d_k, d_k]),
)
MISTAKES.add(
    "projection-for-one-head",
    "Your projection makes the numbers for one head only. One layer should make them for all the "
    "heads side by side, and the split then shares them out.",
    section="multi-head-equation",
    sign=has_query_layer(lambda d_model, d_k: [d_k, d_model]),
)


@MISTAKES.sign("no-biases")
def has_no_biases(case: Case, results: Results) -> bool:
    """Some of your layers have no bias. Many models have that convention, and the equations leave
    the biases out, but our translator was trained with all four."""
    names = parameter_shapes(results).keys()
    weights = {f"{layer}.weight" for layer in ("query", "key", "value", "output")}
    return weights <= names and len(names) < 8


MISTAKES.add(
    "no-output-projection",
    "The merged heads do not go through an output projection. Without one, each head can only ever "
    "write to its own slice of the token's vector.",
    section="multi-head-equation",
    models=each_of("finish", lambda layer, merged, x: merged),
    sign=has_only("query", "key", "value"),
)


@MISTAKES.sign(
    "query-layer-for-keys", models=each_of("layers", "query query value", "query query query")
)
def has_no_key_layer(case: Case, results: Results) -> bool:
    """The query layer makes your keys too. What a token asks for is then tied to what it offers,
    and in self-attention every pair of tokens scores the same in both directions."""
    is_shared = ["key.weight", "query.weight"] in shared_names(results)
    return is_shared or has_only("query", "value", "output")(case, results)


MISTAKES.add(
    "key-layer-for-values",
    "One layer makes both your keys and your values. A key says when a token should be chosen and "
    "a value what it then hands over, so each has a layer of its own.",
    models=each_of("layers", "query key key", "query value value"),
)
MISTAKES.add(
    "roles-swapped",
    "Two of your three projections have changed places on their way to the attention. Its order is "
    "queries, keys, values.",
    *each_of("layers", "query value key", "key query value", "value key query"),
    model(layers="key query value", inputs="context x context"),
)
MISTAKES.add(
    "query-layer-for-values",
    "The query layer makes your values too. Each of the three roles has a layer of its own.",
    models=each_of("layers", "query key query"),
)
MISTAKES.add(
    "not-split",
    "You attend with the whole vectors, so there is only one head. The split comes between the "
    "projections and the attention.",
    section="multi-head-split",
    models=[model(split=lambda x, heads: x, merge=merge) for merge in (merge_heads, lambda x: x)],
)
MISTAKES.add(
    "activation",
    "You put a non-linear function after a projection. The four layers of this block are plain "
    "linear maps, and the softmax is its only non-linear step.",
    *(
        model(activate=activating(function, *chosen))
        for function in (F.relu, F.gelu, torch.tanh)
        for chosen in ([0], [1], [2], [0, 1], [0, 1, 2])
    ),
    model(finish=lambda layer, merged, x: layer(merged).relu()),
    sign=lambda case, results: results.get(WRAPS_AN_ACTIVATION, False),
)
MISTAKES.reuse(
    SPLIT_MISTAKES.find("split-without-transpose"),
    models=[model(**{step: reshaping.split_by_reshape}) for step in ("split", "split_values")],
)
MISTAKES.reuse(
    MERGE_MISTAKES.find("merge-without-transpose"),
    models=each_of("merge", reshaping.merge_by_reshape),
)
MISTAKES.add(
    "neither-transposed",
    "You split and merge by reshaping alone. The two undo each other, but in between each head "
    "attends over a stretch of the sentence instead of a slice of every token.",
    model(split=reshaping.split_by_reshape, merge=reshaping.merge_by_reshape),
    section="multi-head-split",
)
MISTAKES.reuse(
    SPLIT_MISTAKES.find("heads-interleaved"),
    models=[model(split=reshaping.split_interleaved, merge=reshaping.merge_interleaved)],
)
MISTAKES.reuse(
    SPLIT_MISTAKES.find("heads-after-length"),
    models=[model(split=reshaping.split_without_moving, merge=lambda x: x.flatten(-2))],
)
MISTAKES.reuse(
    MERGE_MISTAKES.find("heads-averaged"),
    models=each_of(
        "merge",
        *MERGE_MISTAKES.find("heads-averaged").models,
        # The same as putting each head through its part of the output layer, and averaging.
        lambda x: merge_heads(x) / x.size(1),
    ),
    sign=has_no_room_to_concatenate,
)
MISTAKES.append(MERGE_MISTAKES.find("view-after-transpose"))
MISTAKES.extend(from_attention("no-scale", "divided-by-d_k", "multiplied-by-scale"))
MISTAKES.extend(from_attention("scaled-by-length", "keys-not-transposed"))
MISTAKES.extend(from_attention("softmax-axis", "no-softmax"))
MISTAKES.add(
    "input-added",
    "You add `x` to the output. The model does that outside this block, so it would be added "
    "twice.",
    section="residual-connection",
    models=each_of("finish", lambda layer, merged, x: x + layer(merged)),
)
MISTAKES.add(
    "another-layer-for-output",
    "Your last step uses the query, key or value layer again, and not the output layer.",
    models=each_of("last_layer", "query", "key", "value"),
)
MISTAKES.reuse(
    dot_product_mistakes.MISTAKES.find("blends-with-scores"),
    models=each_of("blend", lambda weights, query, key, value: scaled(query, key) @ value),
)
MISTAKES.reuse(
    dot_product_mistakes.MISTAKES.find("returns-scores"),
    models=each_of("report", lambda weights, query, key: scaled(query, key)),
)
MISTAKES.add(
    "weights-averaged",
    "You return the average of the heads' weights. PyTorch's own module has that convention, but "
    "ours returns each head's table.",
    models=each_of("report", lambda weights, *_: weights.mean(1)),
)
MISTAKES.add(
    "inputs-mixed-up",
    "A projection reads the wrong input, which self-attention cannot show. `x` asks, so it makes "
    "the queries. The context answers, so it makes both the keys and the values.",
    section="multi-head-uses",
    models=each_of(
        "inputs",
        "x x x",
        "x context x",
        "x x context",
        "context x x",
        "context context context",
    ),
)
MISTAKES.append(lengths.MISTAKE)
MISTAKES.add(
    "lengths-mixed-up",
    "Self-attention works, but a reshape takes its length from the wrong input. The keys and "
    "values have the length of the context, and the queries and the output that of `x`.",
    section="multi-head-uses",
    error="is invalid for input of size",
    part="cross",
)

MISTAKES.cite("multi-head-equation")
MISTAKES.add(
    "projection-skipped",
    "One of the query, key and value layers is never applied, or its result is not the one that "
    "you split.",
    models=each_of(
        "layers",
        "nothing key value",
        "query nothing value",
        "query key nothing",
        "nothing nothing nothing",
    ),
)
MISTAKES.add(
    "not-merged",
    "The output layer gets the heads while they are still apart. It takes a token's whole vector, "
    "so the merge comes first.",
    models=each_of("merge", lambda x: x),
)
MISTAKES.add(
    "scaled-by-d_model",
    "You divide the scores by √d_model. A head's dot products have only d_model / heads terms, and "
    "it is that width which sets their size.",
    models=each_of("attend", scaled_by_d_model),
)
MISTAKES.add(
    "attention-unused",
    "What goes through your output layer is not the blend of the values, but `x` or the values as "
    "they were.",
    model(finish=lambda layer, merged, x: layer(x)),
    model(blend=lambda weights, query, key, value: value),
)
