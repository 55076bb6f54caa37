import argparse
import os
import shutil
import sys
import time
from pathlib import Path
from tempfile import mkdtemp

from tests.chaos.run import BROKEN_ADMISSION, run


def main():
    parser = argparse.ArgumentParser(prog="make chaos ARGS=")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--operations", type=int, default=10_000)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--break-admission", action="store_true", help="to see the checker fail")
    arguments = parser.parse_args()
    os.environ["KUBECONFIG"] = os.devnull

    folder, began = Path(mkdtemp(prefix="chaos-")), time.monotonic()
    config = BROKEN_ADMISSION if arguments.break_admission else ""
    journal = run(folder, arguments.seed, arguments.operations, arguments.faults, config)
    for title, counts in journal.counts.items():
        print(f"{title}: {counts.total()} {dict(counts.most_common())}")
    print(*journal.violations, sep="\n")
    print(f"{len(journal.violations)} violations in {time.monotonic() - began:.0f} s")
    if journal.violations:
        sys.exit(f"The logs are in {folder}.")
    shutil.rmtree(folder)


main()
