import re
from pathlib import Path

from typer.testing import CliRunner

from components.cli.main import app


def test_the_version_is_the_newest_in_the_changelog():
    changelog = (Path(__file__).parents[3] / "CHANGELOG.md").read_text()
    newest = re.findall(r"^## (\S+)", changelog, re.MULTILINE)[0]

    result = CliRunner().invoke(app, ["--version"])

    assert (result.exit_code, result.stdout) == (0, f"gpucluster {newest}\n")
