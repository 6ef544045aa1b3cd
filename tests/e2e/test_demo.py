"""`make demo` and `make demo-stop`, as a newcomer runs them."""

import subprocess

import pytest

from lab.project import CHECKOUT

from .stories import STORY

pytestmark = STORY


def run(*argv, check=True):
    result = subprocess.run(argv, cwd=CHECKOUT, capture_output=True, text=True)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


@pytest.fixture(scope="module")
def shown():
    try:
        yield run("make", "demo")
    finally:
        run("make", "demo-stop")


def test_it_shows_both_kinds_of_node_and_a_pod_with_its_gpu(shown):
    assert "20 nvidia.com/gpu" in shown
    assert "8 nvidia.com/GH100_H100_SXM5_80GB" in shown
    assert "It ran on l40s-1" in shown and "NVIDIA L40S" in shown


def test_its_tools_work_until_it_is_stopped(shown):
    assert run(".gpucluster/demo/kubectl", "get", "nodes").count(" Ready ") == 3
    run(".gpucluster/demo/pulumi", "preview", "--expect-no-changes")

    assert "has stopped" in run("make", "demo-stop")

    assert "gpucluster" not in run("ip", "netns")
    assert "no demo is running" in run("make", "demo-stop")


def test_where_no_lab_can_run_it_previews_an_example_and_says_why():
    without_privilege = ("unshare", "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh")
    without_privilege += ("setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin")

    shown = run(*without_privilege, "make", "demo")

    assert "no lab can run here" in shown
    assert "l40s-01-member" in shown
