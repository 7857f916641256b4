"""Move weights between our blocks and other people's: PyTorch's modules, GPT-2, BERT, Llama."""

from course_lib.conversion.bert import Bert, load_bert, load_masked_bert
from course_lib.conversion.gpt2 import load_gpt2
from course_lib.conversion.hub import load_tokenizer
from course_lib.conversion.llama import load_llama
from course_lib.conversion.torch_masks import mask_from_torch, mask_to_torch
from course_lib.conversion.torch_modules import Stacks, from_torch, to_torch

__all__ = [
    "Bert",
    "Stacks",
    "from_torch",
    "load_bert",
    "load_gpt2",
    "load_llama",
    "load_masked_bert",
    "load_tokenizer",
    "mask_from_torch",
    "mask_to_torch",
    "to_torch",
]
