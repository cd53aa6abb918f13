"""The language model with its adapters, as prepare.py and finish.py both build it."""

import peft
import torch
import transformers

DEFAULT = "distilbert/distilgpt2"


def adapted(name):
    """Returns the pretrained model of that name, without dropout and with new LoRA adapters."""
    torch.manual_seed(0)
    base = transformers.AutoModelForCausalLM.from_pretrained(name)
    for layer in base.modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.p = 0.0
    is_gpt2 = base.config.model_type == "gpt2"
    return peft.get_peft_model(base, peft.LoraConfig(r=8, lora_alpha=16, fan_in_fan_out=is_gpt2))
