"""A round of FedAvg on small models of the kinds that users bring, against the same in PyTorch."""

import torch
from fixture import Case
from harness import one_round, own_models, public_models


class RoundTest(Case):
    def check(self, build, name):
        torch.manual_seed(0)
        self.assertRegex(one_round.compare(*build(name)), "^matches")

    def test_vision_transformer(self):
        self.check(public_models.from_torchvision, "vit")

    def test_gpt2(self):
        self.check(public_models.decoder, "gpt2")

    def test_bert(self):
        self.check(public_models.encoder, "bert")

    def test_llama_with_lora(self):
        self.check(public_models.with_lora, "llama")

    def test_unet(self):
        self.check(own_models.build, "unet3d")

    def test_vae(self):
        self.check(own_models.build, "vae")

    def test_recommender(self):
        self.check(own_models.build, "recommender")
