"""How a translator is doing on sentences that it does not learn from."""

from sacrebleu import corpus_chrf

from course_lib.data import END_ID, Pair, Vocabulary, pad, token_batches
from course_lib.decoding import bleu, greedy_search
from course_lib.model import Transformer
from course_lib.training.task import Scores
from course_lib.training.translation_loss import TranslationLoss

MAX_SENTENCES = 1100  # enough to steer by, and quick enough to repeat at every checkpoint
BATCH_TOKENS = 4096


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
        objective, loss = TranslationLoss(model, smoothing=0.0, tuned=tuned), 0.0
        tokens = min(pass_tokens or objective.pass_tokens(), BATCH_TOKENS)
        translations: list[str] = []
        references: list[str] = []
        for rows in token_batches([max(map(len, pair)) for pair in self.pairs], tokens):
            pairs = [self.pairs[row] for row in rows]
            loss += float(objective(pairs))
            outputs = greedy_search(model, pad([[*source, END_ID] for source, _ in pairs]))
            translations += map(self.vocabulary.decode, outputs)
            references += [self.references[row] for row in rows]
        return {
            "loss": loss / objective.predictions(self.pairs),
            "bleu": bleu(translations, references),
            "chrf": corpus_chrf(translations, [references]).score,
        }


def merit(scores: Scores) -> tuple[float, float]:
    """BLEU, or chrF where that is 0, as it is for single words.

    Not the loss: on a small corpus that is lowest long before the model can translate.
    """
    return scores["bleu"], scores["chrf"]
