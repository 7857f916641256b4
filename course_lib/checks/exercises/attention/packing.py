"""Extend: a mask for several documents packed into one row.

The answer must not be in the package, so there is no reference here: only drawn examples, and
properties that are necessary without being a recipe.
"""

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Case, Exercise, Failure, Part, Tensors
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import case_with, picture, sizes
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.exercises.attention.masks import PAD_ID_ASSUMED
from course_lib.model import causal_mask

case = case_with("tokens", "end_id", "pad_id")


def cases(generator: Generator) -> list[Case]:
    def drawn(
        part: str, description: str, rows: dict[str, list[int]], end_id: int = 2, pad_id: int = 1
    ) -> Case:
        tokens = torch.tensor(list(rows.values()))
        return case(part, description, tokens, end_id, pad_id, expected={"mask": picture(*rows)})

    batch, length = sizes(generator, 2)
    tokens = torch.randint(4, 8, (batch, 10 + length), generator=generator)
    return [
        drawn("documents", "two documents of two tokens", {"#... ##.. ..#. ..##": [5, 2, 6, 2]}),
        drawn(
            "documents",
            "a row whose last document is cut short",
            {"#..... ##.... ###... ...#.. ....#. ....##": [7, 0, 2, 2, 7, 8]},
        ),
        drawn(
            "documents",
            "two rows whose documents end in different places",
            {
                "#.... .#... .##.. .###. ....#": [9, 4, 2, 9, 5],
                "#.... ##... ###.. ####. #####": [3, 1, 4, 4, 9],
            },
            end_id=9,
            pad_id=0,
        ),
        case("documents", "a batch of longer rows", tokens, 5, 3),
        drawn("padding", "one document and padding", {"#... ##.. ..#. ...#": [5, 2, 1, 1]}),
        drawn(
            "padding",
            "padding after a finished and an unfinished document",
            {
                "#.... .#... .##.. ...#. ....#": [2, 0, 2, 6, 6],
                "#.... ##... ..#.. ...#. ....#": [1, 8, 6, 6, 6],
            },
            pad_id=6,
        ),
    ]


def is_a_causal_mask(case: Case, results: Tensors) -> Failure | None:
    mask, (batch, length) = results["mask"], case.arguments["tokens"].shape
    if mask.shape != (batch, length, length) or mask.dtype != torch.bool:
        statement = f"The mask should be boolean, with shape {(batch, length, length)}."
        return Failure(statement, {"your mask": mask}, well_formed=False)
    if mask.triu(1).any():
        return Failure("No position may attend to a later one.")
    if not mask.diagonal(dim1=1, dim2=2).all():
        return Failure("Every position, even padding, may attend to itself.")
    return None


def neighbours_agree(case: Case, results: Tensors) -> Failure | None:
    if not torch.equal(sees_previous(results), ~after_end(case) & ~is_padding(case)[:, 1:]):
        return Failure(
            "A position may attend to the one just before it exactly when both are in the same "
            "document. An end token is in the document that it closes, and padding is in none."
        )
    return None


def sees_previous(results: Tensors) -> Tensor:
    return results["mask"].diagonal(offset=-1, dim1=1, dim2=2)


def after_end(case: Case) -> Tensor:
    return case.arguments["tokens"][:, :-1] == case.arguments["end_id"]


def is_padding(case: Case) -> Tensor:
    return case.arguments["tokens"] == case.arguments["pad_id"]


def has_the_properties(case: Case, mask: Tensor) -> bool:
    return not is_a_causal_mask(case, {"mask": mask}) and not neighbours_agree(case, {"mask": mask})


def pads_with_zero(case: Case, results: Tensors) -> bool:
    """The only faults are that real tokens with id 0 see, or are seen by, nothing else."""
    is_zero = (case.arguments["tokens"] == 0) & ~is_padding(case)
    if not case.expected or not is_zero.any():
        return False
    others = ~torch.eye(is_zero.size(1), dtype=torch.bool)
    rows, columns = is_zero[:, :, None], is_zero[:, None, :]
    return any(
        torch.equal(results["mask"] & others, case.expected["mask"] & others & ~hidden)
        for hidden in (rows, columns, rows | columns)
    )


def is_wrong_only_in_padded_rows(case: Case, results: Tensors) -> bool:
    real = ~is_padding(case)
    return bool(case.expected and torch.equal(results["mask"][real], case.expected["mask"][real]))


MISTAKES = Mistakes("attention-masks")


@MISTAKES.sign("inverted")
def is_inverted(case: Case, results: Tensors) -> bool:
    """Your mask is True where attention is forbidden. True means “may attend”."""
    return has_the_properties(case, ~results["mask"])


@MISTAKES.sign("not-causal")
def looks_both_ways(case: Case, results: Tensors) -> bool:
    """You keep the documents apart, but inside each one a token can see the tokens after it."""
    mask = results["mask"]
    return torch.equal(mask, mask.mT) and not neighbours_agree(case, results)


@MISTAKES.sign("transposed")
def looks_forwards(case: Case, results: Tensors) -> bool:
    """Each token sees the rest of its document instead of the part before it. Rows are queries and
    columns are keys."""
    return has_the_properties(case, results["mask"].mT)


@MISTAKES.sign("joined-with-or")
def allows_either(case: Case, results: Tensors) -> bool:
    """You allow a key if it is earlier or if it is in the same document. A key has to pass both
    tests."""
    mask = results["mask"]
    sees_all_the_past = bool(mask[:, causal_mask(mask.size(-1))].all())
    return sees_all_the_past and has_the_properties(case, mask.mT.tril())


