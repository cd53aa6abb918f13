"""FedAvg in TensorFlow Federated, with its weighted process and its C++ executors."""

import sys
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_federated as tff
from workloads import Task, report

layers = tf.keras.layers


def build(task: Task) -> Any:
    """The dense model or the cnn of torch_models.py, with its first weights."""
    work = task.workload
    stack, widths = [layers.Input((28, 28))], work.widths
    if work.model == "cnn":
        stack.append(layers.Reshape((28, 28, 1)))
        for filters in (32, 64):
            stack += [layers.Conv2D(filters, 5, padding="same", activation="relu")]
            stack += [layers.MaxPool2D()]
        stack.append(layers.Permute((3, 1, 2)))
        widths = (512,)
    hidden = [layers.Dense(width, work.activation) for width in widths]
    model = tf.keras.Sequential([*stack, layers.Flatten(), *hidden, layers.Dense(10)])
    given = task.weights().values()
    model.set_weights([x.transpose(2, 3, 1, 0) if x.ndim == 4 else x.T for x in given])
    return model


def main(task: Task) -> None:
    work, clients = task.workload, task.clients()
    images, labels = task.examples("train")
    # More clients at once than cores only evict each other from the caches.
    tff.backends.native.set_sync_local_cpp_execution_context(
        max_concurrent_computation_calls=task.cores
    )

    def dataset_of(rows: slice) -> Any:
        order = rows.start + np.random.permutation(rows.stop - rows.start)
        return tf.data.Dataset.from_tensor_slices((images[order], labels[order])).batch(work.batch)

    functional = tff.learning.models.functional_model_from_keras(
        build(task),
        tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        dataset_of(clients[0]).element_spec,
    )
    optimizers = tff.learning.optimizers
    make_optimizer = optimizers.build_adam if work.optimizer == "adam" else optimizers.build_sgdm
    process = tff.learning.algorithms.build_weighted_fed_avg(functional, make_optimizer(work.rate))
    state = process.initialize()
    for cohort in task.cohorts():
        state = process.next(state, [dataset_of(clients[i]) for i in cohort]).state
    weights = process.get_model_weights(state).trainable
    model = build(task)
    model.set_weights(weights)
    images, labels = task.examples("test")
    classes = np.concatenate([model(x) for x in np.split(images, 50)]).argmax(1)
    report(evaluation={"accuracy": float(np.mean(classes == labels))})


if __name__ == "__main__":
    main(Task.load(sys.argv[1]))
