"""Architectures of public libraries, with random weights, and small where that can be set."""

from typing import Any

import peft
import torch
import torchvision
import transformers

# A module, and an example of its input.
Case = tuple[torch.nn.Module, Any]

SMALL = {
    "vocab_size": 50,
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 8,
    "intermediate_size": 24,
    "max_position_embeddings": 40,
    "bos_token_id": 0,
    "pad_token_id": 1,
    "eos_token_id": 2,
}


def tokens() -> dict[str, torch.Tensor]:
    mask = torch.arange(6) < torch.tensor([[6], [4], [3]])
    return {"input_ids": torch.randint(3, 50, (3, 6)), "attention_mask": mask.long()}


def configured(task: str, name: str, **sizes: int) -> torch.nn.Module:
    configuration = transformers.AutoConfig.for_model(name, **(SMALL | sizes))
    return getattr(transformers, f"AutoModelFor{task}").from_config(configuration)


def from_torchvision(name: str) -> Case:
    options = {"weights_backbone": None} if name.startswith("lraspp") else {}
    if name == "vit":
        return torchvision.models.VisionTransformer(32, 8, 2, 2, 16, 24, 0.1, 0.1), torch.randn(
            2, 3, 32, 32
        )
    return torchvision.models.get_model(name, **options), torch.randn(2, 3, 64, 64)


def decoder(name: str) -> Case:
    return configured("CausalLM", name), tokens()


def encoder(name: str) -> Case:
    return configured("SequenceClassification", name), tokens()


def translator(name: str) -> Case:
    layers = {"decoder_layers": 2, "num_decoder_layers": 2, "decoder_attention_heads": 2}
    example = tokens() | {"decoder_input_ids": torch.randint(3, 50, (3, 4))}
    return configured("Seq2SeqLM", name, **layers), example


def image_encoder(name: str) -> Case:
    module = configured("ImageClassification", name, image_size=16, patch_size=4)
    return module, torch.randn(2, 3, 16, 16)


def with_lora(name: str) -> Case:
    adapter = peft.LoraConfig(r=2, lora_dropout=0.1, fan_in_fan_out=name == "gpt2")
    module, example = decoder(name)
    return peft.get_peft_model(module, adapter), example
