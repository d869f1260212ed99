import json
import subprocess
import sys

import pytest

from waterline.policy import Policy
from waterline.policy.keys import json_schema

WRONG = "scheduling:\n  thresholds: {cpu: 0.65}\ndescheduling:\n  min_pod_age: 1m\n"


@pytest.fixture
def check(tmp_path):
    def run(*arguments, policy=""):
        (tmp_path / "policy.yaml").write_text(policy)
        command = [sys.executable, "-c", "from cli.main import main; main()", "check", *arguments]
        return subprocess.run(command, cwd=tmp_path, input=policy, capture_output=True, text=True, check=False)

    return run


def test_the_charts_values_are_named_as_such(check):
    result = check("policy.yaml", policy="image: {tag: v1}\npolicy: {usage: {maxAge: 1m}}")
    assert result.returncode == 2
    assert "the chart's values" in result.stderr
    assert "image" not in result.stderr


def test_a_valid_policy_passes(check):
    result = check("--policy", "policy.yaml", policy="usage: {maxAge: 1m}")
    assert (result.returncode, result.stdout) == (0, "policy.yaml is a valid policy\n")


def test_a_wrong_policy_exits_with_2_and_lists_its_problems(check):
    result = check("policy.yaml", policy=WRONG)
    assert (result.returncode, result.stdout) == (2, "")
    assert "policy.yaml:2: scheduling.thresholds.cpu: 0.65 could mean 65%" in result.stderr
    assert "policy.yaml:4: descheduling.min_pod_age: unknown key" in result.stderr


def test_json_output_is_the_effective_policy(check):
    result = check("-", "-o", "json", policy="usage: {maxAge: 90s}")
    expected = Policy().as_written()
    expected["usage"]["maxAge"] = "1m30s"
    assert (result.returncode, json.loads(result.stdout), result.stderr) == (0, expected, "")


def test_json_output_lists_the_problems_of_a_wrong_policy(check):
    result = check("-o", "json", "policy.yaml", policy=WRONG)
    assert result.returncode == 2
    assert [problem["line"] for problem in json.loads(result.stdout)["problems"]] == [2, 4]


def test_the_schema_is_printed(check):
    assert json.loads(check("--schema").stdout) == json_schema()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [((), "no policy is given"), (("a", "--policy", "b"), "not both"), (("a", "--schema"), "checks no file")],
)
def test_unclear_arguments_are_refused(check, arguments, words):
    result = check(*arguments)
    assert result.returncode == 2
    assert words in result.stderr


@pytest.mark.parametrize(
    ("pipe", "nothing"), [("-", ""), ("-", "null\n"), ("-", "\ufeff\r\n"), ("/dev/stdin", "---\n# Source: x\n")]
)
def test_an_empty_pipe_is_refused_but_an_empty_file_is_the_default_policy(check, pipe, nothing):
    piped = check(pipe, policy=nothing)
    assert (piped.returncode, piped.stdout) == (2, "")
    assert "is empty" in piped.stderr
    assert (check("policy.yaml", policy=nothing).returncode, check(pipe, policy="{}").returncode) == (0, 0)


@pytest.mark.parametrize("command", ["deschedule", "webhook", "extender", "plan", "top", "doctor", "explain node a"])
def test_no_command_takes_an_empty_pipe_for_the_default_policy(tmp_path, command):
    flags = ["--policy", "/dev/stdin", "--kubeconfig", tmp_path / "absent"]
    line = [sys.executable, "-m", "cli", *command.split(), *flags]
    done = subprocess.run(line, input="", capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert "/dev/stdin: is empty" in done.stderr
