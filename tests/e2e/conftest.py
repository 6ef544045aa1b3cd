import os

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    _fail_skipped_tier(report)
    if report.failed and item.get_closest_marker("story"):
        item.parent.failed_chapter = item.name
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    _fail_skipped_tier(report)
    return report


def _fail_skipped_tier(report):
    """Only the reference data from outside the checkout may be absent in CI."""
    if (
        report.skipped
        and os.environ.get("GPUCLUSTER_REQUIRE_LAB")
        and "../shared" not in str(report.longrepr)
    ):
        report.outcome = "failed"
        report.longrepr = f"A tier was skipped: {report.longrepr[-1]}"


def pytest_configure(config):
    config.addinivalue_line("markers", "story: the module's tests run in order, each on what the last left")
    config.addinivalue_line("markers", "long: in `make e2e-long`, as it does not fit into CI's time")


def pytest_runtest_setup(item):
    if failed := getattr(item.parent, "failed_chapter", None):
        pytest.fail(f"not run, as {failed} failed", pytrace=False)
