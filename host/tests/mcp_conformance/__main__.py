"""Runs the server scenarios of MCP's conformance suite against the host that DIFC_BINARY names."""

import argparse
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from gateway import served

REVISIONS = ["2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"]
PASSED, ABSENT, SKIPPED, FAILED = "pass", "not offered", "check nothing", "fail"
# Each pattern matches the start of SCENARIO/CHECK, so a scenario's other checks still count.
NOT_OFFERED = {
    r"prompts-|caching/sep-2549-prompts-|input-required-result-non-tool-": "it has no prompts",
    r"resources-|caching/sep-2549-resources-|sep-2164-resource-": "it has no resources",
    r"completion-": "it has no prompts or resources whose arguments it could complete",
    r"logging-|tools-call-with-(logging|progress)/": "it passes on no logging or progress",
    r"elicitation-|tools-call-(elicitation|sampling)/|input-required-result-": "it passes on none of a server's questions",
    r"server-stateless/sep-2575-(server-rejects-undeclared|missing)-capability": "no tool needs a capability of the client",
    r"server-sse-[a-z-]+/.*-session$": "it keeps no sessions",
}


def why_not_offered(name: str) -> str | None:
    return next((why for own, why in NOT_OFFERED.items() if re.match(own, name)), None)


def judge(revision: str, scenario: str, results: Path) -> str:
    """Prints whatever is not a plain pass. A warning counts as a failure."""
    checks = json.loads(results.read_text())
    failures, reasons = [], set()
    for check in checks:
        if check["status"] not in ("FAILURE", "WARNING"):
            continue
        why = why_not_offered(f"{scenario}/{check['id']}")
        if why is None or check["id"] == "wire-schema-valid":
            failures.append(f"    {check['name']}: {check.get('errorMessage')}")
        else:
            reasons.add(why)
    if failures:
        print(f"FAIL {revision} {scenario}", *failures, sep="\n")
        return FAILED
    if reasons:
        print(f"{ABSENT} {revision} {scenario}: {'; '.join(sorted(reasons))}")
        return ABSENT
    return PASSED if any(own["status"] == "SUCCESS" for own in checks) else SKIPPED


def run(revision: str, url: str, folder: Path) -> Counter[str]:
    listing = ["conformance", "list", "--server", "--spec-version", revision]
    scenarios = re.findall(r"- (\S+) \[", subprocess.check_output(listing, text=True))
    command = ["conformance", "server", "--url", url, "--suite", "all"]
    command += ["--spec-version", revision, "--output-dir", str(folder)]
    ran = subprocess.run(command, capture_output=True, text=True)
    if not scenarios:
        sys.exit(f"the suite lists no scenario for {revision}")
    count: Counter[str] = Counter()
    for scenario in scenarios:
        results = next(folder.glob(f"server-{scenario}-[0-9]*Z/checks.json"), None)
        if results is None:
            sys.exit(f"the suite gave no result for {scenario}:\n{ran.stderr}")
        count[judge(revision, scenario, results)] += 1
    return count


def main() -> int:
    parser = argparse.ArgumentParser("scripts/mcp-conformance", description=__doc__)
    parser.add_argument("revision", nargs="*", help="all of them, if none is given")
    revisions = parser.parse_args().revision or REVISIONS
    if not set(revisions) <= set(REVISIONS):
        parser.error(f"the suite's revisions are {', '.join(REVISIONS)}")
    with TemporaryDirectory() as folder, served(Path(folder)) as url:
        counts = {own: run(own, url, Path(folder, own)) for own in revisions}
    for revision, count in counts.items():
        kinds = (PASSED, ABSENT, SKIPPED, FAILED)
        parts = ", ".join(f"{count[kind]} {kind}" for kind in kinds)
        print(f"{revision}: {count.total()} scenarios, {parts}")
    return int(any(count[FAILED] for count in counts.values()))


sys.exit(main())
