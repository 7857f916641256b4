"""Rebuild: the encoder layer and the decoder layer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

from torch import Tensor, nn

from course_lib.checks.engine.exercise import Answer, Case, Mistake, Results
from course_lib.checks.engine.modules import parameter_shapes, shared_names
from course_lib.checks.exercises.encoder_decoder.block_cases import Block, decodes
from course_lib.checks.exercises.encoder_decoder.blocks import block_exercise
from course_lib.checks.exercises.encoder_decoder.mask_routing import Mask, with_forward
from course_lib.model import DecoderLayer, EncoderLayer, Residual, TransformerConfig

SELF, CROSS, FEED = "self_attention", "cross_attention", "feed_forward"


class Step(NamedTuple):
    """All that is within reach when one sublayer's turn comes."""

    x: Tensor
    layer_input: Tensor
    memory: Any
    residual: Residual
    sublayer: Callable[..., Tensor]  # an attention may be given its context as well

    def rightly(self) -> Tensor:
        return self.residual(self.x, self.sublayer)

    def with_shortcut(self, start: Tensor) -> Tensor:
        if self.residual.pre_norm:
            return start + self.sublayer(self.residual.norm(self.x))
        return self.residual.norm(start + self.sublayer(self.x))


Fault = Callable[[Step], Tensor]


def from_the_norm(step: Step) -> Tensor:
    if step.residual.pre_norm:
        return step.with_shortcut(step.residual.norm(step.x))
    return step.rightly()


def sublayers_of(block: Block) -> list[str]:
    return [SELF, CROSS, FEED] if decodes(block) else [SELF, FEED]


def miswired(
    block: Block,
    fault: Fault = Step.rightly,
    at: Sequence[str] = (),
    *,
    order: Sequence[str] = (),
    borrowed: Mapping[str, str] | None = None,
) -> Answer:
    """A layer with a fault at some sublayers, another order, or one attribute used for another."""

    def forward(
        layer: nn.Module,
        x: Tensor,
        memory: Any = None,
        self_mask: Mask = None,
        cross_mask: Mask = None,
    ) -> Tensor:
        def find(name: str) -> Any:
            return getattr(layer, (borrowed or {}).get(name, name))

        sublayers = {
            SELF: lambda h, context=None: attend(find(SELF), h, context, h, self_mask),
            CROSS: lambda h, context=None: attend(find(CROSS), h, context, memory, cross_mask),
            FEED: find(FEED),
        }
        layer_input = x
        for name in order or sublayers_of(block):
            step = Step(x, layer_input, memory, find(f"{name}_residual"), sublayers[name])
            x = fault(step) if name in at else step.rightly()
        return x

    def without_memory(layer: nn.Module, x: Tensor, mask: Mask = None) -> Tensor:
        return forward(layer, x, None, mask)

    return with_forward(block, forward if decodes(block) else without_memory)


def attend(attention: nn.Module, x: Tensor, context: Any, usual: Any, mask: Mask) -> Tensor:
    return attention(x, usual if context is None else context, mask)[0]


def groups(names: Sequence[str]) -> list[tuple[str, ...]]:
    return [group for size in range(len(names)) for group in combinations(names, size + 1)]


def has_too_few_norms(block: Block, case: Case, results: Results) -> bool:
    if shared := shared_names(results):
        return all(".norm." in name for names in shared for name in names)
    names, sublayers = parameter_shapes(results), sublayers_of(block)
    has_every_sublayer = set(sublayers) <= {name.split(".")[0] for name in names}
    norms = sum(name.endswith("norm.gain") for name in names)
    only_norms_else = all(".norm." in name for name in names if name.split(".")[0] not in sublayers)
    return has_every_sublayer and only_norms_else and 0 < norms < len(sublayers)


def shares_attention(case: Case, results: Results) -> bool:
    owners = {name.split(".")[0] for names in shared_names(results) for name in names}
    return owners == {SELF, CROSS}


def with_weights_for_output(
    block: Block, names: Sequence[str], config: TransformerConfig
) -> nn.Module:
    layer = block(config)
    for name in names:
        layer.get_submodule(name).register_forward_hook(lambda _, inputs, pair: pair[::-1])
    return layer


