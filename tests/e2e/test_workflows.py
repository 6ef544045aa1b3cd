"""The GitHub workflows through actionlint, and their scripts with a repository and a stand-in for `gh`."""

import json
import os
import subprocess

import pytest
import yaml

from lab.build import conda
from lab.project import CHECKOUT

GITHUB = CHECKOUT / ".github"
WORKFLOWS = sorted(GITHUB.glob("workflows/*.yml"))
GH = """#!/bin/sh
case "$*" in
*--paginate*) printf '%s' "$FOUND" ;;
*) for last; do :; done; echo "$4 $5"; cat "${last#body=@}" ;;
esac
"""


def run(*argv, cwd=CHECKOUT, **env):
    result = subprocess.run(argv, cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_they_pass_actionlint_and_shellcheck():
    shellcheck = conda.programs("shellcheck", "0.11.0") / "shellcheck"
    assert len(WORKFLOWS) == 3
    run(conda.programs("actionlint", "1.7.12") / "actionlint", f"-shellcheck={shellcheck}", *WORKFLOWS)
    run(shellcheck, *GITHUB.glob("*.sh"))


@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: path.stem)
def test_no_fork_gets_a_secret_or_a_runner_of_ours_and_no_text_becomes_a_command(path):
    workflow = yaml.load(path.read_text(), yaml.BaseLoader)
    events = {workflow["on"]} if isinstance(workflow["on"], str) else set(workflow["on"])
    assert events <= {"pull_request", "push", "schedule", "workflow_dispatch"}
    for job in workflow["jobs"].values():
        if "secrets." in json.dumps(job) or job["runs-on"] != "ubuntu-latest":
            assert job["environment"]
            assert "pull_request" not in events or "head.repo.full_name == github.repository" in job["if"]
        assert not any("${{" in step.get("run", "") for step in job["steps"])


@pytest.mark.parametrize(
    ("changed", "since", "stacks"),
    [
        ("stacks/Pulumi.prod.yaml", "HEAD~", ["prod"]),
        ("stacks/Pulumi.hami.yaml", "HEAD~", []),
        ("docs/runbook.md", "HEAD~", []),
        ("components/cluster.py", "HEAD~", ["prod", "staging"]),
        ("charts/own/values.yaml", "HEAD~", ["prod", "staging"]),
        ("README.md", "0" * 40, ["prod", "staging"]),
    ],
)
def test_the_stacks_that_a_commit_can_change(tmp_path, changed, since, stacks):
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com")
    (tmp_path / changed).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / changed).touch()
    for command in ("init", "commit --allow-empty -m first", "add .", "commit -m second"):
        run(*git, *command.split(), cwd=tmp_path)

    assert (
        json.loads(run(GITHUB / "changed-stacks.sh", since, cwd=tmp_path, STACKS="prod, staging\r\n"))
        == stacks
    )


@pytest.mark.parametrize(
    ("found", "call"),
    [("", "POST repos/a/b/issues/7/comments"), ("41\n42\n", "PATCH repos/a/b/issues/comments/41")],
)
def test_there_is_one_comment_for_a_stack(tmp_path, found, call):
    (tmp_path / "gh").write_text(GH)
    (tmp_path / "gh").chmod(0o755)
    (tmp_path / "plan.md").write_text("$(id) `id`\n")
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "GITHUB_REPOSITORY": "a/b", "PULL_REQUEST": "7"}

    output = run(GITHUB / "keep-comment.sh", "prod", tmp_path / "plan.md", FOUND=found, **env)

    assert output == f"{call}\n<!-- gpucluster plan: prod -->\n$(id) `id`\n"
