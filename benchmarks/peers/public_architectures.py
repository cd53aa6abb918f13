"""The models of architectures.py."""

import fnmatch
import functools
import multiprocessing
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import timm
import torch
import tributary as tb
from harness import one_round, own_models
from harness.public_models import (
    Case,
    decoder,
    encoder,
    from_torchvision,
    image_encoder,
    translator,
    with_lora,
)

TORCHVISION = """resnet18 mobilenet_v2 mobilenet_v3_small efficientnet_b0 densenet121 convnext_tiny
    vit swin_t regnet_y_400mf shufflenet_v2_x0_5 squeezenet1_1 mnasnet0_5
    lraspp_mobilenet_v3_large"""
TIMM = """test_byobnet test_convnext test_efficientnet test_nfnet test_resnet test_vit test_vit3
    test_mambaout"""
DECODERS = """gpt2 llama mistral qwen2 qwen3 gemma gemma2 phi phi3 opt gpt_neox olmo stablelm
    starcoder2 granite biogpt bloom mixtral"""
ENCODERS = "bert distilbert roberta xlm-roberta albert electra deberta-v2 mpnet modernbert esm"
TRANSLATORS = "t5 mt5 bart marian"
IMAGE_ENCODERS = "vit beit dinov2"


def from_timm(name: str) -> Case:
    module = timm.create_model(name)
    return module, torch.randn(2, *module.pretrained_cfg["input_size"])


FAMILIES: list[tuple[str, Callable[[str], Case], str]] = [
    ("torchvision", from_torchvision, TORCHVISION),
    ("timm", from_timm, TIMM),
    ("transformers", decoder, DECODERS),
    ("transformers", encoder, ENCODERS),
    ("transformers", translator, TRANSLATORS),
    ("transformers", image_encoder, IMAGE_ENCODERS),
    ("peft", with_lora, "gpt2 llama"),
    ("torch", own_models.build, " ".join(own_models.MODELS)),
]
CASES = {
    f"{library}/{name}": functools.partial(build, name)
    for library, build, names in FAMILIES
    for name in names.split()
}


def refusal(error: tb.Error) -> str:
    return "refused: " + " ".join(str(error).partition("]: ")[2].split())[:200]


def outcome(name: str) -> tuple[str, float, str]:
    """Returns whether the model is accepted, in how many seconds, and how a round compares."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    module, example = CASES[name]()
    start = time.perf_counter()
    try:
        tb.from_torch(module, example)
    except tb.Error as error:
        return refusal(error), time.perf_counter() - start, ""
    return "accepted", time.perf_counter() - start, one_round.compare(module, example)


def main(patterns: list[str]) -> None:
    names = [name for name in CASES if any(fnmatch.fnmatch(name, each) for each in patterns)]
    accepted = matched = 0
    print("| Architecture | Seconds | Outcome | A round against PyTorch |\n|---|---|---|---|")
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for name, (result, seconds, gap) in zip(names, pool.map(outcome, names), strict=True):
            print(f"| {name} | {seconds:.1f} | {result} | {gap} |", flush=True)
            accepted += result == "accepted"
            matched += gap.startswith("matches")
    print(f"\n{accepted} of {len(names)} are accepted, and the rounds of {matched} match.")


if __name__ == "__main__":
    main(sys.argv[1:])
