"""Follows a page of the manual as its reader would."""

import json
import math
import re
import subprocess

from harness.cluster import PATIENCE_SECONDS


def blocks_of(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page, re.S | re.M)


def agrees(got, shown):
    """A page leaves out keys, and rounds numbers."""
    if isinstance(shown, dict):
        return all(key in got and agrees(got[key], value) for key, value in shown.items())
    return math.isclose(got, shown, rel_tol=0.01) if isinstance(shown, float) else got == shown


def shell(command, folder, environment):
    done = subprocess.run(
        ["/bin/bash", "-ec", command],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    if done.returncode:
        raise AssertionError(f"{command} exited with {done.returncode}:\n{done.stderr}")
    return done


def follow(page, folder, environment):
    """Saves each file, and runs each `$` line. Returns how many it ran."""
    count = 0
    for language, text in blocks_of(page):
        if language in ("python", "toml"):
            (folder / text.splitlines()[0].removeprefix("# ")).write_text(text)
        for line in text.splitlines() if language == "console" else []:
            if line.startswith("$ "):
                done = shell(line[2:], folder, environment)
                count += 1
            elif line.startswith("{"):
                last = done.stdout.splitlines()[-1]
                assert agrees(json.loads(last), json.loads(line)), f"{last}\nis not\n{line}"
            else:
                assert line in done.stdout + done.stderr, f"{line}\nis not in\n{done}"
    return count
