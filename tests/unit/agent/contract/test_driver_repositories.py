import json
from unittest.mock import Mock

import pytest

from components.agent import main
from components.agent.contract.driver_repositories import in_full, shortened
from components.assembly.node_additions import additions_to
from components.nodes.requests.prepare import host_spec

from ...stacks import node_of, stack_of
from ..fake_host import FakeHost

MIRROR = {"apt": {"nvidiaDriver": {"url": "https://apt.example.com/nvidia/"}}}


def spec_of(install="apt", **settings):
    pool = {"gpu": {"device": "l40s", "count": 2, "mode": "hami"}, "driver": {"install": install}}
    stack = stack_of(pools={"all": pool | {"nodes": {"gpu-1": "192.0.2.31"}}}, **settings)
    node = node_of(stack, "gpu-1")
    return host_spec(stack, "lab", node, additions_to(stack, node).host_sections)


def test_the_request_has_no_url_of_nvidias_repositories_and_the_hosts_steps_get_them_all(
    tmp_path, monkeypatch
):
    spec, runner = spec_of(), Mock()
    request = json.dumps(shortened(spec))
    monkeypatch.setattr(main, "Runner", runner)

    main._prepare(FakeHost(tmp_path), json.loads(request))

    assert "/cuda/repos/" not in request
    assert runner.call_args.args[1] == spec
    assert "/cuda/repos/debian13/" in spec["nvidiaDriver"]["repositories"]["debian-13"]["url"]


@pytest.mark.parametrize("settings", [{"site": MIRROR}, {"install": "preinstalled"}])
def test_any_other_source_of_the_driver_is_sent_as_it_is(settings):
    spec = spec_of(**settings)

    assert shortened(spec) == in_full(spec) == spec
