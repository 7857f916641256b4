"""The loss, the schedule, the recipes and the loop that trains every model."""

from course_lib.training.device_check import SelfTest, self_test
from course_lib.training.loss import label_smoothed_loss
from course_lib.training.presets import PRESETS, preset
from course_lib.training.recipe import Recipe
from course_lib.training.schedule import learning_rate
from course_lib.training.settings import RunSettings
from course_lib.training.translation import TrainingResult, train

__all__ = [
    "PRESETS",
    "Recipe",
    "RunSettings",
    "SelfTest",
    "TrainingResult",
    "label_smoothed_loss",
    "learning_rate",
    "preset",
    "self_test",
    "train",
]
