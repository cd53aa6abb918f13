"""Kinds of model that users write themselves, since no library that is swept has them."""

from typing import Any

import torch
from torch import nn


def _stage(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv3d(inputs, outputs, 3, padding=1, bias=False),
        nn.BatchNorm3d(outputs),
        nn.ReLU(inplace=True),
        nn.Conv3d(outputs, outputs, 3, padding=1),
        nn.InstanceNorm3d(outputs, affine=True),
        nn.LeakyReLU(),
    )


class UNet3d(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.down, self.bottom, self.up = _stage(1, 4), _stage(4, 8), _stage(8, 4)
        self.pool, self.widen = nn.MaxPool3d(2), nn.ConvTranspose3d(8, 4, 2, 2)
        self.head = nn.Conv3d(4, 2, 1)

    def forward(self, x: torch.Tensor) -> Any:
        skipped = self.down(x)
        widened = self.widen(self.bottom(self.pool(skipped)))
        return self.head(self.up(torch.cat([skipped, widened], 1)))


class Vae(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.noise = 1.0
        self.encoder = nn.Sequential(
            nn.Conv2d(1, 4, 3, 2, 1), nn.ReLU(), nn.Flatten(), nn.Linear(64, 6)
        )
        self.decoder = nn.Sequential(
            nn.Linear(3, 64),
            nn.Unflatten(1, (4, 4, 4)),
            nn.ConvTranspose2d(4, 1, 4, 2, 1),
            nn.Sigmoid(),
        )

    def forward(self, x: torch.Tensor) -> Any:
        mean, log_variance = self.encoder(x).chunk(2, 1)
        code = mean + self.noise * torch.randn_like(mean) * (log_variance / 2).exp()
        return self.decoder(code), mean, log_variance


class Recommender(nn.Module):  # type: ignore[misc]
    """Its tables have 32 million parameters."""

    def __init__(self) -> None:
        super().__init__()
        self.users, self.items = nn.Embedding(500_000, 32, sparse=True), nn.Embedding(250_000, 32)
        self.seen = nn.EmbeddingBag(250_000, 32, padding_idx=0)
        self.head = nn.Sequential(nn.Linear(96, 16), nn.ReLU(), nn.Dropout(), nn.Linear(16, 1))

    def forward(self, user: torch.Tensor, item: torch.Tensor, seen: torch.Tensor) -> Any:
        parts = [self.users(user), self.items(item), self.seen(seen)]
        return self.head(torch.cat(parts, 1)).squeeze(1) + (parts[0] * parts[1]).sum(1)


MODELS = {"unet3d": UNet3d, "vae": Vae, "recommender": Recommender}


def build(name: str) -> tuple[nn.Module, Any]:
    examples = {
        "unet3d": torch.randn(2, 1, 8, 8, 8),
        "vae": torch.rand(2, 1, 8, 8),
        "recommender": {
            "user": torch.randint(500_000, (3,)),
            "item": torch.randint(250_000, (3,)),
            "seen": torch.randint(250_000, (3, 5)) * (torch.arange(5) < 4),
        },
    }
    return MODELS[name](), examples[name]
