from types import SimpleNamespace

import pytest

from components.agent.actions.fetching import fetch_ahead, fetch_lists
from components.agent.core.step import Step
from components.agent.system import apt, apt_sources

from .. import signing_keys
from ..fake_host import FakeHost


class Driver(Step):
    section = "nvidiaDriver"

    def installs(self):
        return apt.packages(self.host, ["driver=2"])


@pytest.fixture
def host(tmp_path):
    return FakeHost(tmp_path)


def fetch(host):
    fetch_ahead(host, SimpleNamespace(steps=[Driver(host, {"nvidiaDriver": {}})], is_upgrading=False), {})
    return [command for command in host.commands if command.startswith("apt-get install")]


def test_packages_go_into_the_hosts_own_cache_and_none_is_installed(host):
    trial, download = fetch(host)

    assert "--simulate" in trial and download.endswith("driver=2")
    assert f"--download-only -o Dir::Cache::Archives={host.path('/var/cache/apt/archives')}" in download


def test_a_host_that_has_its_packages_runs_no_apt(host):
    host.add_package("driver", "2")

    assert fetch(host) == host.commands == []


def test_a_failure_is_only_a_warning(host, capfd):
    host.answer("apt-get install", status=100, stderr="E: Failed to fetch")

    fetch(host)

    assert "warning: its packages could not be downloaded" in capfd.readouterr().out


def before_the_cordon(host, monkeypatch, key, is_upgrading=True):
    monkeypatch.setattr(apt_sources, "download", lambda *_: key)
    source = {"url": "https://example.com/v1.36/", "keyUrl": "https://example.com/key"}
    spec = {"kubernetes": {"version": "1.36.5", "repository": source}}
    fetch_lists(host, SimpleNamespace(spec=spec, is_upgrading=is_upgrading))
    return [command.split(" -")[0] for command in host.commands]


def test_an_upgrade_reads_the_new_repository_once_and_installs_nothing_early(host, monkeypatch):
    assert before_the_cordon(host, monkeypatch, signing_keys.key("k"), is_upgrading=False) == []
    assert before_the_cordon(host, monkeypatch, signing_keys.key("k")) == ["apt-get update"]
    assert "v1.36" in host.read(f"{apt_sources.SOURCES_DIR}/gpucluster-kubernetes.list")

    apt.install(host, ["kubeadm"])
    assert sum(command.startswith("apt-get update") for command in host.commands) == 1


def test_a_repository_without_a_key_is_left_for_the_change_to_report(host, monkeypatch):
    assert before_the_cordon(host, monkeypatch, b"<html>") == []
    assert not host.exists(f"{apt_sources.SOURCES_DIR}/gpucluster-kubernetes.list")
