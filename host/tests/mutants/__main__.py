"""Breaks each check of the monitor in turn, and says which test notices.

Usage: python3 host/tests/mutants [PATTERN]. The pattern picks mutants by name.
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from build import ROOT, WORK, Mutant, build, listed

# They take long, and ask the monitor nothing that the others do not.
SLOW = re.compile(
    r"postgres|either_store"
    r"|^(browser|demo|examples|languages|layers|manual|paired|several_hosts|sql_model)::"
)


@dataclass(frozen=True)
class Test:
    program: str
    name: str
    seconds: float
    reaches: frozenset[int]


def passes(program: str, name: str, seconds: float, **variables: str) -> bool:
    variables |= {
        "DIFC_BINARY": str(WORK / "difc-host"),
        "DIFC_GUESTS": str(ROOT / "target/guests"),
    }
    with tempfile.TemporaryDirectory() as scratch:
        test = subprocess.Popen(
            [WORK / program, "--exact", name],
            cwd=ROOT / "host",
            env=os.environ | variables | {"TMPDIR": scratch, "RUST_BACKTRACE": "0"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        with suppress(subprocess.TimeoutExpired):
            test.wait(seconds)
        # Its servers too.
        with suppress(ProcessLookupError):
            os.killpg(test.pid, signal.SIGKILL)
        return test.wait() == 0


def traced(program: str, name: str) -> Test:
    with tempfile.NamedTemporaryFile() as reached:
        started = time.monotonic()
        if not passes(program, name, 600, DIFC_REACHED=reached.name):
            print(f"left out {name}, which fails with no mutant", flush=True)
            return Test(program, name, 0, frozenset())
        return Test(
            program, name, time.monotonic() - started, frozenset(map(int, reached))
        )


def all_tests() -> list[tuple[str, str]]:
    found = []
    for program in ("decisions", "host"):
        listing = subprocess.check_output([WORK / program, "--list"], text=True)
        found += [(program, name) for name in re.findall(r"(.*): test", listing)]
    return [(program, name) for program, name in found if not SLOW.search(name)]


def is_caught(
    mutant: Mutant, tests: list[Test], catches: Counter[tuple[Test, object]]
) -> bool:
    def promise(test: Test) -> tuple[int, float]:
        is_namesake = mutant.file.stem[:4] in test.name.partition("::")[0]
        odds = 1 + 3 * catches[test, mutant.file] + 5 * is_namesake
        return catches[test, (mutant.file, mutant.place)], odds / test.seconds

    reaching = [test for test in tests if mutant.number in test.reaches]
    for test in sorted(reaching, key=promise, reverse=True):
        if not passes(
            test.program,
            test.name,
            10 + 5 * test.seconds,
            DIFC_MUTANT=str(mutant.number),
        ):
            catches.update([(test, mutant.file), (test, (mutant.file, mutant.place))])
            print(f"caught {mutant.name}, by {test.name}", flush=True)
            return True
    print(f"MISSED {mutant.name}, in {len(reaching)} tests", flush=True)
    return False


def main() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    subprocess.run([ROOT / "scripts/build-guests", "all"], check=True)
    pattern = re.compile("".join(sys.argv[1:]))
    mutants = build([one for one in listed() if pattern.search(one.name)])
    print(
        f"{len(mutants)} mutants compile, and the source is back as it was", flush=True
    )
    catches: Counter[tuple[Test, object]] = Counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        tests = list(pool.map(lambda test: traced(*test), all_tests()))
        caught = sum(
            pool.map(lambda mutant: is_caught(mutant, tests, catches), mutants)
        )
    print(f"{caught} of {len(mutants)} mutants were caught")


if __name__ == "__main__":
    main()
