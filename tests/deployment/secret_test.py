import json

from fixture import ENDLESS, ROOT, Deployment, read_lines

JOINT = ROOT / "tests/deployment/programs/joint.py"
ROWS = {"bank": {"P-771": 1, "P-772": 20}, "shop": {"P-772": 3, "P-771": 400}}
PRODUCT = 460
TO_THE_SHOP = """
from tributary import Party

@tb.computation
def main(bank: Party[{"x": int64[None]}], shop: Party[{"x": int64[None]}]):
    a, b = tb.secret.share(bank)["x"], tb.secret.share(shop)["x"]
    tb.secret.reveal({"products": a * b * 1234567}, to=shop)
"""
OVERFLOWING = """
from tributary import Party

@tb.computation
def main(bank: Party[{"x": tb.float64[None]}], shop: Party[{"x": tb.float64[None]}]):
    a, b = tb.secret.share(bank)["x"], tb.secret.share(shop)["x"]
    tb.secret.reveal(tb.tanh(a * b), to=shop)
    return tb.secret.reveal(a @ b)
"""


class Secrets(Deployment):
    def setUp(self):
        super().setUp()
        self.cluster.start_server()

    def party(self, name, *flags, rows=None):
        lines = [f"{key},{x}" for key, x in (rows or ROWS[name]).items()]
        self.cluster.write(f"{name}/rows.csv", "\n".join(["id,x", *lines]))
        data = self.cluster.write(f"{name}/d.toml", f'[{name}]\nfiles = "rows.csv"\nkey = "id"')
        worker = self.cluster.start_worker(name, "--data", data, *flags)
        worker.await_text("connected to")
        return worker

    def all_three(self):
        return self.party("bank"), self.party("shop"), self.cluster.start_dealer()

    def key_of(self, name, role):
        folder = self.cluster.credentials(name, role)
        holder = [folder, "--name", name, "--role", role, "--ca", self.cluster.authority]
        return self.trib("cert", "sign", *holder).finish()[0]["fingerprint"]

    def assert_totals(self, lines, rounds):
        self.assert_rounds(lines, rounds)
        totals = [line["metrics"]["total"] for line in lines]
        self.assertEqual(totals, [PRODUCT * (i + 1) for i in range(rounds)])

    def test_rows_align_by_their_keys(self):
        self.all_three()
        self.assert_totals(self.ask("run", JOINT, "--rounds", 3).finish(), 3)
        kinds = [worker["kind"] for worker in self.ask("workers").finish()]
        self.assertEqual(sorted(kinds), ["dealer", "site", "site"])
        audit = read_lines(self.folder / "sites/bank/audit.jsonl")
        self.assertTrue(any(entry.get("bytes", 0) > 0 for entry in audit), audit)

    def test_other_keys_are_refused_and_not_shown(self):
        sites = self.party("bank"), self.party("shop", rows={"P-771": 1, "P-773": 2})
        self.cluster.start_dealer()
        run = self.ask("run", JOINT, "--rounds", 1)
        self.assert_refused(run, "are not the same at all parties")
        for process in [run, self.cluster.server, *sites]:
            self.assertNotIn("P-77", process.log)

    def test_a_secret_state_survives_the_death_of_each_member(self):
        bank, shop, dealer = self.all_three()
        run = self.ask("run", JOINT, *ENDLESS)
        restarts = [
            (bank, lambda: self.party("bank")),
            (dealer, self.cluster.start_dealer),
            (self.cluster.server, self.cluster.start_server),
            (shop, lambda: self.party("shop")),
        ]
        for victim, restart in restarts:
            run.await_results(3)
            victim.kill()
            restart()
        run.await_results(3)
        run.kill()
        self.assert_totals(run.results, len(run.results))

    def test_a_lost_party_ends_the_stage_and_is_named(self):
        _, shop, _ = self.all_three()
        run = self.ask("run", JOINT, "--rounds", 1, "--set", f"steps={10**12}", "--wait", 1)
        audit = self.folder / "sites/shop/audit.jsonl"
        run.until("the step", lambda: audit.exists() and "initialize" in audit.read_text())
        shop.kill()
        self.assertNotEqual(run.wait(), 0)
        self.assertIn(
            "shop", run.log.removesuffix("\n").removesuffix("\nnote: in round 1").splitlines()[-1]
        )

    def test_a_party_that_hangs_is_named(self):
        _, shop, _ = self.all_three()
        run = self.ask("run", JOINT, *ENDLESS, "--round-timeout", 2)
        run.await_results()
        shop.pause()
        run.until("its name", lambda: "shop" in run.errors[-1] and "wait" in run.errors[-1])
        shop.resume()
        run.await_results(2)
        run.kill()
        self.assert_totals(run.results, len(run.results))

    def test_a_job_says_that_it_lacks_a_dealer(self):
        self.party("bank")
        self.party("shop")
        run = self.ask("run", JOINT, "--rounds", 1, "--wait", 1)
        self.assertNotEqual(run.wait(), 0)
        self.assertIn("dealer", run.log)

    def test_only_a_dealers_certificate_deals_and_it_does_nothing_else(self):
        worker = self.cluster.commands / "trib-worker", "--server", self.cluster.address
        site, dealer = self.cluster.certify("a", "worker"), self.cluster.certify("b", "dealer")
        self.assert_refused(self.cluster.start(*worker, "--tls", site, "--dealer"), "--dealer")
        self.assert_refused(self.cluster.start(*worker, "--tls", dealer), "--dealer")

    def test_a_policy_pins_the_peers_and_the_dealer(self):
        shop, dealer = self.key_of("shop", "worker"), self.key_of("dealer", "dealer")
        stranger = self.key_of("stranger", "worker")

        def pin(peer, deals):
            rules = f'approved = "*"\nmin_cell = 1\npeers = ["{peer}"]\ndealers = ["{deals}"]'
            return self.cluster.write("policy.toml", rules)

        self.party("bank", "--policy", pin(shop, dealer))
        self.party("shop")
        self.cluster.start_dealer()
        self.assert_totals(self.ask("run", JOINT, "--rounds", 1).finish(), 1)
        pin(stranger, dealer)
        self.assert_refused(self.ask("run", JOINT, "--rounds", 1), shop, "policy's peers")
        pin(shop, stranger)
        self.assert_refused(self.ask("run", JOINT, "--rounds", 1), dealer, "policy's dealers")

    def test_an_overflow_at_sites_fails_before_anything_is_revealed(self):
        self.party("bank", rows={"a": 2e6, "b": 1})
        shop = self.party("shop", "--out", self.folder / "shop/out", rows={"a": 3e6, "b": 1})
        self.cluster.start_dealer()
        program = self.program(OVERFLOWING)
        self.assert_fails(self.ask("run", program), "error[secret-range]")
        self.assertEqual(list(self.folder.rglob("main.json")), [])
        shop.kill()
        self.party("shop", "--out", self.folder / "shop/out", rows={"a": 3e5, "b": 1})
        self.assertEqual(self.ask("run", program).finish(), [6e11 + 1])

    def test_a_site_refuses_to_check_numerics(self):
        self.all_three()
        run = self.ask("run", JOINT, "--rounds", 1, "--check-numerics")
        self.assert_refused(run, "opens every secret")

    def test_what_is_revealed_to_one_party_is_in_its_folder_alone(self):
        self.party("bank", "--out", self.folder / "bank/out")
        shop = self.party("shop")
        self.cluster.start_dealer()
        program = self.program(TO_THE_SHOP)
        self.assert_refused(self.ask("run", program), "no --out folder")
        shop.kill()
        self.party("shop", "--out", self.folder / "shop/out")
        self.assertEqual(self.ask("run", program).finish(), [{}])
        (file,) = self.folder.rglob("main.json")
        self.assertTrue(file.is_relative_to(self.folder / "shop/out"))
        self.assertEqual(json.loads(file.read_text()), {"products": [493826800, 74074020]})
        released = read_lines(self.folder / "sites/bank/audit.jsonl")[-1]
        self.assertEqual((released["shares"], released["reveals_to_a_party"]), (2, 1))

    def test_a_reveal_to_another_party_counts_as_a_release(self):
        def limit(size):
            rules = f'approved = "*"\nrow_level = true\nmin_cell = 0\nmax_released = {size}'
            return self.cluster.write("policy.toml", rules)

        self.party("bank", "--policy", limit(15))
        self.party("shop", "--out", self.folder / "shop/out")
        self.cluster.start_dealer()
        program = self.program(TO_THE_SHOP)
        self.assert_refused(self.ask("run", program), "policy (max_released)", "on worker bank")
        self.assertEqual(list(self.folder.rglob("main.json")), [])
        limit(16)
        run = self.ask("run", program)
        self.assertEqual(run.finish(), [{}])
        job = run.await_text("trib: job ")
        reveal = self.cluster.steward("bank", "released", job, "--json").finish()[0]
        self.assertEqual((reveal["to"], reveal["bytes"]), ("party shop", 16))

    def test_a_party_rehearses_only_the_opening_of_a_job(self):
        table = self.cluster.write("bank.csv", "x\n1\n2")
        data = "--data", f"bank={table}"
        rules = "row_level = true\nmin_cell = 0\nmin_rows = %d"
        words = "explain", self.program(TO_THE_SHOP), *data, "--policy", self.folder / "p.toml"
        self.cluster.write("p.toml", rules % 3)
        self.assert_refused(self.trib(*words), "policy (min_rows)")
        self.cluster.write("p.toml", rules % 2)
        rehearsal = self.trib(*words)
        self.assert_ends(rehearsal, 0)
        rehearsal.await_text("depends on the other parties' data")

    def test_a_new_run_sets_the_old_reveals_aside(self):
        given = "--arg", 'bank={"x":[1]}', "--arg", 'shop={"x":[2]}', "--out", self.folder / "run"
        for _ in range(2):
            self.trib("run", self.program(TO_THE_SHOP), *given).finish()
        self.assertTrue((self.folder / "run/previous/revealed/shop/main.json").exists())
        self.assertTrue((self.folder / "run/revealed/shop/main.json").exists())

    def test_a_refused_run_leaves_the_old_reveals(self):
        run = (
            "run",
            self.program(TO_THE_SHOP),
            "--out",
            self.folder / "run",
            "--arg",
            'bank={"x":[1]}',
        )
        self.trib(*run, "--arg", 'shop={"x":[2]}').finish()
        self.assert_refused(self.trib(*run, "--arg", 'shop={"y":[2]}'), "shop")
        reveals = [file.parent for file in self.folder.rglob("main.json")]
        self.assertEqual(reveals, [self.folder / "run/revealed/shop"])

    def test_a_failed_run_leaves_no_reveal_beside_the_result_of_another(self):
        out = "--out", self.folder / "run"
        self.trib("run", self.program("@tb.computation\ndef main():\n    return 1"), *out).finish()
        failing = (
            TO_THE_SHOP + "    return tb.federated_map(lambda x: 1 // x, tb.secret.reveal(a - a))"
        )
        given = "--arg", 'bank={"x":[1]}', "--arg", 'shop={"x":[2]}'
        self.assert_fails(self.trib("run", self.program(failing), *given, *out), "zero")
        self.assertEqual(list(self.folder.glob("run/revealed*")), [])

    def test_a_third_party_without_a_key_is_refused(self):
        self.cluster.write("rows.csv", "id,x\nb,1\na,2")
        tables = '[bank]\nfiles="rows.csv"\nkey="id"\n[shop]\nfiles="rows.csv"\nkey="id"\n'
        data = self.cluster.write("d.toml", tables + '[tax]\nfiles="rows.csv"')
        source = TO_THE_SHOP.replace("]):", '], tax: Party[{"x": int64[None]}]):')
        self.assert_refused(self.trib("run", self.program(source), "--data", data), "has no 'key'")

    def test_keys_are_compared_as_text(self):
        self.party("bank", rows={"1.1": 1})
        self.party("shop", rows={"1.10": 1})
        self.cluster.start_dealer()
        self.assert_refused(self.ask("run", JOINT, "--rounds", 1), "are not the same")

    def test_a_simulation_resumes_its_secret_state(self):
        run = "run", JOINT, "--arg", 'bank={"x":[1,20]}', "--arg", 'shop={"x":[400,3]}'
        run += "--out", self.folder / "run"
        lines = self.trib(*run, "--rounds", 2).finish()
        lines += self.trib(*run, "--rounds", 4, "--resume").finish()
        self.assert_totals(lines, 4)
        weights = self.folder / "run/state.safetensors"
        self.assert_refused(self.trib(*run[:-2], "--init", weights), "has no shares")
        self.assert_refused(
            self.trib(*run, "--rounds", 5, "--resume", "--fraction-bits", 16), "fraction"
        )
