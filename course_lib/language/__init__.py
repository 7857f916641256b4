"""Language models with text in and text out: pretraining, chat and fine-tuning."""

from course_lib.language.finetuning import finetune
from course_lib.language.generator import TextGenerator
from course_lib.language.preferences import dpo_loss, train_on_preferences
from course_lib.language.pretraining import pretrain
from course_lib.language.records import load_examples
from course_lib.language.rewards import group_advantages, train_on_rewards
from course_lib.language.scoring import TextScore, score_text
from course_lib.language.texts import Text, load_text
from course_lib.language.tokenizer import train_tokenizer

__all__ = [
    "Text",
    "TextGenerator",
    "TextScore",
    "dpo_loss",
    "finetune",
    "group_advantages",
    "load_examples",
    "load_text",
    "pretrain",
    "score_text",
    "train_on_preferences",
    "train_on_rewards",
    "train_tokenizer",
]
