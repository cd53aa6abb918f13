import tributary as tb
from tributary import Server, float32

model = tb.load_onnx("model.onnx")


def both(x):
    return {"eval": model(model.weights, x), "train": model.train(model.weights, x)[0]}


@tb.computation
def main(x: Server[float32[3, 2]]):
    return tb.federated_map(both, x)
