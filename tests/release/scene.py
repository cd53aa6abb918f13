"""The parties whose files a release stores for the later ones to open."""

from pathlib import Path

from harness.cluster import Cluster

RELEASES = sorted(Path(__file__).absolute().parent.glob("stored/*"))
SITE = "zurich"

# Its results are whole numbers, which no change of a kernel may round differently.
VISITS = """import tributary as tb
from tributary import Clients, int64


@tb.computation
def initialize():
    seen = tb.federated_eval(lambda: 0, tb.CLIENTS)
    return {"total": tb.federated_value(0, tb.SERVER), "seen": seen}


@tb.computation
def step(state, wards: Clients[{"beds": int64[None]}]):
    seen = tb.federated_map(lambda n, w: n + tb.sum(w["beds"]), state["seen"], wards)
    total = tb.federated_map(tb.add, state["total"], tb.federated_sum(seen))
    return {"total": total, "seen": seen}, {"total": total}
"""
NOISY = """import tributary as tb
from tributary import Clients, int64


@tb.computation
def main(heart: Clients[{"age": int64[None]}]):
    noisy = tb.federated_map(lambda rows: tb.privacy.sum(rows["age"], 100.0, 2.0), heart)
    return tb.federated_sum(noisy)
"""
# It has a loop, a branch, a derivative, a ragged array, a secure sum and a secret.
MIXED = """import tributary as tb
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
"""
# The state counts the steps, so the state that a client was sent, plus its staleness, is the count
# that the server has now.
BUFFERED = """import tributary as tb
from tributary import Clients, int64


@tb.computation
def initialize():
    return tb.federated_value(0, tb.SERVER)


@tb.computation
def step(state, wards: Clients[{"beds": int64[None]}]):
    sent = tb.federated_broadcast(state)
    late = tb.federated_map(lambda _: tb.staleness(), sent)
    now = tb.federated_sum(tb.federated_map(tb.add, sent, late))
    return tb.federated_map(lambda n: n + 1, state), {"now": now, "late": tb.federated_sum(late)}
"""
# It has an asset and 16-bit floats.
TABLE = """import tributary as tb
from tributary import Clients, int64

table = tb.bfloat16(tb.arange(2_200_000) % 16 * 2)


@tb.computation
def main(wards: Clients[{"beds": int64[None]}]):
    return tb.federated_sum(tb.federated_map(lambda w: tb.sum(tb.float32(table[w["beds"]])), wards))
"""
# export_model.py writes the model.
CHECKED = """import tributary as tb
from tributary import Server, float32

model = tb.load_onnx("model.onnx")


def both(x):
    return {"eval": model(model.weights, x), "train": model.train(model.weights, x)[0]}


@tb.computation
def main(x: Server[float32[3, 2]]):
    return tb.federated_map(both, x)
"""
INPUTS = {
    "visits.py": VISITS,
    "noisy.py": NOISY,
    "mixed.py": MIXED,
    "buffered.py": BUFFERED,
    "table.py": TABLE,
    "checked.py": CHECKED,
    "wards.csv": "beds\n3\n4\n5\n6\n7\n",
    "heart.csv": "age\n40\n50\n",
    # Two noisy sums fit, and a third does not.
    "policy.toml": 'approved = "*"\nepsilon = { heart = 3.5 }\n',
}
WARDS = ["--data", "wards=wards.csv"]
SIMULATED = [*WARDS, "--partition", "iid:3", "--out", "run"]
ASYNCHRONOUS = [*WARDS, "--partition", "iid:5", "--buffer", 2, "--out", "buffered"]


def total_after(rounds):
    beds = Path("wards.csv").read_text().split()[1:]
    return sum(map(int, beds)) * rounds * (rounds + 1) // 2


def start_site(cluster):
    data = [*WARDS, "--data", "heart=heart.csv"]
    site = cluster.start_worker(SITE, *data, "--policy", "policy.toml")
    site.await_text("connected to")
    return site


def start_consortium(cluster):
    """Returns a second one, whose site runs only what its steward has approved."""
    Path("strict").mkdir(exist_ok=True)
    strict = Cluster(cluster.commands, cluster.folder / "strict")
    strict.start_server()
    strict.start_worker(SITE, *WARDS, default_policy=True).await_text("connected to")
    return strict