def layer_mistakes(block: Block) -> list[Mistake]:
    names, model = sublayers_of(block), partial(miswired, block)
    residuals = [f"{name}_residual" for name in names]
    return [
        Mistake(
            "one-norm-twice",
            "A sublayer lacks a `Residual` of its own. Each norm has a gain and a bias to learn, "
            "and one norm used twice has to serve different inputs with the same ones.",
            "encdec-wiring",
            models=[
                model(borrowed=dict.fromkeys(borrowers, lender))
                for lender in residuals
                for borrowers in groups([each for each in residuals if each != lender])
            ],
            sign=partial(has_too_few_norms, block),
        ),
        Mistake(
            "shortcut-from-layer-input",
            "A later shortcut starts from the layer's input, so an earlier sublayer's correction "
            "drops out of the running sum. Each starts from the result of the sublayer before, so "
            "that result has to be kept and handed on.",
            "encdec-wiring",
            models=[
                model(fault, at)
                for at in groups(names[1:])
                for fault in (
                    lambda step: step.with_shortcut(step.layer_input),
                    lambda step: step.residual(step.layer_input, step.sublayer),
                )
            ],
        ),
        Mistake(
            "normalised-input-unused",
            "A sublayer reads a tensor from outside, and not the one that its `Residual` hands "
            "it. In post-norm they are the same. In pre-norm, only the one handed over has been "
            "normalised, and in self-attention it must supply the queries, keys and values.",
            "residual-orders",
            models=[
                *(
                    model(lambda step: step.residual(step.x, lambda _: step.sublayer(step.x)), at)
                    for at in groups(names)
                ),
                model(lambda s: s.residual(s.x, lambda h: s.sublayer(h, s.x)), [SELF]),
                model(lambda s: s.residual(s.x, lambda h: s.sublayer(s.x, h)), [SELF]),
            ],
        ),
        Mistake(
            "residual-unused",
            "A sublayer runs outside its `Residual`, so its output replaces the vectors that it "
            "should only correct.",
            "residual-connection",
            models=[model(lambda step: step.sublayer(step.x), at) for at in groups(names)],
        ),
        Mistake(
            "no-shortcut",
            "You use a `Residual`'s norm, but never add the sublayer's input to its output. "
            "Calling the `Residual` itself does both.",
            "residual-connection",
            models=[model(lambda step: step.with_shortcut(0 * step.x), at) for at in groups(names)],
        ),
        Mistake(
            "shortcut-from-the-norm",
            "In pre-norm, your shortcut starts from the normalised copy. Only the sublayer reads "
            "that copy, and the shortcut carries the input untouched.",
            "residual-orders",
            models=[model(from_the_norm, at) for at in groups(names)],
        ),
        Mistake(
            "norm-after-the-sublayer",
            "You normalise a sublayer's output and then add its input, which is neither order. "
            "Post-norm normalises the sum, and pre-norm what the sublayer reads.",
            "residual-orders",
            models=[
                model(lambda s: s.x + s.residual.norm(s.sublayer(s.x)), at) for at in groups(names)
            ],
        ),
        Mistake(
            "input-added-twice",
            "You add a sublayer's input to its output yourself. The `Residual` does that already.",
            "residual-connection",
            models=[
                model(fault, at)
                for at in groups(names)
                for fault in (
                    lambda step: step.x + step.rightly(),
                    lambda step: step.residual(step.x, lambda h: h + step.sublayer(h)),
                )
            ],
        ),
        Mistake(
            "sublayers-out-of-order",
            "Your sublayers run in another order. Self-attention comes first, and the "
            "feed-forward network last, to work on what attention has gathered.",
            "encdec-decoder" if decodes(block) else "encdec-encoder",
            models=[
                model(order=[*names[:i], names[i + 1], names[i], *names[i + 2 :]])
                for i in range(len(names) - 1)
            ],
        ),
        Mistake(
            "norm-order-ignored",
            "Your layer normalises on the wrong side of the sum for this config. `pre_norm` "
            "decides the order, and trained weights work only in the order that they learnt.",
            "residual-orders",
            models=[lambda config: block(replace(config, pre_norm=not config.pre_norm))],
        ),
        Mistake(
            "feed-forward-skipped",
            "The feed-forward network has no effect: either it is never called, or you return "
            "the vectors from before it.",
            "encdec-encoder",
            models=[model(lambda step: step.x, [FEED])],
        ),
        Mistake(
            "second-activation",
            "You put the feed-forward network's output through an activation. It has its own "
            "inside, between its two linear maps.",
            "ffn-equation",
            models=[model(lambda s: s.residual(s.x, lambda h: s.sublayer(h).relu()), [FEED])],
        ),
        Mistake(
            "first-sentence-only",
            "You take item 0 of what the feed-forward network returns. Only attention returns a "
            "pair, so here that picks out the first sentence of the batch.",
            "encdec-encoder",
            models=[model(lambda s: s.residual(s.x, lambda h: s.sublayer(h)[0]), [FEED])],
        ),
        Mistake(
            "residuals-swapped",
            "Two sublayers run inside each other's `Residual`. Trained gains and biases are loaded "
            "by name, so each sublayer has to use the one that is named after it.",
            "encdec-wiring",
            models=[model(borrowed={a: b, b: a}) for a, b in combinations(residuals, 2)],
        ),
        Mistake(
            "normalised-twice",
            "You apply a `Residual`'s norm yourself. Calling the `Residual` applies it already, on "
            "whichever side the config asks for.",
            "residual-orders",
            models=[
                model(fault, at)
                for at in groups(names)
                for fault in (
                    lambda s: s.residual.norm(s.rightly()),
                    lambda s: s.residual(s.residual.norm(s.x), s.sublayer),
                    lambda s: s.residual(s.x, lambda h: s.sublayer(s.residual.norm(h))),
                )
            ],
        ),
        Mistake(
            "weights-for-output",
            "You pass on attention's weights. It returns the output first, and the weights second.",
            "encdec-encoder",
            models=[partial(with_weights_for_output, block, at) for at in groups(names[:-1])],
        ),
        Mistake(
            "mask-as-context",
            "You give attention the mask as its second argument. That place is for the context, "
            "which supplies the keys and values, and has to be given even in self-attention.",
            "multi-head-module",
            error=r"linear\(\): argument 'input'.* not NoneType",
        ),
        Mistake(
            "tensor-for-function",
            "You give a tensor where a function is expected. A `Residual` takes the sublayer "
            "itself and not its output, because it may have to normalise the input first.",
            "encdec-encoder",
            error="'Tensor' object is not callable",
        ),
        Mistake(
            "weights-not-discarded",
            "Attention returns a pair, its output and its weights, and you pass on both. A "
            "`Residual` can add only the output.",
            "encdec-encoder",
            error=r"dropout\(\).*must be Tensor, not tuple",
        ),
        Mistake(
            "query-key-value-arguments",
            "You give attention a query, a key and a value. That is PyTorch's convention. Ours "
            "takes `x`, which asks, and one `context`, which supplies both keys and values.",
            "multi-head-module",
            error=r"MultiHeadAttention.forward\(\) (takes .* but 5 were|got multiple .* 'mask')",
        ),
    ]


