"""Rebuild: one step of beam search."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Part, Sign, Tensors
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import case_with, floats, normal, sizes
from course_lib.checks.engine.mistakes import Mistakes, is_right
from course_lib.checks.exercises.decoding.toy import JOINED_WRONGLY
from course_lib.checks.exercises.decoding.trees import clearly_ordered

Step = tuple[Tensor, Tensor, Tensor]
extending = case_with("prefixes", "scores", "logits", "width")


def cases(generator: Generator) -> list[Case]:
    def by_hand(part: str, description: str, rows: list[list[float]], width: int) -> Case:
        """Beam b has a score of -1 - b/2, and its logits are its log-probabilities plus 2 + b."""
        beam = torch.arange(len(rows))
        prefixes = torch.stack([torch.ones_like(beam), 3 - beam], dim=1)
        logits = floats(rows).log() + 2 + beam[:, None]
        probabilities = " and ".join(str(row) for row in rows)
        description += f", with probabilities {probabilities}"
        return extending(part, description, prefixes, -1 - beam / 2, logits, width)

    def drawn(part: str, description: str, beams: int, width: int, top: float = -3) -> Case:
        while True:
            scores = top - normal(generator, beams).abs()
            logits = 2 * normal(generator, beams, vocab_size) + 9 * normal(generator, beams, 1)
            if clearly_ordered(add_log_probabilities(scores, logits).flatten().tolist()):
                break
        prefixes = torch.randint(vocab_size, (beams, length), generator=generator)
        return extending(part, description, prefixes, scores, logits, width)

    beams, width, length = sizes(generator, 3)
    vocab_size = 11
    even, peaked = [0.3, 0.25, 0.1, 0.35], [0.05, 0.1, 0.82, 0.03]
    return [
        by_hand("one", "one beam", [[0.1, 0.3, 0.2, 0.4]], 2),
        drawn("one", "one beam and a larger vocabulary", 1, width),
        in_double_precision(drawn("one", "one beam in double precision", 1, 1)),
        by_hand("several", "the second beam overtakes the first", [even, peaked], 2),
        by_hand("several", "one beam has both children", [[0.4, 0.06, 0.04, 0.5], even], 2),
        drawn("several", "as many beams as the width", 6, 6),
        drawn("several", "sizes that all differ", beams, width),
        drawn("several", "scores too low to turn into probabilities", 2, 3, top=-120),
        by_hand("few", "a width above the size of the vocabulary", [[0.1, 0.3, 0.2, 0.4]], 5),
        by_hand("few", "a token that is barely possible", [[1e-20, 0.7, 0.3, 0]], 3),
        by_hand("few", "impossible tokens", [[0, 0.7, 0.3, 0], [0, 0, 0, 1]], 4),
        by_hand("few", "a width above the vocabulary's size, for two beams", [even, peaked], 6),
    ]


def in_double_precision(case: Case) -> Case:
    doubles = {name: case.arguments[name].double() for name in ("scores", "logits")}
    return replace(case, arguments={**case.arguments, **doubles})


def add_log_probabilities(scores: Tensor, logits: Tensor) -> Tensor:
    return scores[:, None] + logits.log_softmax(dim=-1)


def likeliest(totals: Tensor, width: int) -> Tensor:
    """Places in the flattened totals."""
    return totals.flatten().topk(min(width, int(totals.isfinite().sum()))).indices


def best_of_each_beam(totals: Tensor, width: int) -> Tensor:
    return totals.argmax(dim=1) + totals.size(1) * torch.arange(len(totals))


def best_of_each_beam_in_order(totals: Tensor, width: int) -> Tensor:
    places = best_of_each_beam(totals, width)
    return places[totals.flatten()[places].argsort(descending=True)]


def step(
    prefixes: Tensor,
    scores: Tensor,
    logits: Tensor,
    width: int,
    *,
    total: Callable[[Tensor, Tensor], Tensor] = add_log_probabilities,
    choose: Callable[[Tensor, int], Tensor] = likeliest,
    follow: Callable[[Tensor, Tensor], Tensor] = lambda prefixes, parents: prefixes[parents],
) -> Step:
    """The reference. Each keyword is a place where a mistake can be made."""
    totals, vocab_size = total(scores, logits), logits.size(1)
    places = choose(totals, width)
    parents, tokens = places // vocab_size, places % vocab_size
    longer = torch.cat([follow(prefixes, parents), tokens[:, None]], dim=1)
    return longer, totals.flatten()[places], parents


def place_as_token(prefixes: Tensor, scores: Tensor, logits: Tensor, width: int) -> Step:
    longer, totals, parents = step(prefixes, scores, logits, width)
    longer[:, -1] += parents * logits.size(1)
    return longer, totals, parents


def finds_every_token_certain(case: Case, results: Tensors) -> bool:
    """What a softmax across the beams does when there is only one."""
    old = case.arguments["scores"]
    return len(old) == 1 and bool((results["scores"] == old).all())


def strays_from_its_parents(case: Case, results: Tensors) -> bool:
    """Whether the old part of the prefixes is all that is wrong."""
    has_the_tokens = torch.equal(results["prefixes"][:, -1], case.right["prefixes"][:, -1])
    return has_the_tokens and has_wrong_only("prefixes")(case, results)


def dividing_by(size: Callable[[Tensor, int], int]) -> Answer:
    """`size` takes the prefixes and the width, and stands in for the vocabulary's size."""

    def model(prefixes: Tensor, scores: Tensor, logits: Tensor, width: int) -> Step:
        longer, totals, _ = place_as_token(prefixes, scores, logits, width)
        places, divisor = longer[:, -1], size(prefixes, width)
        parents = places // divisor
        return torch.column_stack([prefixes[parents], places % divisor]), totals, parents

    return model


