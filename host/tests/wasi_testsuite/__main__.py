"""Runs each case of WebAssembly/wasi-testsuite against the host that DIFC_BINARY names."""

import argparse
import re
import sys
import textwrap
from collections import Counter
from pathlib import Path

from cases import Case, find
from expected import EXPECTED
from operations import run

PASSED, REQUIRED, FAILED = "pass", "fail as a rule requires", "fail"


def judge(case: Case) -> str:
    """Runs the case, and prints whatever is not a plain pass."""
    failure, expected = run(case), EXPECTED.get(case.name)
    if failure is None and expected is None:
        return PASSED
    if failure is None:
        print(f"FAIL {case.name}: it passes, so take it out of expected.py")
        return FAILED
    if expected is not None and expected.sign in failure:
        print(f"rule {expected.rule} {case.name}: {expected.why}")
        return REQUIRED
    print(f"FAIL {case.name}\n{textwrap.indent(failure, '    ')}")
    return FAILED


def main() -> int:
    parser = argparse.ArgumentParser("scripts/wasi-testsuite", description=__doc__)
    parser.add_argument("checkout", type=Path, help="the branch prod/testsuite-base")
    parser.add_argument("pattern", nargs="?", default="", help="picks cases by name")
    arguments = parser.parse_args()
    try:
        pattern = re.compile(arguments.pattern)
        cases = find(arguments.checkout)
    except (re.error, ValueError) as cause:
        parser.error(str(cause))
    cases = [case for case in cases if pattern.search(case.name)]
    if not cases:
        parser.error(f"no case's name matches `{arguments.pattern}`")
    counts: dict[str, Counter[str]] = {}
    for case in cases:
        counts.setdefault(case.version, Counter())[judge(case)] += 1
        sys.stdout.flush()
    for version, count in sorted(counts.items()):
        parts = ", ".join(
            f"{count[kind]} {kind}" for kind in (PASSED, REQUIRED, FAILED)
        )
        print(f"{version}: {count.total()} cases, {parts}")
    return int(any(count[FAILED] for count in counts.values()))


sys.exit(main())
