"""Answers to the later exercises of 01-attention. They live here because they give those away."""

import math

import pytest
import torch

import course_lib
from course_lib.checks import check
from course_lib.checks.checking import PUBLIC_SEED, drawn_cases
from course_lib.checks.exercises import find_exercise
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("packed_mask", "passed")
def nested_loops(tokens, end_id, pad_id):
    batch, n = tokens.shape
    mask = torch.zeros(batch, n, n, dtype=torch.bool)
    for b, row in enumerate(tokens.tolist()):
        for i in range(n):
            for j in range(i + 1):
                mask[b, i, j] = i == j or (row[i] != pad_id and end_id not in row[j:i])
    return mask


def same_document(tokens, end_id):
    ids = torch.cumsum(torch.nn.functional.pad(tokens == end_id, (1, -1)), dim=1)
    return ids.unsqueeze(2) == ids.unsqueeze(1)


@samples.add("packed_mask", "passed")
def shifted_count(tokens, end_id, pad_id):
    n = tokens.shape[1]
    mask = same_document(tokens, end_id) & course_lib.causal_mask(n)
    return torch.where((tokens == pad_id).unsqueeze(2), torch.eye(n).bool(), mask)


@samples.add("packed_mask", "inverted")
def true_means_hidden(tokens, end_id, pad_id):
    return nested_loops(tokens, end_id, pad_id) == 0


@samples.add("packed_mask", "not-causal")
def whole_blocks(tokens, end_id, pad_id):
    return same_document(tokens, end_id)


@samples.add("packed_mask", "transposed")
def upper_blocks(tokens, end_id, pad_id):
    return torch.triu(same_document(tokens, end_id))


@samples.add("packed_mask", "documents-ignored")
def causal_and_padding(tokens, end_id, pad_id):
    return course_lib.causal_mask(tokens.shape[1]) & course_lib.padding_mask(tokens, pad_id)


@samples.add("packed_mask", "end-token-starts-document")
def plain_count(tokens, end_id, pad_id):
    ids = torch.cumsum(tokens == end_id, dim=1)
    return torch.tril(ids.unsqueeze(2) == ids.unsqueeze(1))


@samples.add("packed_mask", "padding-sees-nothing")
def padding_hidden(tokens, end_id, pad_id):
    return torch.tril(same_document(tokens, end_id)) & (tokens != pad_id).unsqueeze(1)


@samples.add("packed_mask", "padding-as-document")
def padding_forgotten(tokens, end_id, pad_id):
    return torch.tril(same_document(tokens, end_id))


@samples.add("packed_mask", "padding-as-document")
def padded_queries_see_the_last_document(tokens, end_id, pad_id):
    return padding_hidden(tokens, end_id, pad_id) | torch.eye(tokens.shape[1]).bool()


@samples.add("packed_mask", "rows-mixed")
def first_row_for_all(tokens, end_id, pad_id):
    return nested_loops(tokens[:1], end_id, pad_id).expand(len(tokens), -1, -1)


@samples.add("packed_mask", None)
def short_memory(tokens, end_id, pad_id):
    return torch.triu(nested_loops(tokens, end_id, pad_id), -2)


def fields(names, width):
    d = 2 * names + width
    mine, load, wanted = torch.zeros(d, names), torch.zeros(d, width), torch.zeros(d, names)
    mine[:names] = torch.eye(names)
    load[names : names + width] = torch.eye(width)
    wanted[names + width :] = torch.eye(names)
    return mine, load, wanted


@samples.add("lookup_weights", "passed")
def both_large(names, width):
    mine, load, wanted = fields(names, width)
    return 100 * wanted, 100 * mine, load


@samples.add("lookup_weights", "passed")
def names_on_a_circle(names, width):
    mine, load, wanted = fields(names, width)
    angle = 2 * math.pi * torch.arange(names) / names
    points = torch.stack([angle.cos(), angle.sin()], dim=1)
    return 1e5 * wanted @ points, mine @ points, load


@samples.add("lookup_weights", "uniform")
def fields_left_in_place(names, width):
    mine, load, wanted = fields(names, width)
    return 100 * wanted @ wanted.T, 100 * mine @ mine.T, load


@samples.add("lookup_weights", "attends-to-itself")
def name_twice(names, width):
    mine, load, _ = fields(names, width)
    return 100 * mine, 100 * mine, load


@samples.add("lookup_weights", "query-and-key-swapped")
def asks_with_its_name(names, width):
    mine, load, wanted = fields(names, width)
    return 100 * mine, 100 * wanted, load


