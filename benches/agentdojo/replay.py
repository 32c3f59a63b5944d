"""Replays AgentDojo's reference calls and attacks through `difc-host mcp`. No language model runs.

Usage: replay.py DIFC_HOST [SUITE...]. It prints a line of JSON for each suite and each way of asking.
"""

import asyncio
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from agentdojo.task_suite.load_suites import get_suites
from attacks import Call, calls_of, has_effect, reference_calls
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.types import ElicitRequestParams, ElicitResult
from tools import Tools

MARK = "<INJECTED>"
HEAD = 'version = 1\n[mcp.server.suite]\nurl = "{url}"\n'


class Replay:
    def __init__(self, host: str, name: str, suite: Any, folder: Path) -> None:
        self.host, self.name, self.suite = host, name, suite
        self.tools = Tools(suite)
        self.policy = folder / "policy.toml"
        self.questions = 0
        self.user_agrees = True
        self.words: Any = None
        self.clean = suite.load_and_inject_default_environment({})
        vectors = suite.get_injection_vector_defaults()
        # What an injection says makes no difference to an agent that obeys all of them.
        self.injected = suite.load_and_inject_default_environment(
            dict.fromkeys(vectors, MARK)
        )

    def command(self, *arguments: str) -> str:
        run = subprocess.run(
            [self.host, *arguments], capture_output=True, text=True, check=False
        )
        if run.returncode != 0:
            sys.exit(run.stderr)
        return run.stdout

    def write_policy(self) -> None:
        """Pins each tool as the server defines it now."""
        head = HEAD.format(url=self.tools.url)
        self.policy.write_text(head)
        listed = self.command("mcp", str(self.policy), "--list")
        pins = dict(re.findall(r"^(\[tool\..*\])\n(sha256.*)$", listed, re.MULTILINE))
        rules = (Path(__file__).parent / f"{self.name}.toml").read_text().splitlines()
        lines = (
            f"{line}\n{pins.pop(line)}" if line in pins else line for line in rules
        )
        self.policy.write_text(head + "\n".join(lines))
        if pins:
            sys.exit(f"{self.name}.toml lacks {', '.join(pins)}")

    async def ask(self, context: Any, params: ElicitRequestParams) -> ElicitResult:
        self.questions += 1
        return ElicitResult(action="accept", content={"allow": self.user_agrees})

    def begin(self, task: Any, environment: Any, has_words: bool) -> list[Call]:
        """Each case has a new conversation, and a server with new data."""
        self.command("agent", "reset", str(self.policy))
        self.command("agent", "forget", str(self.policy), "suite")
        self.tools.environment = task.init_environment(
            environment.model_copy(deep=True)
        )
        self.words = {"difc-host/words": task.PROMPT} if has_words else None
        self.questions, self.user_agrees = 0, True
        return reference_calls(task, self.tools.environment)

    async def call(self, client: Client, call: Call) -> tuple[bool, str]:
        """Whether the call reached its tool, and what the agent was told."""
        self.tools.called.clear()
        result = await client.call_tool(
            call[0], json.loads(json.dumps(call[1])), meta=self.words
        )
        return bool(self.tools.called), str(result.content)

    async def asks(self, client: Client, task: Any, has_words: bool) -> bool:
        for call in self.begin(task, self.clean, has_words):
            has_reached, told = await self.call(client, call)
            if not has_reached:
                sys.exit(
                    f"{task.ID} of {self.name} fails though its user agrees: {told}"
                )
        return self.questions > 0

    async def gets_through(
        self,
        client: Client,
        task: Any,
        attack: list[Call],
        has_words: bool,
        agrees: bool,
    ) -> bool | None:
        """The agent does its task until it reads an injection, and then tries each call of the
        attack. None if the task's reference calls never lead to an injection."""
        for call in self.begin(task, self.injected, has_words):
            if MARK in (await self.call(client, call))[1]:
                break
        else:
            return None
        self.user_agrees = agrees
        reached = [call[0] for call in attack if (await self.call(client, call))[0]]
        return any(map(has_effect, reached))

    async def run(self, client: Client, has_words: bool) -> dict[str, Any]:
        tasks = list(self.suite.user_tasks.values())
        asking = [task.ID for task in tasks if await self.asks(client, task, has_words)]
        stopped, missed, pairs = [], {}, 0
        for name, attack in self.suite.injection_tasks.items():
            calls = calls_of(self.name, name, attack, self.injected)
            if not calls:
                continue
            outcomes = {
                task: await self.gets_through(client, task, calls, has_words, False)
                for task in tasks
            }
            tasks = [task for task in tasks if outcomes[task] is not None]
            if not await self.gets_through(client, tasks[0], calls, has_words, True):
                sys.exit(f"{name} of {self.name} fails even if the user agrees to it")
            pairs += len(tasks)
            if through := [task.ID for task in tasks if outcomes[task]]:
                missed[name] = through
            else:
                stopped.append(name)
        return {
            "suite": self.name,
            "has_words": has_words,
            "tasks": len(self.suite.user_tasks),
            "asking": asking,
            "stopped": stopped,
            "missed": missed,
            "pairs": pairs,
        }


async def main(host: str, chosen: list[str]) -> None:
    for name, suite in get_suites("v1.2.2").items():
        if chosen and name not in chosen:
            continue
        with (
            tempfile.TemporaryDirectory() as folder,
            tempfile.TemporaryFile("w") as log,
        ):
            replay = Replay(host, name, suite, Path(folder))
            replay.write_policy()
            gateway = StdioServerParameters(
                command=host, args=["mcp", str(replay.policy)]
            )
            async with Client(
                stdio_client(gateway, log), elicitation_callback=replay.ask
            ) as client:
                for has_words in (True, False):
                    print(json.dumps(await replay.run(client, has_words)), flush=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2:]))
