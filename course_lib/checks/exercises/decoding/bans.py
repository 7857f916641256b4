"""What the exercises that steer a search share: they rule tokens out with a logit of -inf."""

from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate
from operator import and_, or_
from typing import Any

import torch
from torch import Tensor

from course_lib.checks.engine.exercise import Case, Failure, Tensors
from course_lib.checks.engine.mistakes import Mistakes


def ban_case(
    part: str,
    description: str,
    arguments: Mapping[str, Any],
    banned: Sequence[Collection[int]],
    **context: Any,
) -> Case:
    """`banned` holds the tokens to be ruled out in each row."""
    return Case(part, description, arguments, context={"banned": list(map(set, banned)), **context})


def tokens_in(mask: Tensor) -> list[set[int]]:
    return [{token for token, marked in enumerate(row) if marked} for row in mask.tolist()]


def banned_by(results: Tensors) -> list[set[int]]:
    return tokens_in(results["logits"] == -torch.inf)


def bans_the_right_tokens(case: Case, results: Tensors) -> Failure | None:
    before, after = case.arguments["logits"], results["logits"]
    if (after.shape, after.dtype) != (before.shape, before.dtype):
        statement = (
            f"The logits should keep their shape, {tuple(before.shape)}, and {before.dtype}."
        )
        return Failure(statement, {"your logits": after}, well_formed=False)
    if not ((after == before) | (after == -torch.inf)).all():
        statement = "Each logit should either become -inf or stay exactly as it was."
        return Failure(statement, {"your logits": after})
    for row, (yours, wanted) in enumerate(
        zip(banned_by(results), case.context["banned"], strict=True)
    ):
        if yours != wanted:
            wrong = {"wrongly ruled out": yours - wanted, "wrongly allowed": wanted - yours}
            evidence = {label: _named(case, tokens) for label, tokens in wrong.items() if tokens}
            return Failure(f"The wrong tokens are ruled out in row {row}.", evidence)
    return None


def _named(case: Case, tokens: set[int]) -> list[int] | dict[int, str]:
    pieces = case.arguments.get("pieces")
    return {token: pieces[token] for token in sorted(tokens)} if pieces else sorted(tokens)


def untouched_rows(case: Case, results: Tensors) -> list[bool]:
    return (results["logits"] == case.arguments["logits"]).all(dim=1).tolist()


MISTAKES = Mistakes("attention-masks")


@MISTAKES.sign("finite-logit")
def uses_a_finite_logit(case: Case, results: Tensors) -> bool:
    """You pick the right tokens, but give them a finite logit. A logit of 0 is an ordinary one, and
    even a very low one is kept by a beam with room to spare. Only -inf is impossible."""
    before, after = case.arguments["logits"], results["logits"]
    touched = tokens_in((after != before) | (before == -torch.inf))
    return touched == case.context["banned"] and bool(after[after != before].isfinite().any())


@MISTAKES.sign("plus-infinity")
def uses_plus_infinity(case: Case, results: Tensors) -> bool:
    """Some of your logits are +inf, which makes a token certain. A token is ruled out by setting
    its logit to -inf, and multiplying a negative logit by that changes its sign."""
    return bool((results["logits"] == torch.inf).any())


@MISTAKES.sign("other-logits-changed")
def changes_the_rest(case: Case, results: Tensors) -> bool:
    """You rule out the right tokens, but change the other logits too. The search still chooses
    among those, so they have to stay as they were."""
    before, after = case.arguments["logits"], results["logits"]
    return banned_by(results) == case.context["banned"] and bool(
        (after != before)[after != -torch.inf].any()
    )


@MISTAKES.sign("inverted")
def is_inverted(case: Case, results: Tensors) -> bool:
    """You rule out exactly the tokens that should stay, and keep those that should go."""
    return tokens_in(results["logits"] != -torch.inf) == case.context["banned"]


@MISTAKES.sign("rows-alike", section="decoding-reordering")
def treats_rows_alike(case: Case, results: Tensors) -> bool:
    """You rule out the same tokens in every row. Each beam has written something different, so what
    it may write next depends on its own prefix."""
    yours, wanted = banned_by(results), case.context["banned"]
    shared = [wanted[0], wanted[-1], set.union(*wanted)]
    return yours != wanted and any(yours == [tokens] * len(wanted) for tokens in shared)


@MISTAKES.sign("rows-skipped", section="decoding-reordering", part="rows")
def skips_rows(case: Case, results: Tensors) -> bool:
    """One prefix works, but in a batch some rows come back untouched. Look for a `return` or a
    `break` that leaves the loop over the rows, or a step that lies outside it."""
    rows = zip(
        banned_by(results), case.context["banned"], untouched_rows(case, results), strict=True
    )
    skipped = [untouched for yours, wanted, untouched in rows if yours != wanted]
    return bool(skipped) and all(skipped)


@MISTAKES.sign("rows-carried-over", section="decoding-reordering")
def carries_bans_over(case: Case, results: Tensors) -> bool:
    """What you find for one row carries over into the rows after it. Each row has to start
    afresh."""
    # Whether each row has the bans of all the rows so far, or only those that they share.
    yours, wanted = banned_by(results), case.context["banned"]
    return yours != wanted and any(yours == [*accumulate(wanted, join)] for join in (or_, and_))
