"""The kernels under NVIDIA's compiler and the sanitizers, and what the double can catch."""

import os
import subprocess
from dataclasses import replace

from fixture import CUDA, TRIB, OnDouble
from works import WORKS, small

CHECK = [TRIB, "devices", "--check"]
NVRTC = (CUDA / "libnvrtc.so.13").resolve()
LOOP_BOUND = "if (i < count) out[place(i)]=>if (i <= count) out[place(i)]"


def with_sanitizers():
    libraries = [
        subprocess.check_output(
            [os.environ["HOST_COMPILER"], f"-print-file-name={name}"], text=True
        )
        for name in ("libasan.so", "libubsan.so")
    ]
    preloaded = " ".join(path.strip() for path in libraries)
    return {"LD_PRELOAD": preloaded, "ASAN_OPTIONS": "detect_leaks=0"}


class RealCompiler(OnDouble):
    def test_it_takes_every_kernel_for_both_architectures(self):
        self.assert_ends(self.call(*CHECK, nvrtc=NVRTC), 0)
        self.assertGreater(len(self.log["stack"]), 400)
        # Only sin and cos have a little, for very large angles.
        self.assertLess(max(self.log["stack"]), 64)

    def test_it_takes_the_benchmarks_kernels(self):
        for work in map(small, WORKS):
            work.save(self.folder)
            self.lines(*replace(work, rounds=1).command(TRIB, self.folder), nvrtc=NVRTC)
            self.assertLess(max(self.log["stack"]), 64, work.model)

    def test_a_floating_atomic_fails(self):
        plant = "out[place(i)] = values[j];=>atomicAdd((float*)&out[place(i)], 1.0F);"
        done = self.call(*CHECK, nvrtc=NVRTC, plant=plant)
        self.assert_ends(done, 1, "the kernel has a floating atomic operation")


class Sanitizers(OnDouble):
    def test_every_kernel_passes(self):
        self.assert_ends(self.call(*CHECK, environment=with_sanitizers()), 0, "the gru cell")

    def test_a_write_past_a_blocks_memory_is_caught(self):
        plant = "totals[own] = total;=>totals[own + 1] = total;"
        done = self.call(*CHECK, environment=with_sanitizers(), plant=plant)
        self.assertNotEqual(done.returncode, 0)
        self.assertRegex(done.stderr, "AddressSanitizer: global-buffer-overflow|out of bounds")


class PlantedFaults(OnDouble):
    def test_each_missing_barrier_is_caught(self):
        barriers = {
            "reductions": "half /= 2) {\n        __syncthreads();",
            "softmax": "total = totals[own - member * kStep];\n      __syncthreads();",
            "deep products": "if (shallow >= end) break;\n      __syncthreads();",
            "thin products": "n / kAcross; });\n    __syncthreads();",
            "gathers and scatters": "gap /= 2) {\n      __syncthreads();",
        }
        for check, text in barriers.items():
            done = self.call(*CHECK, plant=f"{text}=>{text.removesuffix('__syncthreads();')}")
            self.assertRegex(done.stdout, f"{check}.* FAILED")

    def test_a_missing_synchronisation_is_caught(self):
        done = self.call(*CHECK, plant="no sync")
        self.assertEqual(done.returncode, 1)
        self.assertNotIn(" ok", done.stdout)

    def test_a_write_out_of_bounds_is_caught(self):
        self.assert_ends(self.call(*CHECK, plant=LOOP_BOUND), 1, "an access is out of bounds")

    def test_a_card_that_computes_wrongly_is_refused_on_its_first_use(self):
        work = small(WORKS[0])
        work.save(self.folder)
        for _ in range(2):
            done = self.call(*work.command(TRIB, self.folder), plant="a : b;=>b : a;")
            self.assert_ends(done, 2, "failed its first check", "on the CPU", "--device cpu")


class Costs(OnDouble):
    """A step's costs are those of a round with four steps less those of one with two, halved."""

    def of_step(self, work):
        totals = []
        for steps in (2, 2, 4):
            sized = replace(work, rows=steps * work.batch, rounds=1)
            sized.save(self.folder)
            self.lines(*sized.command(TRIB, self.folder), "--threads=1")
            log = self.log
            totals.append(
                {
                    "kernels": len(log["kernel"]) + len(log["product"]),
                    "calls": len(log["launch"]) + len(log["graph"]) + len(log["product"]),
                    "megabytes": sum(log["kernel"]) / 1e6 / work.cohort,
                    "downloads": len(log["download"]),
                    "waits": len(log["sync"]) - len(log["free"]),
                }
            )
        # The first run may also have checked the card.
        return {name: (totals[2][name] - totals[1][name]) / 2 for name in totals[0]}

    def assert_step(self, work, kernels, megabytes, graphs=1):
        step = self.of_step(work)
        self.assertEqual((step["downloads"], step["waits"]), (0, 0))
        self.assertLessEqual(step["calls"], graphs)
        self.assertLessEqual(step["kernels"], kernels)
        self.assertLessEqual(step["megabytes"], megabytes)

    def test_the_perceptron_reads_its_weights_three_times_in_a_step(self):
        for clients in (3, 100):
            self.assert_step(replace(WORKS[0], clients=clients, cohort=clients), 23, 2.9)

    def test_the_cnn(self):
        self.assert_step(replace(WORKS[1], clients=2, cohort=2), 36, 55)

    def test_the_resnet(self):
        self.assert_step(small(WORKS[2]), 200, 7.2)

    def test_the_language_model(self):
        self.assert_step(small(WORKS[3]), 66, 1.1, graphs=3)
