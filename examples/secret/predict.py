"""A vendor's model classifies a shop's images. Neither sees what the other has.

trib run predict.py --data images.toml --out predictions

Only the shop learns the classes, in predictions/revealed/shop/. The graph is public, and comes from
the untrained ../fashion/lenet.onnx. `--set opened=true` opens the weights and the images first, to
show what plain arithmetic gives.
"""

from typing import Any

import tributary as tb
from tributary import Party, float32, int64, uint8
from tributary.secret import public, reveal, share

OPENED = tb.param("opened", False)
BATCH = 100

model = tb.load_onnx("../fashion/lenet.onnx")
Weights: Any = {name: float32[w.shape] for name, w in model.weights.items()}
Images: Any = {"image": uint8[None, 28, 28]}


@tb.computation
def main(vendor: Party[Weights], shop: Party[Images]):
    pixels = tb.federated_map(lambda rows: tb.astype(rows["image"][:, None], float32) / 255, shop)
    inputs = share(vendor), share(pixels)
    weights, images = public(reveal(inputs)) if OPENED else inputs
    classes = tb.zeros(images.shape[0], int64)
    for first in range(0, images.shape[0], BATCH):
        scores = model(weights, images[first : first + BATCH])
        classes = classes.at[first : first + BATCH].set(tb.argmax(scores, axis=1))
    reveal(classes, to=shop)
    return {"images": images.shape[0]}