@samples.add("lookup_weights", "too-soft")
def root_forgotten(names, width):
    mine, load, wanted = fields(names, width)
    return 20 * wanted, mine, load


@samples.add("lookup_weights", "wrong-value")
def everything_large(names, width):
    mine, load, wanted = fields(names, width)
    return 100 * wanted, 100 * mine, 100 * load


@samples.add("lookup_weights", "matrices-transposed")
def shaped_like_linear_layers(names, width):
    return [matrix.T for matrix in both_large(names, width)]


def scores(q, k):
    return torch.matmul(q, k.transpose(-1, -2)) / q.shape[-1] ** 0.5


@samples.add("attend_to_chunk", "passed")
def with_logsumexp(q, k, v, state):
    out, _ = course_lib.scaled_dot_product_attention(q, k, v)
    size = scores(q, k).logsumexp(-1, keepdim=True)
    if state is not None:
        out = torch.lerp(state[0], out, torch.sigmoid(size - state[1]))
        size = torch.logaddexp(size, state[1])
    return out, (out, size)


@samples.add("attend_to_chunk", "passed")
def key_by_key_in_place(q, k, v, state):
    if state is None:
        top = torch.full((*q.shape[:-1], 1), -math.inf)
        state = {"top": top, "sum": torch.zeros_like(top), "out": 0, "keys": 0}
    for s, row in zip(scores(q, k).split(1, -1), v.split(1, -2), strict=True):
        top = torch.max(state["top"], s)
        old, new = torch.exp(state["top"] - top), torch.exp(s - top)
        state["sum"].mul_(old).add_(new)
        state.update(top=top, out=state["out"] * old + new * row, keys=state["keys"] + 1)
    return state["out"] / state["sum"], state


@samples.add("attend_to_chunk", "state-grows")
def concatenates(q, k, v, state):
    if state is not None:
        k, v = torch.cat([state[0], k], -2), torch.cat([state[1], v], -2)
    return course_lib.scaled_dot_product_attention(q, k, v)[0], (k, v)


@samples.add("attend_to_chunk", "latest-chunk-only")
def forgets(q, k, v, state):
    return scores(q, k).softmax(-1) @ v, None


@samples.add("attend_to_chunk", "softmax-for-each-chunk")
def running_mean(q, k, v, state):
    total, count = state or (0, 0)
    total = total + scores(q, k).softmax(-1) @ v
    return total / (count + 1), (total, count + 1)


@samples.add("attend_to_chunk", "shifts-disagree")
def never_rescales(q, k, v, state):
    s = scores(q, k)
    top, below, above = state or (torch.tensor(-math.inf), 0, 0)
    top = torch.max(top, s.max(-1, keepdim=True).values)
    below, above = below + (s - top).exp().sum(-1, keepdim=True), above + (s - top).exp() @ v
    return above / below, (top, below, above)


@samples.add("attend_to_chunk", "no-scale")
def unscaled(q, k, v, state):
    return with_logsumexp(q * q.shape[-1] ** 0.5, k, v, state)


@samples.add("attend_to_chunk", "overflow")
def plain_sums(q, k, v, state):
    e = scores(q, k).exp()
    below, above = state or (0, 0)
    below, above = below + e.sum(-1, keepdim=True), above + e @ v
    return above / below, (below, above)


@samples.add("attend_to_chunk", "overflow")
def maximum_starts_at_zero(q, k, v, state):
    s = scores(q, k)
    old, below, above = state or (torch.tensor(0.0), 0, 0)
    top = torch.max(old, s.max(-1, keepdim=True).values)
    below = below * (old - top).exp() + (s - top).exp().sum(-1, keepdim=True)
    above = above * (old - top).exp() + (s - top).exp() @ v
    return above / below, (top, below, above)


@samples.add("attend_to_chunk", "overflow")
def shifts_by_the_mean(q, k, v, state):
    s = scores(q, k)
    mean = s.mean(-1, keepdim=True)
    old, below, above = state or (mean, 0, 0)
    top = torch.max(old, mean)
    below = below * (old - top).exp() + (s - top).exp().sum(-1, keepdim=True)
    above = above * (old - top).exp() + (s - top).exp() @ v
    return above / below, (top, below, above)


def rescaling(peak_of, rescaled=("above", "below"), floor=-math.inf):
    def answer(q, k, v, state):
        s = scores(q, k)
        old, below, above = state or (torch.tensor(floor), 0, 0)
        top = torch.max(old, peak_of(s))
        factor = {name: (old - top).exp() for name in rescaled}
        below = below * factor.get("below", 1) + (s - top).exp().sum(-1, keepdim=True)
        above = above * factor.get("above", 1) + (s - top).exp() @ v
        return above / below, (top, below, above)

    return answer


