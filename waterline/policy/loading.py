"""Reads a policy, or raises PolicyError with everything that is wrong with it.

pydantic skips the rules that span keys once any key is wrong. So wrong keys are noted and dropped, and those rules
run on what is left. A rule that involves a dropped key stays silent: it would be judging a default.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from waterline.documents.content import read_bounded
from waterline.documents.limits import POLICY, Allowance
from waterline.documents.problems import Unreadable
from waterline.policy.document import Policy
from waterline.policy.keys import keys_of, suggest_key
from waterline.policy.problems import BadValue, PolicyError, Problem, dotted
from waterline.policy.section import CONFLICTS_LATER, Conflict, KeyPath, Section
from waterline.policy.syntax import Tree, holds_nothing, read_trees


def load_policy(path: Path | None) -> Policy:
    """The policy in a file, or the defaults if there is none."""
    return Policy() if path is None else parse_policy(read_policy_file(path), str(path))


def read_policy_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return read_bounded(file, POLICY) if file.seekable() else read_piped_policy(file, str(path))
    except OSError as error:
        problem = Problem(None, "", f"cannot be read ({error.strerror})", "give the path of a policy file")
        raise PolicyError(str(path), [problem]) from error


def read_piped_policy(pipe: IO[bytes], source: str) -> bytes:
    """An empty file is the default policy, but an empty pipe is what a failed kubectl, helm or jq leaves."""
    content = read_bounded(pipe, POLICY)
    if holds_nothing(content):
        problem = Problem(None, "", "is empty", "check the command that feeds it; the default policy is written as {}")
        raise PolicyError(source, [problem])
    return content


def parse_policy(data: bytes | str, source: str = "policy") -> Policy:
    """The policy in YAML or JSON text. `source` names it in messages."""
    try:
        tree, *others = read_trees(data, Allowance(POLICY)) or [Tree()]
    except Unreadable as error:
        raise PolicyError(source, [Problem(error.line, "", error.message, error.suggestion)]) from error
    if others:
        second = Problem(others[0].line_of(()), "", "a second document starts here", "keep one policy in a file")
        raise PolicyError(source, [second])
    if stranger := _not_a_policy(tree):
        raise PolicyError(source, [stranger])
    policy, errors = _validate_what_is_right(tree.data)
    problems = tree.problems + [_explain(error, tree) for error in errors]
    for conflict in _conflicts(policy, ()):
        if not any(path[: len(error["loc"])] == error["loc"] for path in conflict.keys for error in errors):
            path = next((path for path in conflict.keys if path in tree.lines), conflict.keys[0])
            problems.append(Problem(tree.line_of(path), dotted(path), conflict.message, conflict.suggestion))
    if problems or policy is None:
        raise PolicyError(source, problems)
    return policy


def _not_a_policy(tree: Tree) -> Problem | None:
    """One plain problem for another kind of file, in place of one for each of its keys."""
    if tree.data is None:
        return None
    if not isinstance(tree.data, dict):
        found = "a list" if isinstance(tree.data, list) else "plain text"
        advice = f"a policy has the keys {', '.join(keys_of(()))}, each followed by a colon and a space"
        return Problem(tree.line_of(()), "", f"holds {found}, not a policy", advice)
    kind, entries = tree.data.get("kind"), tree.data.get("data")
    if kind == "ConfigMap":
        name = next(iter(entries), "policy.yaml") if isinstance(entries, dict) else "policy.yaml"
        advice = f"give only the text under {dotted(('data', name))}"
        return Problem(tree.line_of(("kind",)), "kind", "this is a whole ConfigMap, not a policy", advice)
    if isinstance(tree.data.get("policy"), dict):
        advice = "give only what is under `policy`; Helm checks that too, as it installs"
        return Problem(tree.line_of(("policy",)), "policy", "these are the chart's values, not a policy", advice)
    return None


def _validate_what_is_right(data: Any) -> tuple[Policy | None, list[ErrorDetails]]:
    try:
        return Policy.model_validate(data, context=CONFLICTS_LATER), []
    except ValidationError as error:
        errors = error.errors()
    for wrong in errors:
        _drop(data, wrong["loc"])
    try:
        return Policy.model_validate(data, context=CONFLICTS_LATER), errors
    except ValidationError:
        # A dropped key was a required one, so there is nothing whole to check further.
        return None, errors


def _drop(data: Any, path: KeyPath) -> None:
    with suppress(LookupError, TypeError):
        for step in path[:-1]:
            data = data[step]
        if isinstance(data, list):
            # An empty section keeps the later items at their indexes.
            data[int(path[-1])] = None
        else:
            del data[path[-1]]


def _conflicts(value: object, path: KeyPath) -> Iterator[Conflict]:
    if isinstance(value, Section):
        for conflict in value.conflicts():
            yield conflict._replace(keys=tuple(path + key for key in conflict.keys))
        for name, field in type(value).model_fields.items():
            yield from _conflicts(getattr(value, name), (*path, field.alias or name))
    elif isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from _conflicts(item, (*path, index))


def _explain(error: ErrorDetails, tree: Tree) -> Problem:
    path = error["loc"]
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, BadValue):
        message, suggestion = cause.message, cause.suggestion
    elif error["type"] == "extra_forbidden":
        message, suggestion = "unknown key", suggest_key(path)
    elif error["type"] == "model_type":
        found = "a list" if isinstance(error["input"], list) else "a single value"
        message = f"takes keys, not {found}"
        suggestion = f"write `key: value` lines under it, for any of {', '.join(keys_of(path))}"
    else:
        message, suggestion = str(cause or error["msg"]), ""
    return Problem(tree.line_of(path), dotted(path), message, suggestion)