@MISTAKES.sign("diagonal-blocked")
def hides_itself(case: Case, results: Tensors) -> bool:
    """A token cannot attend to itself, so the first of each document has no key at all."""
    mask = results["mask"]
    itself = torch.eye(mask.size(-1), dtype=torch.bool)
    return not mask[:, itself][~is_padding(case)].any() and has_the_properties(case, mask | itself)


MISTAKES.add("pad-id-assumed", PAD_ID_ASSUMED, sign=pads_with_zero)


@MISTAKES.sign("documents-ignored")
def ignores_documents(case: Case, results: Tensors) -> bool:
    """This is the plain causal mask, so each document can read all the ones before it."""
    plain = causal_mask(results["mask"].size(-1))
    return bool(after_end(case).any() and (results["mask"] == plain).all())


@MISTAKES.sign("end-token-starts-document")
def ends_early(case: Case, results: Tensors) -> bool:
    """Your documents change one position too early. An end token is the last token of its own
    document, and you make it the first of the next."""
    is_end = case.arguments["tokens"][:, 1:] == case.arguments["end_id"]
    return torch.equal(sees_previous(results), ~is_end)


@MISTAKES.sign("itself-alone", part="documents")
def sees_only_itself(case: Case, results: Tensors) -> bool:
    """Each position can attend only to itself, as if every token were padding or a document of its
    own."""
    return not results["mask"].tril(-1).any() and bool(results["mask"].any())


@MISTAKES.sign("positions-skipped", part="documents")
def skips_positions(case: Case, results: Tensors) -> bool:
    """Some positions are never filled in, and attend to nothing. Look at where your loops start and
    stop, and at whether you return from inside one."""
    # Some queries have no key at all, and the others are right.
    is_filled = results["mask"].any(dim=-1)
    right = case.expected["mask"] if case.expected else results["mask"]
    return not is_filled.all() and torch.equal(results["mask"][is_filled], right[is_filled])


@MISTAKES.sign("end-token-shared", part="documents")
def shares_end_tokens(case: Case, results: Tensors) -> bool:
    """Each document can also see the end token of the one before. It should start just after that
    token."""
    two_back = results["mask"].diagonal(offset=-2, dim1=1, dim2=2)
    return bool(sees_previous(results).all()) and torch.equal(two_back, ~after_end(case)[:, 1:])


@MISTAKES.sign("end-token-alone", part="documents")
def isolates_end_tokens(case: Case, results: Tensors) -> bool:
    """You put each end token in a document of its own. It belongs to the document that it
    closes."""
    is_end = case.arguments["tokens"][:, 1:] == case.arguments["end_id"]
    return torch.equal(sees_previous(results), ~is_end & ~after_end(case))


@MISTAKES.sign("documents-end-late", part="documents")
def ends_late(case: Case, results: Tensors) -> bool:
    """Your documents change one position too late, so the first token of each can read the document
    before."""
    seen = sees_previous(results)
    return bool(seen[:, 0].all()) and torch.equal(seen[:, 1:], ~after_end(case)[:, :-1])


@MISTAKES.sign("first-token-alone", part="documents")
def isolates_the_first_token(case: Case, results: Tensors) -> bool:
    """The first token of a row is cut off from the rest of its document. A shift by `roll` does
    that: it brings the last entry round to the front."""
    seen = sees_previous(results)
    return not seen[:, 0].any() and torch.equal(seen[:, 1:], ~after_end(case)[:, 1:])


@MISTAKES.sign("rows-mixed", part="documents")
def mixes_rows(case: Case, results: Tensors) -> bool:
    """Your documents do not follow each row's own end tokens. Each row has to be counted along its
    length and from a fresh start, and not down the batch or from another row."""
    # Rows after the first go wrong, or the first has no documents although others have.
    seen, wanted = sees_previous(results), ~after_end(case)
    if seen[0].all():
        return len(seen) == 1 or not seen.all()
    return torch.equal(seen[0], wanted[0]) and not torch.equal(seen, wanted)


@MISTAKES.misshapen("no-batch-axis")
def is_one_square(case: Case, results: Tensors) -> bool:
    """You return one square for the whole batch. The documents end in different places in each row,
    so each needs a square of its own."""
    return results["mask"].shape == 2 * case.arguments["tokens"].shape[1:]


@MISTAKES.sign("padding-sees-nothing")
def padding_sees_nothing(case: Case, results: Tensors) -> bool:
    """The real tokens are right, but a padding position has no key at all. A softmax over a row
    with every key hidden gives NaN, which is why padding may attend to itself."""
    has_a_key = results["mask"][is_padding(case)].any(dim=-1)
    return is_wrong_only_in_padded_rows(case, results) and not has_a_key.all()


@MISTAKES.sign("padding-as-document")
def padding_sees_others(case: Case, results: Tensors) -> bool:
    """The real tokens are right, but you treat padding as part of a document. A padding position
    may attend to itself alone."""
    seen = results["mask"][is_padding(case)].sum(dim=-1)
    return is_wrong_only_in_padded_rows(case, results) and bool((seen > 1).any())


EXERCISE = Exercise(
    name="packed_mask",
    parts={"documents": Part("documents kept apart", 6), "padding": Part("padding", 4)},
    cases=cases,
    run=returns("mask"),
    properties=[is_a_causal_mask, neighbours_agree],
    mistakes=MISTAKES,
)