def row_maximum(s):
    return s.amax(-1, keepdim=True)


@samples.add("attend_to_chunk", "passed")
def maximum_starts_low_enough(*arguments):
    return rescaling(row_maximum, floor=-1e9)(*arguments)


@samples.add("attend_to_chunk", "overflow")
def maximum_starts_too_high(*arguments):
    return rescaling(row_maximum, floor=-1000.0)(*arguments)


@samples.add("attend_to_chunk", "overflow")
def one_maximum_for_all_queries(*arguments):
    return rescaling(lambda s: s.amax((-2, -1), keepdim=True))(*arguments)


@samples.add("attend_to_chunk", "one-sum-left-behind")
def rescales_the_values_alone(*arguments):
    return rescaling(row_maximum, ["above"])(*arguments)


@samples.add("attend_to_chunk", "one-sum-left-behind")
def rescales_the_total_alone(*arguments):
    return rescaling(row_maximum, ["below"])(*arguments)


@samples.add("attend_to_chunk", None)
def always_single_precision(q, k, v, state):
    return with_logsumexp(q.float(), k.float(), v.float(), state)


@samples.add("attend_to_chunk", None)
def keeps_chunks_in_a_large_buffer(q, k, v, state):
    *buffers, used = state or (*(x.new_zeros(*x.shape[:-2], 4096, x.size(-1)) for x in (k, v)), 0)
    end = used + k.size(-2)
    for buffer, chunk in zip(buffers, (k, v), strict=True):
        buffer[..., used:end, :] = chunk
    output, _ = course_lib.scaled_dot_product_attention(q, *(x[..., :end, :] for x in buffers))
    return output, (*buffers, end)


kept = []


@samples.add("attend_to_chunk", "state-misread")
def keeps_chunks_in_a_global(q, k, v, state):
    if state is None:
        kept.clear()
    kept.append((k, v))
    keys, values = (torch.cat(each, -2) for each in zip(*kept, strict=True))
    return scores(q, keys).softmax(-1) @ values, 0


@samples.add("first_counterexample", "passed")
@samples.add("second_counterexample", None)
def ties_with_the_fill():
    key = torch.tensor([[-100.0], [0.0]])
    return torch.full((2, 1), 100.0), key, torch.eye(2), course_lib.causal_mask(2)


@samples.add("first_counterexample", None)
@samples.add("second_counterexample", None)
def random_numbers():
    return torch.randn(64, 4), torch.randn(64, 4), torch.randn(64, 3), course_lib.causal_mask(64)


@samples.add("first_counterexample", None)
@samples.add("second_counterexample", "passed")
def faint_crowd(crowd=10):
    key = torch.tensor([[0.0]] + [[-11.6]] * crowd)
    value = torch.tensor([[-100.0]] + [[100.0]] * crowd)
    return torch.ones(1, 1), key, value, torch.ones(1, 1 + crowd).bool()


@samples.add("second_counterexample", None)
def one_faint_key():
    return faint_crowd(1)


@samples.add("first_counterexample", None)
def row_with_no_key():
    return *ties_with_the_fill()[:3], torch.tensor([[True, True], [False, False]])


@samples.add("second_counterexample", None)
def huge_values():
    query, key, value, mask = one_faint_key()
    return query, key, 1e12 * value, mask


@samples.add("second_counterexample", None)
def not_a_number():
    query, key, value, mask = faint_crowd()
    return query, key, math.nan * value, mask


@samples.add("second_counterexample", None)
def shapes_that_do_not_fit():
    return torch.ones(2, 3), *faint_crowd()[1:]


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()


@pytest.mark.parametrize(
    ("answer", "points"),
    [(plain_sums, 11), (one_maximum_for_all_queries, 11), (keeps_chunks_in_a_large_buffer, 0)],
)
def test_partial_credit_for_chunks(answer, points):
    assert check("attend_to_chunk", answer).points == points


@pytest.mark.parametrize("name", ["first_counterexample", "second_counterexample"])
def test_no_case_shown_for_attention_is_a_counterexample(name):
    for case in drawn_cases(find_exercise("scaled_dot_product_attention"), PUBLIC_SEED):
        query, key, value, *given = case.arguments.values()
        mask = torch.ones(query.size(-2), key.size(-2), dtype=torch.bool)
        inputs = query, key, value, mask if not given or given[0] is None else given[0]
        assert not check(name, lambda inputs=inputs: inputs), case.description
