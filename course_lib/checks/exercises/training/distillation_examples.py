"""Positions whose distillation loss is known, to five figures.

The sample answers under solutions/tests reproduce these numbers, the wrong ones too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

Table = Sequence[Sequence[float]]


@dataclass(frozen=True)
class Example:
    """Each row is a position, and the teacher's listed tokens come first in its vocabulary."""

    logits: Table
    top_probs: Table
    temperature: float
    losses: Sequence[float]
    gradients: Table = ()  # of each position's own loss
    wrong: Mapping[str, Table] = field(default_factory=dict)  # `losses`, for each way to go wrong


LOGITS = [
    [0.3, -1.2, 1.1, 0.8, -0.4, 1.6, -2.0],
    [2.4, 0.5, -0.7, -1.5, 0.2, -0.9, 0.6],
    [-0.8, 1.9, 0.4, 1.3, 1.0, -0.3, 0.1],
]
TOP_PROBS = [[0.55, 0.25, 0.12], [0.2, 0.18, 0.15], [0.9, 0.06, 0.03]]

EVEN = Example(
    [[0, 0, 0, 0]],
    [[0.5, 0.3]],
    temperature=1.0,
    losses=[0.21801],
    gradients=[[-0.25, -0.05, 0.15, 0.15]],
    wrong={
        "reversed": [[0.23928]],
        "cross-entropy": [[1.2477]],
        "rest-left-out": [[0.40127], [0.72473], [0.031584]],
        "logarithm-missing": [[0.095039], [0.10942], [0.026076], [-1.3297]],
        "rest-miscounted": [[0.48485], [0.99474], [0.48485], [0.058536]],
        "listed-logits-not-normalised": [[0.025267], [0.85704]],
    },
)
EVEN_AND_WARM = Example(
    [[0, 0, 0, 0]],
    [[0.5, 0.3]],
    temperature=2.0,
    losses=[0.22364],
    gradients=[[-0.24511, -0.05782, 0.15146, 0.15146]],
    wrong={
        "not-both-softened": [[0.51592], [0.49278]],
        "softened-before-merging": [[0.49278]],
        "temperature-inverted": [[1.3515], [1.3861], [3.169]],
        "not-rescaled": [[-1.9156], [4.0014], [0.36043]],
    },
)
VARIED = Example(
    LOGITS,
    TOP_PROBS,
    temperature=1.0,
    losses=[1.2418, 0.47738, 2.983],
    wrong={
        "reversed": [[1.2367, 0.50094, 2.6496]],
        "cross-entropy": [[2.3736, 1.7474, 3.3979]],
        "rest-left-out": [
            [1.4071, 0.11653, 3.0219],
            [1.6128, 0.85474, 3.0625],
            [0.61396, 0.60871, 2.3924],
        ],
        "logarithm-missing": [
            [0.74758, 0.013898, 1.616],
            [0.69655, 0.52027, 1.0599],
            [0.38942, 0.1424, 1.1853],
            [0.073795, 0.039587, 0.16383],
            [-1.2756, -1.5254, -0.47019],
        ],
        "pupils-own-tokens": [[0.082043, 0.48977, 0.57879]],
        "rest-miscounted": [
            [1.5186, 0.33934, 3.3891],
            [2.4881, 0.59863, 4.3497],
            [1.4292, 0.3607, 3.1437],
            [1.0181, 5.5765, 2.398],
        ],
        "listed-logits-not-normalised": [[0.57311, 1.575, 2.3963], [3.1614, 0.64422, 5.1233]],
    },
)
HOT = Example(
    LOGITS,
    TOP_PROBS,
    temperature=3.0,
    losses=[1.4955, 0.52007, 4.0333],
    gradients=[
        [-0.40012, -0.41082, 0.20626, 0.16855, 0.05077, 0.37511, 0.01025],
        [0.44914, -0.0718, -0.23467, -0.00867, -0.04744, -0.01579, -0.07077],
        [-1.1427, 0.34879, 0.09482, 0.31157, 0.23081, 0.0629, 0.09384],
    ],
    wrong={
        "not-both-softened": [[4.191, 1.0705, 13.824], [7.1146, 4.529, 11.867]],
        "softened-before-merging": [[3.6129, 0.87798, 6.7245]],
        "temperature-inverted": [
            [11.058, 6.8783, 18.208],
            [33.849, 27.243, 42.003],
            [48.346, 25.602, 82.366],
        ],
        "not-rescaled": [
            [-5.7615, -6.7382, -3.3307],
            [22.012, 21.178, 18.323],
            [4.7884, 3.3355, 4.4552],
        ],
    },
)
COLD = Example(
    LOGITS,
    TOP_PROBS,
    temperature=0.5,
    losses=[0.85107, 0.39062, 1.5697],
    wrong={
        "not-both-softened": [[0.71376, 0.37601, 1.3688], [0.43604, 0.16871, 0.89329]],
        "softened-before-merging": [[0.70361, 0.54745, 1.4449]],
        "temperature-inverted": [
            [0.591, 0.40175, 0.93662],
            [0.2753, 0.10908, 0.58731],
            [0.09009, 0.032056, 0.24569],
        ],
        "not-rescaled": [
            [1.0412, 0.5708, 1.7961],
            [0.23648, 0.032357, 1.2369],
            [0.30982, 0.089256, 1.4214],
        ],
    },
)

NOTHING_OVER = Example([[50, 50, 0, 0]], [[0.5, 0.3]], temperature=1.0, losses=[9.5249])
RULED_OUT = Example([[-900, 900, 900, 900]], [[0.5, 0.3]], temperature=1.0, losses=[899.93])
ALL_LOW = Example([[-1000, -1000, -1000, -1000]], [[0.5, 0.3]], temperature=1.0, losses=[0.21801])
LARGE = Example(
    [[1000, -1000, -990, -1000, -995], [-420, 310, 640, -75, 638], [260, 255, -800, 30, -510]],
    [[0.6], [0.35], [0.9]],
    temperature=2.0,
    losses=[1786.2, 894.63, 0.56622],
)
