"""The models of torch_models.py in JAX, with channels last, on weights of the same names."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from workloads import Workload

Weights = dict[str, Any]
ACTIVATIONS = {
    "relu": jax.nn.relu,
    "tanh": jnp.tanh,
    "gelu": functools.partial(jax.nn.gelu, approximate=False),
}


def arrange(weights: Weights) -> Weights:
    """From PyTorch's layouts to JAX's."""
    return {
        name: (x.transpose(2, 3, 1, 0) if x.ndim == 4 else x.T).copy()
        for name, x in weights.items()
    }


def linear(w: Weights, name: str, x: Any) -> Any:
    return x @ w[f"{name}.weight"] + w[f"{name}.bias"]


def convolve(w: Weights, name: str, x: Any, stride: int = 1) -> Any:
    filters = w[f"{name}.weight"]
    padding = [(len(filters) // 2,) * 2] * 2
    layouts = "NHWC", "HWIO", "NHWC"
    y = jax.lax.conv_general_dilated(x, filters, (stride,) * 2, padding, dimension_numbers=layouts)
    return y + w[f"{name}.bias"] if f"{name}.bias" in w else y


def normalise(w: Weights, name: str, x: Any) -> Any:
    groups = x.reshape(*x.shape[:3], 2, -1)
    scaled = jax.nn.standardize(groups, (1, 2, 4), epsilon=1e-5).reshape(x.shape)
    return scaled * w[f"{name}.weight"] + w[f"{name}.bias"]


def resnet(w: Weights, x: Any) -> Any:
    x = jax.nn.relu(normalise(w, "1.bn1", convolve(w, "1.conv1", x, 2)))
    padding = (0, 0), (1, 1), (1, 1), (0, 0)
    x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), padding)
    for block in [f"1.layer{layer}.{i}." for layer in "1234" for i in "01"]:
        halves = block + "downsample.0.weight" in w
        y = jax.nn.relu(normalise(w, block + "bn1", convolve(w, block + "conv1", x, 1 + halves)))
        if halves:
            x = normalise(w, block + "downsample.1", convolve(w, block + "downsample.0", x, 2))
        x = jax.nn.relu(x + normalise(w, block + "bn2", convolve(w, block + "conv2", y)))
    return linear(w, "1.fc", x.mean((1, 2)))


def lstm(w: Weights, x: Any) -> Any:
    def step(state: Any, given: Any) -> Any:
        i, f, g, o = jnp.split(given + state[0] @ w["lstm.weight_hh_l0"], 4, 1)
        cell = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
        return (jax.nn.sigmoid(o) * jnp.tanh(cell), cell), None

    inputs = x.swapaxes(0, 1) @ w["lstm.weight_ih_l0"] + w["lstm.bias_ih_l0"] + w["lstm.bias_hh_l0"]
    zeros = jnp.zeros((len(x), len(w["lstm.weight_hh_l0"])))
    return linear(w, "head", jax.lax.scan(step, (zeros, zeros), inputs)[0][0])


def logits(workload: Workload, w: Weights, x: Any) -> Any:
    if workload.model == "lstm":
        return lstm(w, x)
    if workload.model == "resnet":
        return resnet(w, x[..., None])
    layers = sorted({name.split(".")[0] for name in w}, key=int)
    if workload.model == "cnn":
        x = x[..., None]
        for _ in range(2):
            x = jax.nn.relu(convolve(w, layers.pop(0), x))
            x = x.reshape(len(x), x.shape[1] // 2, 2, -1, 2, x.shape[3]).max((2, 4))
        x = x.transpose(0, 3, 1, 2)
    x = x.reshape(len(x), -1)
    for name in layers[:-1]:
        x = ACTIVATIONS[workload.activation](linear(w, name, x))
    return linear(w, layers[-1], x)