def at_cross(*faults: Fault) -> list[Answer]:
    return [miswired(DecoderLayer, fault, [CROSS]) for fault in faults]


CROSS_MISTAKES = [
    Mistake(
        "self-attention-reads-memory",
        "Your self-attention takes its keys and values from the memory. It is how the target "
        "reads itself, and only cross-attention reads the source.",
        "encdec-decoder",
        models=[
            miswired(
                DecoderLayer, lambda s: s.residual(s.x, lambda h: s.sublayer(h, s.memory)), [SELF]
            )
        ],
    ),
    Mistake(
        "attentions-swapped",
        "Your two attention modules do each other's jobs. Trained weights are loaded by name, and "
        "those of `cross_attention` have learnt to read the memory.",
        "encdec-decoder",
        models=[miswired(DecoderLayer, borrowed={CROSS: SELF, SELF: CROSS})],
    ),
    Mistake(
        "memory-normalised",
        "You normalise the memory. The encoder has done that already, and this norm's gain and "
        "bias were learnt for the target's vectors.",
        "encdec-cross",
        models=at_cross(
            lambda s: s.residual(s.x, lambda h: s.sublayer(h, s.residual.norm(s.memory)))
        ),
    ),
    Mistake(
        "memory-ignored",
        "Your output does not depend on the memory, so the decoder would write without reading "
        "the source. Either cross-attention does not take its keys and values from the memory, "
        "or its result is never used.",
        "encdec-cross",
        models=at_cross(
            lambda s: s.residual(s.x, lambda h: s.sublayer(h, h)),
            lambda s: s.residual(s.x, lambda h: s.sublayer(h, s.layer_input)),
            lambda s: s.x,
        ),
    ),
    Mistake(
        "shortcut-carries-memory",
        "The shortcut around cross-attention carries the memory. A row of the source has no "
        "special claim on the same row of the target, and the two can differ in length.",
        "encdec-cross",
        models=at_cross(
            lambda s: s.with_shortcut(s.memory),
            lambda s: s.residual(s.memory, lambda h: s.sublayer(s.x, h)),
            lambda s: s.residual(s.memory, s.sublayer),
        ),
    ),
    Mistake(
        "queries-from-memory",
        "Cross-attention takes its queries from the memory. Attention returns a row for each "
        "query, and we need one for each target position, so it is the decoder that asks.",
        "encdec-cross",
        models=at_cross(
            lambda s: s.residual(s.x, lambda h: s.sublayer(s.memory, h)),
            lambda s: s.residual(s.x, lambda h: s.sublayer(s.memory)),
            lambda s: s.residual(s.memory, lambda h: s.sublayer(h, s.x)),
        ),
    ),
    Mistake(
        "one-attention-twice",
        "One attention module does both jobs. Reading the target so far and searching the source "
        "are different tasks, and each needs projections of its own.",
        "encdec-decoder",
        models=[
            miswired(DecoderLayer, borrowed=borrowed) for borrowed in [{CROSS: SELF}, {SELF: CROSS}]
        ],
        sign=shares_attention,
    ),
]

ENCODER_LAYER = block_exercise(EncoderLayer, [2, 2, 2, 2, 1], layer_mistakes(EncoderLayer))
DECODER_LAYER = block_exercise(
    DecoderLayer, [2, 3, 2, 4, 1], [*layer_mistakes(DecoderLayer), *CROSS_MISTAKES]
)
