import argparse
import os
import shutil
import sys
import time
from pathlib import Path
from tempfile import mkdtemp

from tests.chaos.breakages import BREAKAGES
from tests.chaos.faults import KINDS
from tests.chaos.run import Plan, run

_NUMBERS = {
    "seed": "fixes what is drawn",
    "operations": "how many the people make, at least",
    "faults": "how many are injected",
    "overlap": "how many faults can be in force at once",
    "waitlist": "how many jobs and notebooks are kept waiting",
}


def main():
    parser = argparse.ArgumentParser(prog="make chaos ARGS=")
    for name, meaning in _NUMBERS.items():
        parser.add_argument(f"--{name}", type=int, default=getattr(Plan, name), help=meaning)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=Plan.kinds, metavar="FAULT")
    parser.set_defaults(broken=[])
    for name in BREAKAGES:
        parser.add_argument(
            f"--break-{name}",
            action="append_const",
            const=name,
            dest="broken",
            help="to see the checker fail",
        )
    plan = Plan(**vars(parser.parse_args()))
    os.environ["KUBECONFIG"] = os.devnull

    folder, began = Path(mkdtemp(prefix="chaos-")), time.monotonic()
    journal = run(folder, plan)
    (folder / "faults").write_text("\n".join(sorted(journal.faults)))
    print(f"Waiting as each burst began: {journal.waitlists}")
    for title, counts in journal.counts.items():
        print(f"{title}: {counts.total()} {dict(counts.most_common())}")
    print(*journal.violations, sep="\n")
    print(f"{len(journal.violations)} violations in {time.monotonic() - began:.0f} s")
    if journal.violations:
        sys.exit(f"The logs are in {folder}.")
    shutil.rmtree(folder)


main()
