"""The promises that packed rows keep, whichever sentences share a row."""

from collections import Counter
from itertools import groupby

import torch
from torch import Tensor

from course_lib.checks.engine.exercise import Case, Failure, Results


def sentences_in(ids: list[int], case: Case) -> list[tuple[int, ...]] | None:
    """None unless the ids are sentences, each with its end token, and then only padding."""
    end_id, pad_id = case.arguments["end_id"], case.arguments["pad_id"]
    real = ids[: len(ids) - ids.count(pad_id)]
    found = [tuple(run) for is_end, run in groupby(real, lambda id: id == end_id) if not is_end]
    is_tidy = pad_id not in real and real[-1:] == [end_id] and real.count(end_id) == len(found)
    return found if is_tidy else None


def tally(rows: list[list[int]], case: Case) -> Counter[tuple[int, ...]] | None:
    found = [sentences_in(row, case) for row in rows]
    return None if None in found else Counter(each for row in found for each in row or [])


def given(case: Case) -> Counter[tuple[int, ...]]:
    return Counter(map(tuple, case.arguments["sentences"]))


def has_the_right_form(case: Case, results: Results) -> Failure | None:
    tokens, positions = results.values()
    width = case.arguments["width"]
    evidence = {f"your {name}": tensor for name, tensor in results.items()}
    are_tables = tokens.dim() == 2 and tokens.numel() > 0 and positions.shape == tokens.shape
    if not are_tables or tokens.size(1) != width:
        return Failure(f"Both tensors should have the shape (rows, {width}).", evidence, are_tables)
    if not tokens.dtype == positions.dtype == torch.int64:
        return Failure("Both tensors should have dtype torch.int64.", evidence)
    return None


def holds_the_sentences(case: Case, results: Results) -> Failure | None:
    found, evidence = tally(results["tokens"].tolist(), case), {"your tokens": results["tokens"]}
    if found is None:
        return Failure(
            "Each row should hold one or more whole sentences, each followed by the end token, "
            "and then nothing but padding.",
            evidence,
        )
    if found != given(case):
        return Failure("Every sentence should be in the rows exactly once, unchanged.", evidence)
    return None


def has_few_rows(case: Case, results: Results) -> Failure | None:
    fewest, rows = case.context["fewest"], len(results["tokens"])
    if fewest and rows > (most := fewest + fewest // 4 + 1):
        return Failure(
            f"You use {rows} rows. These sentences fit in {fewest}, so you may use up to {most}.",
            {"your tokens": results["tokens"]},
        )
    return None


def positions_restart(case: Case, results: Results) -> Failure | None:
    if case.part != "positions":
        return None
    evidence = {f"your {name}": tensor for name, tensor in results.items()}
    if not counts_up(results["positions"], is_first(case, results), is_real(case, results)):
        return Failure(
            "A sentence's first token has position 0, and each later one, including its end "
            "token, has one more than the token before it.",
            evidence,
        )
    if results["positions"][~is_real(case, results)].any():
        return Failure("Padding has position 0.", evidence)
    return None


def is_real(case: Case, results: Results) -> Tensor:
    return results["tokens"] != case.arguments["pad_id"]


def is_end(case: Case, results: Results) -> Tensor:
    return results["tokens"] == case.arguments["end_id"]


def starts_row(results: Results) -> Tensor:
    return torch.arange(results["tokens"].size(1)) == 0


def is_first(case: Case, results: Results) -> Tensor:
    return is_end(case, results).roll(1, dims=1) | starts_row(results)


def counts_up(positions: Tensor, first: Tensor, real: Tensor) -> bool:
    steps = positions - positions.roll(1, dims=1)
    return bool((positions[real & first] == 0).all() and (steps[real & ~first] == 1).all())


PROPERTIES = [has_the_right_form, holds_the_sentences, has_few_rows, positions_restart]
