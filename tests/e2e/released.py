"""The last release, from git history."""

import json
import subprocess
import sys

import pytest

from lab.project import CHECKOUT

RELEASE = "f439570"
_SITE = """
import json, sys
from lab.site.settings import stack_settings
print(json.dumps(stack_settings(sys.argv[1], sys.argv[2:])))
"""


def unpack(folder):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"git cannot give the commit {RELEASE}. Clone the whole history. {archive.stderr!r}")
    subprocess.run(["tar", "x"], cwd=folder, input=archive.stdout, check=True)
    return folder


def lab_settings(cluster, release):
    """As the release knows them. Today's lab may have keys that it would refuse."""
    today = cluster.lab.stack_settings()
    site = [today["kubernetes"]["version"], *today["site"]["registries"]]
    known = json.loads(subprocess.check_output([sys.executable, "-c", _SITE, *site], cwd=release))
    return known | {"ssh": {"user": cluster.lab.ssh_user, "privateKey": cluster.key}}
