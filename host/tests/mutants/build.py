"""Compiles all the mutants that cargo-mutants lists into one build, each behind a switch.

A build for each would take a day. `DIFC_MUTANT` picks one, and with `DIFC_REACHED` the
program lists in that file those whose function it entered.
"""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[3]
WORK = ROOT / "target/mutants"
MONITOR = "host/crates/monitor/src"
SWITCH = """
fn is_mutant(number: usize) -> bool {
    use std::{env, io::Write, sync::LazyLock, sync::atomic::AtomicBool, sync::atomic::Ordering};
    static CHOSEN: LazyLock<Option<usize>> = LazyLock::new(|| env::var("DIFC_MUTANT").ok()?.parse().ok());
    static REACHED: [AtomicBool; 4096] = [const { AtomicBool::new(false) }; 4096];
    if !REACHED[number].swap(true, Ordering::Relaxed) && let Ok(path) = env::var("DIFC_REACHED") {
        let mut file = std::fs::File::options().append(true).open(path).unwrap();
        file.write_all(format!("{number}\\n").as_bytes()).unwrap();
    }
    *CHOSEN == Some(number)
}
"""


@dataclass(frozen=True)
class Mutant:
    number: int
    name: str
    file: Path
    # Where its function's body is in the file, and what it has instead.
    place: tuple[int, int]
    body: str


def listed() -> list[Mutant]:
    command = [
        str(ROOT / "target/tools/bin/cargo-mutants"),
        "mutants",
        "--list",
        "--json",
    ]
    command += ["--package=difc-monitor", f"--file={MONITOR}/**"]
    found = json.loads(subprocess.check_output(command, cwd=ROOT))
    return [_mutant(number, one) for number, one in enumerate(found) if one["function"]]


def build(mutants: list[Mutant]) -> list[Mutant]:
    """Leaves the programs in WORK and the source as it was. Returns the mutants that compile."""
    library = ROOT / MONITOR / "lib.rs"
    originals = {
        file: file.read_text() for file in {library} | {one.file for one in mutants}
    }
    try:
        library.write_text(originals[library] + SWITCH)
        while True:
            for file, text in originals.items():
                if file != library:
                    file.write_text(
                        _switched(text, [one for one in mutants if one.file == file])
                    )
            unviable = _compile()
            if not unviable:
                return mutants
            mutants = [one for one in mutants if one.number not in unviable]
    finally:
        for file, text in originals.items():
            file.write_text(text)


def _mutant(number: int, listing: dict[str, Any]) -> Mutant:
    file = ROOT / listing["file"]
    text = file.read_text()
    lines = text.splitlines(keepends=True)

    def offsets(span: dict[str, dict[str, int]]) -> list[int]:
        ends = (span["start"], span["end"])
        return [
            len("".join(lines[: end["line"] - 1])) + end["column"] - 1 for end in ends
        ]

    first, last = offsets(listing["function"]["span"])
    start, end = offsets(listing["span"])
    opening = text.index("{", text.index("fn ", first))
    body = text[opening:start] + listing["replacement"] + text[end:last]
    return Mutant(number, listing["name"], file, (opening, last), body)


def _switched(text: str, mutants: list[Mutant]) -> str:
    for one in sorted(mutants, key=lambda one: one.place, reverse=True):
        at = one.place[0] + 1
        switch = (
            f"\nif crate::is_mutant({one.number}) {{ return {one.body}; }} // end\n"
        )
        text = text[:at] + switch + text[at:]
    return text


def _compile() -> set[int]:
    """Returns the numbers of the mutants in which there are errors."""
    command = ["cargo", "test", "--locked", "--no-run"]
    built = subprocess.run(
        [*command, "--message-format=json"], cwd=ROOT, capture_output=True, check=False
    )
    unviable: set[int] = set()
    for event in map(json.loads, built.stdout.splitlines()):
        if event.get("executable"):
            shutil.copy(event["executable"], WORK / event["target"]["name"])
        elif event.get("message", {}).get("level") == "error":
            for span in event["message"]["spans"]:
                while span["expansion"]:
                    span = span["expansion"]["span"]
                lines = (ROOT / span["file_name"]).read_text().splitlines(keepends=True)
                before = "".join(lines[: span["line_start"] - 1]).rpartition(
                    "// end\n"
                )[2]
                _, switch, rest = (before + lines[span["line_start"] - 1]).partition(
                    "::is_mutant("
                )
                if switch:
                    unviable.add(int(rest.partition(")")[0]))
    if built.returncode != 0 and not unviable:
        raise SystemExit(built.stderr.decode())
    return unviable
