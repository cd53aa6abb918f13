"""The models of architectures.py, with random weights, and small where they can be configured."""

import fnmatch
import functools
import multiprocessing
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import peft
import timm
import torch
import torchvision
import transformers
import tributary as tb

Case = tuple[torch.nn.Module, Any]

TORCHVISION = """resnet18 mobilenet_v2 mobilenet_v3_small efficientnet_b0 densenet121 convnext_tiny
    swin_t regnet_y_400mf shufflenet_v2_x0_5 squeezenet1_1 mnasnet0_5 lraspp_mobilenet_v3_large"""
TIMM = """test_byobnet test_convnext test_efficientnet test_nfnet test_resnet test_vit test_vit3
    test_mambaout"""
DECODERS = """gpt2 llama mistral qwen2 qwen3 gemma gemma2 phi phi3 opt gpt_neox olmo stablelm
    starcoder2 granite biogpt bloom mixtral"""
ENCODERS = "bert distilbert roberta xlm-roberta albert electra deberta-v2 mpnet modernbert esm"
TRANSLATORS = "t5 mt5 bart marian"
IMAGE_ENCODERS = "vit beit dinov2"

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
    return torchvision.models.get_model(name, **options), torch.randn(2, 3, 64, 64)


def from_timm(name: str) -> Case:
    module = timm.create_model(name)
    return module, torch.randn(2, *module.pretrained_cfg["input_size"])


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


FAMILIES: list[tuple[str, Callable[[str], Case], str]] = [
    ("torchvision", from_torchvision, TORCHVISION),
    ("timm", from_timm, TIMM),
    ("transformers", decoder, DECODERS),
    ("transformers", encoder, ENCODERS),
    ("transformers", translator, TRANSLATORS),
    ("transformers", image_encoder, IMAGE_ENCODERS),
    ("peft", with_lora, "gpt2 llama"),
]
CASES = {
    f"{library}/{name}": functools.partial(build, name)
    for library, build, names in FAMILIES
    for name in names.split()
}


def outcome(name: str) -> tuple[str, float]:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    module, example = CASES[name]()
    start = time.perf_counter()
    try:
        tb.from_torch(module, example)
        result = "accepted"
    except tb.Error as error:
        result = "refused: " + " ".join(str(error).partition("]: ")[2].split())[:200]
    return result, time.perf_counter() - start


def main(patterns: list[str]) -> None:
    names = [name for name in CASES if any(fnmatch.fnmatch(name, each) for each in patterns)]
    accepted = 0
    print("| Architecture | Seconds | Outcome |\n|---|---|---|")
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for name, (result, seconds) in zip(names, pool.map(outcome, names), strict=True):
            print(f"| {name} | {seconds:.1f} | {result} |", flush=True)
            accepted += result == "accepted"
    print(f"\n{accepted} of {len(names)} are accepted.")


if __name__ == "__main__":
    main(sys.argv[1:])
