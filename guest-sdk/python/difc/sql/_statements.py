"""What must be known of a statement's text: its verb, and its parameters' names."""

import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

Parameters: TypeAlias = Sequence[Any] | Mapping[str, Any]

_WORD = r"[\w$\x80-\U0010ffff]+"
_TOKEN = re.compile(
    rf"""(?P<skipped> --[^\n]* | /\*.*?(?:\*/|\Z) | \ufeff
                    | '[^']*' | "[^"]*" | `[^`]*` | \[[^\]]*\] )
       | (?P<parameter> \?\d* | [:@$]{_WORD} )
       | {_WORD} | [();]""",
    re.VERBOSE | re.DOTALL,
)
_VERBS_AFTER_WITH = {"SELECT", "VALUES", "INSERT", "REPLACE", "UPDATE", "DELETE"}


class Statement(NamedTuple):
    # In capitals. `ROLLBACK TO` is one verb, and `WITH` is none.
    verb: str
    # The name of the savepoint that it starts, releases or goes back to.
    savepoint: str
    # In the order in which SQLite numbers them.
    parameters: tuple[str, ...]

    def arrange(self, given: Parameters) -> list[Any]:
        """The host takes parameters only by position."""
        if not isinstance(given, Mapping):
            return list(given)
        for name in self.parameters:
            if name.startswith("?"):
                raise sqlite3.ProgrammingError(f"a dict has no value for `{name}`")
        try:
            return [given[name[1:]] for name in self.parameters]
        except KeyError as missing:
            why = f"no value was given for the parameter {missing}"
            raise sqlite3.ProgrammingError(why) from None


@lru_cache(maxsize=256)
def read(sql: str) -> Statement:
    words, parameters, depth, last = [], [], 0, ""
    for token in _TOKEN.finditer(sql):
        if token["parameter"]:
            parameters.append(token[0])
        elif token["skipped"]:
            last = token[0][1:-1] if token[0][0] in "'\"`[" else last
        elif token[0] in "();":
            depth += (token[0] == "(") - (token[0] == ")")
        elif depth == 0:
            words.append(token[0].upper())
            last = token[0]
    verb = words[0] if words else ""
    if verb == "WITH":
        verb = next((word for word in words if word in _VERBS_AFTER_WITH), "")
    elif verb == "ROLLBACK" and "TO" in words:
        verb = "ROLLBACK TO"
    return Statement(verb, last.lower(), tuple(dict.fromkeys(parameters)))


def split(script: str) -> Iterator[str]:
    """Each statement of a script. A trigger's body stays in its statement."""
    start = 0
    for end in re.finditer(r";|\Z", script):
        statement = script[start : end.end()]
        if not end[0] or sqlite3.complete_statement(statement):
            start = end.end()
            if read(statement).verb:
                yield statement
