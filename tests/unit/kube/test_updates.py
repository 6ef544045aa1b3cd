import asyncio
from types import SimpleNamespace
from unittest.mock import Mock

import pulumi
import pytest

from components.kube import updates
from components.kube.updates import ANNOTATION, Updates

from ..agent.fake_api import merged

KUBEVIRT = ("kubernetes:kubevirt.io/v1:KubeVirt", "kubevirt-config")


class ConfigMaps:
    stored = None

    def find(self, _path):
        return self.stored

    def post(self, _path, body):
        self.stored = body

    def patch(self, _path, body):
        self.stored = merged(self.stored, body)


@pytest.fixture
def run(monkeypatch):
    """One run, in which these hooks of KubeVirt's object are called. Gives two objects' annotations."""
    api = ConfigMaps()
    monkeypatch.setattr(updates, "ApiClient", Mock(return_value=api))
    monkeypatch.setattr(pulumi, "ResourceHook", lambda _, callback: callback)
    monkeypatch.setattr(pulumi, "ResourceHookBinding", dict)

    async def program(moments):
        noted = Updates("", pulumi.Output.from_input("kubeconfig"))
        found = [await noted.annotate(*target, {}).future() for target in (KUBEVIRT, (KUBEVIRT[0], "other"))]
        for moment in moments:
            await noted.hooks[moment][0](SimpleNamespace(type=KUBEVIRT[0], name=KUBEVIRT[1]))
        return found

    return lambda *moments: asyncio.run(program(moments))


def test_an_update_that_ends_leaves_no_trace(run):
    assert run("before_update", "after_update") == run() == [{}, {}]


def test_each_update_that_was_cut_short_changes_its_objects_input_once(run):
    run("before_update")

    assert run() == run("before_update") == [{ANNOTATION: "1"}, {}]
    assert run("before_update", "after_update") == run() == [{ANNOTATION: "2"}, {}]
