"""The GitHub workflows through actionlint, and their own steps on a repository, with stand-ins for GitHub."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from lab.build import conda
from lab.project import CHECKOUT

from ..unit.repository import Repository

GITHUB = CHECKOUT / ".github"
WORKFLOWS = {path.stem: yaml.load(path.read_text(), yaml.BaseLoader) for path in GITHUB.glob("workflows/*")}
FILE = "stacks/Pulumi.prod.yaml"
STACK = """\
config:
  gpucluster:pools:
    control: {role: control-plane, nodes: {cp-1: 192.0.2.11}}
    cpu: {nodes: {w-1: 192.0.2.21}}
"""
STAND_INS = {
    "gh": """
        case "$*" in
        *--paginate*) printf '%s' "$FOUND" ;;
        *git/ref/heads/main*) git rev-parse main ;;
        *deployment-branch-policies*) echo "${BRANCHES-branch main}" ;;
        *environments/*) echo "${LIMITED-true}" ;;
        *) for last; do :; done; echo "$4 $5"; cat "${last#body=@}" ;;
        esac
    """,
    "pulumi": 'echo "pulumi $*"',
    # All but the commands that need a cluster is real.
    "gpucluster": f"""
        case $1 in
        plan) echo "planned with $(cat __main__.py):"; cat {FILE}; exit "${{PLAN_STATUS-0}}" ;;
        verify) ;;
        *) exec {Path(sys.executable).with_name("gpucluster")} "$@" ;;
        esac
    """,
}


def events(workflow):
    return {workflow["on"]} if isinstance(workflow["on"], str) else set(workflow["on"])


class Runner:
    def __init__(self, folder):
        scripts = {f".github/{path.name}": path.read_text() for path in GITHUB.glob("*.sh")}
        files = {"Pulumi.yaml": "name: gpucluster\n", "__main__.py": "main's program", FILE: STACK}
        self.repository, self.temp = Repository(folder / "repository", scripts | files), folder
        for name, script in STAND_INS.items():
            (folder / name).write_text(f"#!/bin/sh\n{script}")
            (folder / name).chmod(0o755)
        self.env = {
            "PATH": f"{folder}:{os.environ['PATH']}",
            "RUNNER_TEMP": str(folder),
            "GITHUB_OUTPUT": str(folder / "output"),
            "GITHUB_REPOSITORY": "a/b",
            "GITHUB_SHA": self.repository.git("rev-parse", "HEAD"),
            "PULL_REQUEST": "7",
            "STACKS": "prod, staging\r\n",
            "STACK": "prod",
            "SECRETS_ARE_SHARED": "false",
        }

    def run(self, workflow, job, *names, **env):
        """A job's shell steps, or those of these names, as GitHub runs them: until one fails."""
        steps = [step for step in WORKFLOWS[workflow]["jobs"][job]["steps"] if "run" in step]
        printed = ""
        for step in (step for step in steps if not names or step.get("name") in names):
            result = subprocess.run(
                ["bash", "-eo", "pipefail", "-c", step["run"]],
                cwd=self.repository.folder,
                env=self.env | env,
                capture_output=True,
                text=True,
            )
            printed += result.stdout + result.stderr
            if result.returncode:
                return False, printed
        return True, printed

    def output(self, name):
        return dict(line.split("=", 1) for line in (self.temp / "output").read_text().splitlines())[name]


@pytest.fixture
def runner(tmp_path):
    return Runner(tmp_path)


def test_they_pass_actionlint_and_shellcheck():
    shellcheck = conda.programs("shellcheck", "0.11.0") / "shellcheck"
    actionlint = conda.programs("actionlint", "1.7.12") / "actionlint"

    subprocess.run([actionlint, f"-shellcheck={shellcheck}", *GITHUB.glob("workflows/*")], check=True)
    subprocess.run([shellcheck, *GITHUB.glob("*.sh")], check=True)


@pytest.mark.parametrize("name", sorted(WORKFLOWS))
def test_unreviewed_code_gets_no_secret_and_no_runner_of_ours_and_no_text_becomes_a_command(name):
    workflow = WORKFLOWS[name]
    if "pull_request" in events(workflow):
        assert "secrets" not in json.dumps(workflow["jobs"])
        assert {job["runs-on"] for job in workflow["jobs"].values()} == {"ubuntu-latest"}
    for job in workflow["jobs"].values():
        for step in job.get("steps", []):
            assert "${{" not in step.get("run", "")
            assert not {"ref", "repository"} & step.get("with", {}).keys()
        if "secrets.PULUMI_CONFIG_PASSPHRASE }}" in json.dumps(job):
            assert job["environment"]


@pytest.mark.parametrize(
    ("changed", "stacks"),
    [
        (FILE, ["prod"]),
        ("stacks/Pulumi.staging.hostkeys", ["staging"]),
        ("stacks/Pulumi.hami.yaml", []),
        ("docs/runbook.md", []),
        ("components/cluster.py", ["prod", "staging"]),
        ("charts/own/values.yaml", ["prod", "staging"]),
    ],
)
def test_a_pull_request_is_planned_for_the_stacks_that_it_can_change(runner, changed, stacks):
    assert runner.run("plan", "stacks", PROPOSED=runner.repository.propose({changed: "new"})) == (True, "")
    assert json.loads(runner.output("stacks")) == stacks


@pytest.mark.parametrize("workflow", ["plan", "apply", "drift"])
@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"SECRETS_ARE_SHARED": "true"}, "which every branch can read"),
        ({"LIMITED": "null"}, "prod-preview is missing, or gives its secrets to more than main"),
        ({"BRANCHES": "branch main\nbranch release/*"}, "to more than main"),
        ({"BRANCHES": "tag main"}, "to more than main"),
    ],
)
def test_nothing_runs_while_a_branch_could_get_the_secrets(runner, workflow, setting, words):
    head = runner.repository.propose({FILE: "new"})

    assert runner.run(workflow, "stacks", PROPOSED=head) == (True, "")
    passed, printed = runner.run(workflow, "stacks", PROPOSED=head, **setting)
    assert not passed and words in printed


def test_a_pull_requests_stack_file_is_planned_with_mains_program(runner):
    edit = {FILE: STACK.replace("w-1", "w-2"), "__main__.py": "the branch's program"}

    passed, printed = runner.run("plan", "plan", PROPOSED=runner.repository.propose(edit), OUTCOME="success")

    comment = printed.partition("POST repos/a/b/issues/7/comments\n")[2]
    assert passed and runner.output("status") == "0"
    assert "leaves out the changes to `__main__.py`" in comment
    assert "planned with main's program" in comment and "w-2" in comment


@pytest.mark.parametrize(("gates", "passes"), [("", True), ("removal", False)])
def test_an_edit_that_steers_the_preview_is_not_planned_and_passes_no_gate(runner, gates, passes):
    head = runner.repository.propose({FILE: f"{STACK}secretsprovider: hashivault://key\n"})

    passed, printed = runner.run("plan", "plan", "Take the edit", PROPOSED=head, FAIL_ON=gates)

    assert (passed, runner.output("status")) == (passes, "1")
    assert "`secretsprovider` sets up Pulumi" in printed


def test_apply_runs_only_the_approved_plan_of_the_newest_commit(runner):
    passed, printed = runner.run("apply-stack", "apply")
    assert passed and "pulumi up --stack prod" in printed

    passed, printed = runner.run("apply-stack", "apply", PLAN_STATUS="1")
    assert not passed and "pulumi up" not in printed

    runner.repository.commit({"README.md": "newer"})
    for job in ("plan", "apply"):
        passed, printed = runner.run("apply-stack", job)
        assert not passed and "main has moved" in printed and "pulumi up" not in printed


@pytest.mark.parametrize(
    ("found", "call"),
    [("", "POST repos/a/b/issues/7/comments"), ("41\n42\n", "PATCH repos/a/b/issues/comments/41")],
)
def test_there_is_one_comment_for_a_stack(runner, found, call):
    (runner.temp / "plan.md").write_text("$(id) `id`\n")

    result = runner.run("plan", "plan", "Comment", FOUND=found, OUTCOME="success")

    assert result == (True, f"{call}\n<!-- gpucluster plan: prod -->\n$(id) `id`\n")
