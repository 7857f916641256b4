"""How a translator is doing on sentences that it does not learn from."""

from sacrebleu import corpus_chrf

from course_lib.data import END_ID, Pair, Vocabulary, pad, token_batches
from course_lib.decoding import bleu, greedy_search
from course_lib.model import Transformer
from course_lib.training.task import SCORING_TOKENS, Scores
from course_lib.training.translation_loss import TranslationLoss

MAX_SENTENCES = 1100  # enough to steer by, and quick enough to repeat at every checkpoint


class Validation:
    def __init__(self, pairs: list[Pair], vocabulary: Vocabulary, max_length: int) -> None:
        self.vocabulary = vocabulary
        self.pairs, self.references = [], []
        for pair in pairs[:MAX_SENTENCES]:
            source, target = map(vocabulary.encode, pair)
            if source and target and max(len(source), len(target)) <= max_length:
                self.pairs.append((source, target))
                self.references.append(pair[1])

    def measure(self, model: Transformer, pass_tokens: int | None, tuned: bool) -> Scores:
        """The loss for each token, without smoothing, and the scores of greedy search."""
        objective = TranslationLoss(model, smoothing=0.0, tuned=tuned)
        tokens = min(pass_tokens or objective.pass_tokens(), SCORING_TOKENS)
        translations: list[str] = []
        references: list[str] = []
        for rows in token_batches([max(map(len, pair)) for pair in self.pairs], tokens):
            outputs = greedy_search(model, pad([[*self.pairs[row][0], END_ID] for row in rows]))
            translations += map(self.vocabulary.decode, outputs)
            references += [self.references[row] for row in rows]
        chrf = corpus_chrf(translations, [references]).score
        scores = objective.scores(self.pairs, tokens)
        return scores | {"bleu": bleu(translations, references), "chrf": chrf}


def merit(scores: Scores) -> tuple[float, float]:
    """BLEU, or chrF where that is 0, as it is for single words.

    Not the loss: on a small corpus that is lowest long before the model can translate.
    """
    return scores["bleu"], scores["chrf"]
