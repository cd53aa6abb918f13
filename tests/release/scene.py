"""The parties whose files a release stores for the later ones to open."""

from pathlib import Path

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
BEDS = [3, 4, 5]
INPUTS = {
    "visits.py": VISITS,
    "noisy.py": NOISY,
    "mixed.py": MIXED,
    "wards.csv": "\n".join(map(str, ["beds", *BEDS, ""])),
    "heart.csv": "age\n40\n50\n",
    # Two noisy sums fit, and a third does not.
    "policy.toml": 'approved = "*"\nepsilon = { heart = 3.5 }\n',
}
SIMULATED = ["--data", "wards=wards.csv", "--partition", "iid:3", "--out", "run"]


def total_after(rounds):
    return sum(BEDS) * rounds * (rounds + 1) // 2


def start_site(cluster):
    data = ["--data", "wards=wards.csv", "--data", "heart=heart.csv"]
    site = cluster.start_worker(SITE, *data, "--policy", "policy.toml")
    site.await_text("connected to")
    return site
