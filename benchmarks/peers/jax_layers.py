"""The layers of family_models.py in JAX, with channels last, on weights of the same names."""

import functools
from typing import Any

import family_models
import jax
import jax.numpy as jnp
from torch import nn

Weights = dict[str, Any]
ACTIVATIONS = {
    nn.ReLU: jax.nn.relu,
    nn.ReLU6: jax.nn.relu6,
    nn.Tanh: jnp.tanh,
    nn.GELU: functools.partial(jax.nn.gelu, approximate=False),
}


def arrange(model: Any) -> Weights:
    """From PyTorch's layouts to JAX's."""
    weights = {}
    for path, layer in model.named_modules():
        for name, tensor in layer.named_parameters(path, recurse=False):
            x = tensor.detach().numpy()
            if x.ndim > 1 and not isinstance(layer, nn.Embedding | family_models.Positions):
                x = x.transpose(*range(2, x.ndim), 1, 0)
            weights[name] = x.copy()
    return weights


def convolve(layer: Any, filters: Any, x: Any) -> Any:
    axes = "DHW"[-len(layer.stride) :]
    layouts = f"N{axes}C", f"{axes}IO", f"N{axes}C"
    if layer.transposed:
        return jax.lax.conv_transpose(x, filters, layer.stride, "VALID", None, layouts, True)
    padding = [(each, each) for each in layer.padding]
    return jax.lax.conv_general_dilated(
        x, filters, layer.stride, padding, None, None, layouts, layer.groups
    )


def recur(w: Weights, layer: int, x: Any) -> Any:
    """Time is the first axis."""

    def step(state: Any, given: Any) -> Any:
        i, f, g, o = jnp.split(given + state[0] @ w[f"weight_hh_l{layer}"], 4, 1)
        cell = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
        hidden = jax.nn.sigmoid(o) * jnp.tanh(cell)
        return (hidden, cell), hidden

    inputs = x @ w[f"weight_ih_l{layer}"] + w[f"bias_ih_l{layer}"] + w[f"bias_hh_l{layer}"]
    zeros = jnp.zeros((x.shape[1], inputs.shape[2] // 4))
    return jax.lax.scan(step, (zeros, zeros), inputs)[1]


def under(prefix: str, w: Weights) -> Weights:
    return {k.removeprefix(f"{prefix}."): x for k, x in w.items() if k.startswith(f"{prefix}.")}


def apply(layer: Any, w: Weights, x: Any) -> Any:
    match layer:
        case nn.Sequential():
            y = x
            for name, child in layer.named_children():
                y = apply(child, under(name, w), y)
            if isinstance(layer, family_models.Beside):
                return jnp.concatenate([x, y], -1)
            return x + y if isinstance(layer, family_models.Residual) else y
        case nn.Linear():
            return x @ w["weight"] + w["bias"]
        case nn.Conv1d() | nn.Conv2d() | nn.Conv3d() | nn.ConvTranspose2d():
            y = convolve(layer, w["weight"], x)
            return y + w["bias"] if "bias" in w else y
        case nn.LayerNorm():
            return jax.nn.standardize(x, epsilon=1e-5) * w["weight"] + w["bias"]
        case nn.GroupNorm():
            groups = x.reshape(len(x), -1, layer.num_groups, x.shape[-1] // layer.num_groups)
            scaled = jax.nn.standardize(groups, (1, 3), epsilon=1e-5).reshape(x.shape)
            return scaled * w["weight"] + w["bias"]
        case nn.MaxPool2d() | nn.MaxPool3d():
            halves = [size for side in x.shape[1:-1] for size in (side // 2, 2)]
            return x.reshape(len(x), *halves, -1).max(range(2, len(halves) + 1, 2))
        case nn.Embedding():
            return w["weight"][x]
        case nn.Flatten(start_dim=0):
            return x.reshape(-1, x.shape[-1])
        case nn.Flatten():
            return jnp.moveaxis(x, -1, 1).reshape(len(x), -1)
        case family_models.Mean():
            return x.mean(range(1, x.ndim - 1))
        case family_models.Positions():
            return x + w["weight"]
        case family_models.CausalAttention():
            heads = [part.reshape(*x.shape[:2], -1, layer.HEAD) for part in jnp.split(x, 3, 2)]
            return jax.nn.dot_product_attention(*heads, is_causal=True).reshape(*x.shape[:2], -1)
        case family_models.Recurrent():
            own = under("lstm", w)
            return recur(own, 1, recur(own, 0, x.swapaxes(0, 1))).swapaxes(0, 1)
    return ACTIVATIONS[type(layer)](x)


def logits(model: Any, w: Weights, x: Any) -> Any:
    """The classes are last."""
    return apply(model, w, jnp.moveaxis(x, 1, -1) if x.ndim > 2 else x)
