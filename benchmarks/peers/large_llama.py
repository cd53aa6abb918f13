"""The model of billion.py: the sizes of Llama 3.2 1B, with random weights."""

import sys
import time
from typing import Any

import numpy as np
import peft
import torch
import transformers

VOCABULARY = 128_256


def build() -> Any:
    torch.manual_seed(0)
    sizes = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=16,
        num_attention_heads=32,
        num_key_value_heads=8,
        tie_word_embeddings=True,
    )
    base = transformers.AutoModelForCausalLM.from_config(sizes, dtype=torch.bfloat16)
    return peft.get_peft_model(base, peft.LoraConfig(r=8))


def convert() -> None:
    import tributary as tb

    tokens = np.random.default_rng(0).integers(VOCABULARY, size=(4, 513))
    np.savez("rows.npz", tokens=tokens)
    tb.from_torch(build(), {"input_ids": torch.tensor(tokens[:2, :8])}).save("model.onnx")


def train() -> None:
    module = build().train()
    optimizer = torch.optim.Adam([each for each in module.parameters() if each.requires_grad], 1e-4)
    start = time.perf_counter()
    for row in torch.tensor(np.load("rows.npz")["tokens"]):
        optimizer.zero_grad()
        scores = module(input_ids=row[None, :-1]).logits[0]
        loss = torch.nn.functional.cross_entropy(scores.float(), row[1:])
        loss.backward()
        optimizer.step()
        print(f"loss {loss:.4f} after {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    {"convert": convert, "train": train}[sys.argv[1]]()