def with_prefixes(change: Callable[[Tensor], Tensor]) -> Answer:
    return lambda *arguments: (change(step(*arguments)[0]), *step(*arguments)[1:])


def has_wrong_only(*names: str) -> Sign:
    def sign(case: Case, results: Tensors) -> bool:
        wrong = {name for name in case.right if not is_right(case, results, name)}
        return bool(wrong) and wrong <= set(names)

    return sign


MISTAKES = Mistakes("decoding-beam-code")
wrong_total = MISTAKES.varying(step, "total", section="decoding-beam")
wrong_choice = MISTAKES.varying(step, "choose")

wrong_total(
    "raw-logits-summed",
    "You add raw logits to the scores. Logits carry an arbitrary constant that differs from beam "
    "to beam, so they must become log-probabilities before beams can be compared.",
    lambda scores, logits: scores[:, None] + logits,
    section="decoding-beam-code",
)
wrong_total(
    "probabilities-summed",
    "You add probabilities to scores that are logarithms. A sentence's probability is a product, "
    "which becomes a sum only when every factor is a logarithm.",
    lambda scores, logits: scores[:, None] + logits.softmax(-1),
)
wrong_total(
    "not-added",
    "You multiply by the token's log-probability, or subtract it. Probabilities multiply, so their "
    "logarithms add.",
    lambda scores, logits: scores[:, None] * logits.log_softmax(-1),
    lambda scores, logits: scores[:, None] * logits.softmax(-1),
    lambda scores, logits: scores[:, None] - logits.log_softmax(-1),
)
wrong_total(
    "past-forgotten",
    "Your new scores are those of the newest token alone. Beams compete on the log-probability of "
    "everything that they have written.",
    lambda scores, logits: logits.log_softmax(-1),
)
wrong_total(
    "one-score-for-all",
    "Every beam's extensions start from the same score. Each starts from its own parent's.",
    lambda scores, logits: scores[0] + logits.log_softmax(-1),
    lambda scores, logits: scores[-1] + logits.log_softmax(-1),
)
MISTAKES.add(
    "other-scores-returned",
    "You choose the right extensions, but return other scores for them. Each is its parent's score "
    "plus the log-probability of its new token.",
    sign=has_wrong_only("scores"),
)
wrong_total(
    "normalised-over-beams",
    "Your softmax seems to run across the beams. Each beam has its own probabilities for the next "
    "token, which add up to 1 over the vocabulary.",
    lambda scores, logits: scores[:, None] + logits - logits.logsumexp((0, 1)),
    sign=finds_every_token_certain,
)
MISTAKES.add(
    "scores-along-the-vocabulary",
    "Your scores are broadcast along the vocabulary. There is one for each beam, so they have to "
    "be a column, with a row for each row of the logits.",
    error=r"size of tensor a \(\d+\) must match .* dimension 1",
)
wrong_choice(
    "least-likely-kept",
    "You keep the least likely extensions. Log-probabilities are negative, and the best is the "
    "highest, nearest to zero.",
    lambda totals, width: likeliest(-totals, width),
    section="decoding-beam",
)
wrong_choice(
    "one-child-each",
    "You keep as many extensions as there are beams, as happens when each keeps only its own best "
    "token. All the extensions compete together for `width` places, so a beam may have several "
    "children or none.",
    best_of_each_beam,
    best_of_each_beam_in_order,
    section="decoding-beam",
)
MISTAKES.add(
    "prefixes-not-reordered",
    "You choose the right tokens, but append them to the wrong prefixes. The rows change places at "
    "each step, and each new token belongs after its own parent's prefix.",
    partial(step, follow=lambda prefixes, parents: prefixes),
    partial(step, follow=lambda prefixes, parents: prefixes[: len(parents)]),
    partial(step, follow=lambda prefixes, parents: prefixes.expand(len(parents), -1)),
    section="decoding-reordering",
    sign=strays_from_its_parents,
)
MISTAKES.add(
    "token-not-appended",
    "The new token is not at the end of its prefix. Each row is its parent's prefix, and then that "
    "token.",
    with_prefixes(lambda x: x[:, :-1]),
    with_prefixes(lambda x: x.roll(1, dims=1)),
)
wrong_choice(
    "width-off-by-one",
    "You keep one extension more or fewer than `width`.",
    lambda totals, width: likeliest(totals, width + 1),
    lambda totals, width: likeliest(totals, width - 1),
)
wrong_choice(
    "best-last",
    "Your extensions run from the worst to the best. A sort puts the lowest first unless it is "
    "told otherwise, and the best log-probability is the highest.",
    lambda totals, width: likeliest(totals, width).flip(0),
    section="decoding-beam",
)
MISTAKES.add(
    "place-as-token",
    "You append an extension's place among all the extensions, which is a token id only for the "
    "first beam. A place stands for both a beam and a token.",
    place_as_token,
)
MISTAKES.add(
    "place-misread",
    "You find the best places in the table of extensions, but turn them into the wrong beams or "
    "tokens. The table has a row for each beam, and each row is as long as the vocabulary.",
    dividing_by(lambda prefixes, width: width),
    dividing_by(lambda prefixes, width: len(prefixes)),
    dividing_by(lambda prefixes, width: prefixes.size(1)),
    error=r"index \d+ is out of bounds for dimension 0",
    sign=has_wrong_only("prefixes", "parents"),
)
wrong_choice(
    "impossible-kept",
    "You keep extensions whose log-probability is -inf. They can never be an output, so return "
    "fewer beams instead.",
    lambda x, width: x.flatten().topk(min(width, x.numel())).indices,
    lambda x, width: x.flatten().argsort(descending=True, stable=True)[:width],
)
wrong_choice(
    "too-few-extensions",
    "You ask `topk` for more entries than there are. The width can be larger than the vocabulary, "
    "and even than the number of extensions.",
    lambda totals, width: totals.flatten().topk(width).indices,
    error="selected index k out of range",
)
MISTAKES.append(JOINED_WRONGLY)

EXERCISE = Exercise(
    name="beam_step",
    parts={
        "one": Part("from one beam", 3),
        "several": Part("from several beams", 4),
        "few": Part("few possible extensions", 2),
    },
    cases=cases,
    run=returns("prefixes", "scores", "parents"),
    reference=step,
    mistakes=MISTAKES,
)
