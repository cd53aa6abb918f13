"""What the Python package needs to run as a program."""

import tributary as tb
from tributary import Server


def at_server(function, arguments, keywords):
    """Returns a `main` for a call that cannot be made at compile time, such as one with a loop."""
    return tb.computation(
        lambda: tb.federated_eval(lambda: function(*arguments, **keywords), tb.SERVER)
    )


def probe(model, is_training, weight_types, input_types, cotangent_types):
    """Returns a `main` that gives a model's outputs, its new weights and its gradient.

    The gradient is that of the outputs' products with the cotangents, which are a dict by the
    position of the output.
    """

    def objective(w, inputs, cotangents):
        outputs, moved = model.train(w, *inputs) if is_training else (model(w, *inputs), {})
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        total = sum([tb.sum(outputs[i] * c) for i, c in cotangents.items()], 0.0)
        return total, (outputs, moved)

    def differentiate(w, inputs, cotangents):
        gradient, (outputs, moved) = tb.grad(objective, has_aux=True)(w, inputs, cotangents)
        return outputs, moved, gradient

    # The comma keeps a tuple of types as one subscript.
    @tb.computation
    def main(
        weights: Server[weight_types],
        inputs: Server[input_types,],
        cotangents: Server[cotangent_types],
    ):
        return tb.federated_map(differentiate, weights, inputs, cotangents)

    return main
