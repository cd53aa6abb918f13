import tributary as tb
from tributary import Clients, float64


def local(x):
    for i in range(len(x)):
        if x[i] < 0:
            x = x.at[i].set(0.0)
    slopes = tb.grad(lambda v: tb.sum(v**3))(x)
    return tb.sum(tb.sum(tb.ragged.from_rows([slopes, x[:1]]), axis=1))


@tb.computation
def main(x: Clients[float64[None]]):
    own = tb.federated_map(local, x)
    product = tb.secret.share(own, 0) * tb.secret.share(own, 1)
    return {"sum": tb.federated_secure_sum(own, 1000.0), "product": tb.secret.reveal(product)}
