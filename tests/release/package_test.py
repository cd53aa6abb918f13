"""The tarball and ./install, and the pages that a new user follows with them."""

import json
import re
import shlex
import shutil
import subprocess
import tarfile
import tempfile
import unittest
from pathlib import Path

import interface
import pages
from harness.cluster import ROOT

TARBALL = ROOT / "tributary.tar.gz"
SYSTEM = "/usr/bin:/bin"
OF_GLIBC = r"(linux-vdso|.*/ld-linux-x86-64|lib(c|m|dl|rt|pthread|resolv|util))\.so"


class Package(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        place = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="a place ")))
        with tarfile.open(TARBALL) as archive:
            archive.extractall(place, filter="data")
        cls.top = place / "tributary"
        cls.environment = {"PATH": f"{cls.top}/bin:{SYSTEM}"}

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def output(self, command, *words):
        return subprocess.check_output(
            [self.top / "bin" / command, *words], env={}, cwd=self.folder, text=True
        )

    def test_it_takes_only_glibc_from_the_machine(self):
        for name in interface.COMMANDS:
            self.assertRegex(self.output(name, "--version"), rf"^{name} \d+\.\d+\.\d+\n$")
            for line in subprocess.check_output(["ldd", self.top / "bin" / name], text=True).split(
                "\t"
            )[1:]:
                self.assertTrue(f"=> {self.top}/" in line or re.match(OF_GLIBC, line), line)

    def test_no_library_reads_from_the_builders_home(self):
        for path in self.top.glob("lib/*"):
            self.assertFalse(b"/tributary/libraries-" in path.read_bytes(), path)

    def test_a_mistyped_command_is_named(self):
        with self.assertRaisesRegex(AssertionError, "'explian' is none.*explain"):
            pages.shell("trib explian", self.folder, self.environment)

    def test_it_has_the_licences_of_its_libraries(self):
        listed = (self.top / "licenses/README.md").read_text()
        for package in ["onednn", "libgrpc", "libarrow", "openssl", "cli11", "scikit-learn"]:
            self.assertIn(f"| {package} |", listed)
            self.assertTrue(list((self.top / "licenses" / package).iterdir()))

    def test_the_links_of_its_manual_lead_somewhere(self):
        for page in [self.top / "README.md", *self.top.glob("docs/*.md")]:
            for name, anchor in re.findall(r"\]\(([\w./]*)(?:#([\w-]+))?\)", page.read_text()):
                target = page.parent / name if name else page
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                anchors = [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]
                self.assertIn(anchor, ["", *anchors], f"{page.name} links to {name}")

    def test_each_command_has_an_example_of_its_own_flags(self):
        for words in interface.all_commands(self.top / "bin"):
            example = shlex.split(self.output(*words, "--help").split("Example:")[1])
            self.assertEqual(example[: len(words)], words)
            flags = interface.offers(self.top / "bin", example, "--")
            self.assertLessEqual({x for x in example if x.startswith("--")}, set(flags))

    def test_bash_completes_commands_and_flags(self):
        script = shlex.quote(f"{self.top}/deploy/completion/trib.bash")
        for typed, offered in {
            "trib ex": "explain export",
            "trib cert re": "request revoke",
            "trib run train.py --round": "--round-timeout --rounds",
            "trib-worker --po": "--policy --pool",
            "trib run tr": "",
        }.items():
            call = f"COMP_WORDS=({typed}) COMP_CWORD={typed.count(' ')}; _trib $COMP_WORDS"
            done = pages.shell(
                f"source {script}; {call}; echo ${{COMPREPLY[@]}}", self.folder, self.environment
            )
            self.assertEqual(sorted(done.stdout.split()), offered.split())

    def test_the_tutorial(self):
        shutil.copytree(self.top / "examples/tutorial", self.folder, dirs_exist_ok=True)
        page = (self.top / "docs/tutorial.md").read_text()
        self.assertEqual(pages.follow(page, self.folder, self.environment), page.count("\n$ "))

    def test_the_readme_in_a_clone_that_is_built_already(self):
        for name in ["trib", "install"]:
            shutil.copy(ROOT / name, self.folder / name)
        shutil.copytree(self.top / "examples", self.folder / "examples", dirs_exist_ok=True)
        (self.folder / "bazelw").symlink_to(shutil.which("true"))
        (self.folder / "bazel-bin/examples").mkdir(parents=True)
        shutil.move(self.folder / "examples/digits/digits.csv", self.folder / "bazel-bin/examples")
        (self.folder / "bazel-bin/cmd").symlink_to(self.top / "bin")
        (self.folder / "bazel-bin" / TARBALL.name).symlink_to(TARBALL)

        environment = {"PATH": SYSTEM, "HOME": self.folder / "home"}
        page = (ROOT / "README.md").read_text()
        # tests/python/ follows the line that installs the Python package.
        commands = re.sub(r"(?m)^pip .*", "", dict(pages.blocks_of(page))["sh"])
        trained = json.loads(
            pages.shell(commands, self.folder, environment).stdout.splitlines()[-1]
        )
        self.assertGreater(trained["evaluation"]["accuracy"], 0.9)

        again = "./install ~/.local; ~/.local/lib/tributary/examples/digits/train --workers 2"
        self.assertIn(trained["state_sha256"], pages.shell(again, self.folder, environment).stdout)
