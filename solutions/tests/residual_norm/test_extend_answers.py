"""Answers to the folding, the shards and the counterexamples, written as students write them."""

import pytest
import torch

from course_lib.checks import check
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("fold_norm", "passed")
def as_a_product_of_matrices(g, b, w, c):
    centring = torch.eye(len(g), dtype=g.dtype) - 1 / len(g)
    return w @ torch.diag(g) @ centring, b @ w.T + c


@samples.add("fold_norm", "passed")
def row_by_row(g, b, w, c):
    return torch.stack([row * g - row.dot(g) / len(g) for row in w]), c + (w * b).sum(1)


@samples.add("fold_norm", "mean-left-in")
def gain_and_bias_only(g, b, w, c):
    return w * g, w @ b + c


@samples.add("fold_norm", "gain-on-the-outputs")
def scales_the_rows(g, b, w, c):
    return w * g[:, None], w @ b + c


@samples.add("fold_norm", "norm-bias-lost")
def gain_only(g, b, w, c):
    return w * g, c


@samples.add("fold_norm", "linear-bias-lost")
def replaces_the_bias(g, b, w, c):
    return w * g, w @ b


@samples.add("fold_norm", "bias-skips-the-matrix")
def adds_the_biases(g, b, w, c):
    return w * g, b + c


@samples.add("fold_norm", "bias-scaled-by-gain")
def overwrites_the_weight(g, b, w, c):
    w = w * g
    return w, w @ b + c


@samples.add("fold_norm", "centred-after-the-gain")
def centres_before_scaling(g, b, w, c):
    return (w - w.mean(1, keepdim=True)) * g, w @ b + c


@samples.add("fold_norm", None)
def in_place(g, b, w, c):
    c += w @ b
    return w.mul_(g), c


@samples.add("merge_shards", "passed")
def one_shard_at_a_time(counts, means, variances):
    seen, mean, squares = 0, 0, 0
    for n, m, v in zip(counts.tolist(), means.unbind(-1), variances.unbind(-1), strict=True):
        gap = m - mean
        squares = squares + n * v + gap**2 * seen * n / (seen + n)
        seen += n
        mean = mean + gap * n / seen
    return mean, squares / seen


@samples.add("merge_shards", "digits-lost")
def from_second_moments(counts, means, variances):
    mean = (counts * means).sum(-1) / counts.sum()
    return mean, (counts * (variances + means**2)).sum(-1) / counts.sum() - mean**2


@samples.add("merge_shards", "passed")
def shifted_by_the_first_mean(counts, means, variances):
    mean, variance = from_second_moments(counts, means - means[..., :1], variances)
    return mean + means[..., 0], variance


@samples.add("merge_shards", "digits-lost")
def one_shift_for_all_tokens(counts, means, variances):
    mean, variance = from_second_moments(counts, means - means.mean(), variances)
    return mean + means.mean(), variance


@samples.add("merge_shards", "digits-lost")
def in_double_precision(*arguments):
    merged = from_second_moments(*(each.double() for each in arguments))
    return [each.to(arguments[0]) for each in merged]


@samples.add("merge_shards", "shard-means-ignored")
def averages_both(counts, means, variances):
    return means @ counts / counts.sum(), variances @ counts / counts.sum()


@samples.add("merge_shards", "shard-variances-ignored")
def variance_of_the_means(counts, means, variances):
    return means.mean(-1), means.var(-1, correction=0)


@samples.add("merge_shards", "divided-by-one-less")
def default_var(counts, means, variances):
    return means.mean(-1), variances.mean(-1) + means.var(-1)


@samples.add("merge_shards", "counts-ignored")
def as_if_equal(counts, means, variances):
    return means.mean(-1), variances.mean(-1) + means.var(-1, correction=0)


@samples.add("merge_shards", "one-leading-axis-assumed")
def row_by_row_of_a_matrix(counts, means, variances):
    rows = [one_shard_at_a_time(counts, means[i, :], variances[i, :]) for i in range(len(means))]
    return [torch.stack(each) for each in zip(*rows, strict=True)]


@samples.add("merge_shards", "deviation-returned")
def returns_the_deviation(*arguments):
    mean, variance = one_shard_at_a_time(*arguments)
    return mean, variance.sqrt()


@samples.add("merge_shards", None)
def axis_kept(*arguments):
    return [each[..., None] for each in one_shard_at_a_time(*arguments)]


@samples.add("one_root_counterexample", "passed")
@samples.add("floor_counterexample", None)
def random_numbers():
    return torch.randn(64), torch.randn(64).clamp(-2, 2), torch.zeros(64)


@samples.add("one_root_counterexample", None)
@samples.add("floor_counterexample", "passed")
def one_entry_stands_out_a_little():
    return torch.tensor([5.01, 5, 5, 5]), torch.ones(4), torch.ones(4)


@samples.add("floor_counterexample", None)
def the_chapters_tiny_vector():
    return torch.tensor([0.001, 0, 0, 0]), torch.full([4], 2.0), torch.zeros(4)


@samples.add("floor_counterexample", None)
def magnified_by_the_gain():
    x, gain, bias = the_chapters_tiny_vector()
    return x, 50 * gain, bias


@samples.add("one_root_counterexample", None)
def a_batch():
    return torch.randn(2, 4), -torch.ones(4), torch.zeros(4)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()


@pytest.mark.parametrize(
    ("name", "answer", "points"),
    [
        ("fold_norm", gain_only, 3),
        ("fold_norm", gain_and_bias_only, 8),
        ("merge_shards", as_if_equal, 4),
        ("merge_shards", from_second_moments, 8),
    ],
)
def test_partial_credit(name, answer, points):
    assert check(name, answer).points == points
