"""`waterline check`: says whether a policy is right, without a cluster."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from cli.options import STDIN, Format, Output, PolicyFile
from insight.output.terminal import print_json, print_lines
from waterline.errors import InputError
from waterline.policy import Policy, PolicyError, load_policy, parse_policy
from waterline.policy.keys import json_schema
from waterline.policy.loading import read_piped_policy


def check(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="The policy, in YAML or JSON; - for standard input.")
    ] = None,
    policy_file: PolicyFile = None,
    output: Output = Format.TABLE,
    schema: Annotated[bool, typer.Option("--schema", help="Print the policy's JSON Schema, for editors.")] = False,
) -> None:
    """Check a policy, and list every problem in it. Exits with 2 if there is one.

    \b
    waterline check policy.yaml
    waterline check -o json policy.yaml    the policy with its defaults
    waterline check -o json                the defaults alone
    waterline check - < policy.yaml
    waterline check --schema > policy.schema.json
    """
    if file and policy_file:
        raise InputError("two policies are given; give FILE or --policy, not both")
    path = file or policy_file
    if schema and path:
        raise InputError(f"--schema checks no file; leave it out to check {path}")
    if schema:
        print_json(json_schema())
    elif output is Format.JSON:
        _print_as_json(path)
    elif path is None:
        # Succeeding here would let a script whose variable is empty pass unchecked.
        raise InputError("no policy is given; run `waterline check FILE`, or add `-o json` to see the defaults")
    else:
        _read(path)
        print_lines(f"{'stdin' if path == STDIN else path} is a valid policy")


def _read(path: Path | None) -> Policy:
    return parse_policy(read_piped_policy(sys.stdin.buffer, "stdin"), "stdin") if path == STDIN else load_policy(path)


def _print_as_json(path: Path | None) -> None:
    try:
        policy = _read(path)
    except PolicyError as error:
        problems = [problem._asdict() for problem in error.problems]
        print_json({"file": error.source, "problems": problems})
        raise typer.Exit(error.exit_status) from error
    print_json(policy.as_written())
