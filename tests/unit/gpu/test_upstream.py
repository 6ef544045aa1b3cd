"""Helm ignores a wrong key silently, so ours are compared with the pinned charts' own."""

import json

import jsonschema
import pytest

from components.config.versions import OPERATOR_DRIVER
from components.gpu.hami import hami_chart
from components.offline import contents
from tests.shared_data import shared

from ..upstream import defaults_of, unknown_keys
from .stacks import charts_of, examples, pool, stack_of, values


@pytest.mark.parametrize("name", examples())
def test_every_value_is_a_key_of_the_pinned_chart(name):
    charts = contents.charts(examples()[name])
    assert [key for c in charts for key in unknown_keys(c.values, defaults_of(c), c.pin.name)] == []


def test_a_key_that_upstream_dropped_is_caught():
    chart = hami_chart(
        stack_of({"a": pool()}, addons=values("hami", "scheduler.kubeScheduler.imageTag", "v1"))
    )
    assert list(unknown_keys(chart.values, defaults_of(chart), "hami")) == [
        "hami.scheduler.kubeScheduler.imageTag"
    ]


def test_the_operators_values_fit_the_cluster_policys_schema():
    crd = json.loads(shared("upstream/crds/clusterpolicies.nvidia.com.json").read_text())
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    charts = [c for stack in examples().values() for c in charts_of(stack) if c.pin.name == "gpu-operator"]
    assert charts
    for chart in charts:
        jsonschema.validate(chart.values, {"properties": schema["properties"]})


def test_the_pinned_driver_container_is_the_charts_own():
    operator, _ = charts_of(stack_of({"a": pool()}))
    assert defaults_of(operator)["driver"]["version"] == OPERATOR_DRIVER
