"""Every benchmark at the usual size, and then at ten times that."""

import argparse
import subprocess
import sys
from pathlib import Path

SIZED = (
    "calls",
    "policy",
    "jobs",
    "transcript",
    "mailbox",
    "page",
    "report",
    "telegram",
    "hooks",
    "loop",
    "confinement",
    "network",
    "checkpoints",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", type=Path, help="a folder with labelled data in policy/ and overlap/")
parser.add_argument("--scale", type=int, action="append", help="default: 1 and 10")
given = parser.parse_args()
runs = [["startup"], ["cards"], ["masking"], ["stalls"], ["checkout"], ["review"], ["backlog"]]
runs += [["accounts"], ["matrix"]]
for scale in given.scale or (1, 10):
    extra = {"calls": ["--calls", "0"] * (scale != 1)}  # the million calls are made once
    extra["policy"] = ["--data", str(given.data / "policy")] if given.data else []
    runs += [[name, "--scale", str(scale), *extra.get(name, ())] for name in SIZED]
if given.data:
    runs.append(["overlap", str(given.data / "overlap/dev.jsonl")])
else:
    print("Without --data, the policy's scores and the overlap detector are left out.")
failed = False
for name, *arguments in runs:
    print(f"\n== {name} {' '.join(arguments)}", flush=True)
    failed |= (
        subprocess.run([sys.executable, "-m", f"tests.bench.{name}", *arguments]).returncode != 0
    )
sys.exit(failed)
