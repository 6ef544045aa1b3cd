import json
import re

import pytest

from components.agent.actions import vitals
from components.agent.health import metrics as health_metrics
from components.agent.kubernetes.api import Answer, Endpoint
from components.assembly.node_additions import additions_to
from components.config.loading.load import load_settings
from components.gpu.operator import operator_chart
from components.monitoring.dashboard import dashboard
from components.monitoring.rules import RULES
from components.nodes.requests.prepare import host_spec

from ..agent.fake_host import FakeHost
from ..config.files import ONE_NODE, findings
from ..engine import example, run

# From cmd/scheduler/metrics.go and cmd/vGPUmonitor/metrics.go of HAMi 2.10.0, by the job that gets them.
HAMI = {
    "gpucluster-hami": {"hami_gpu_memory_allocated_bytes", "hami_gpu_memory_limit_bytes"},
    "gpucluster-hami-pods": {"hami_vgpu_memory_used_bytes"},
}
SETTINGS = {
    "monitoring": {
        "prometheus": "existing",
        "labels": {"release": "ours"},
        "url": "http://prometheus.example.com",
    },
    "pools": {
        "gpu": {"role": "control-plane", "gpu": {"device": "l40s", "count": 2}, "nodes": {"a": "192.0.2.1"}},
        "nas": {"role": "storage", "zfs": {"disks": ["/dev/disk/by-id/x"]}, "nodes": {"b": "192.0.2.2"}},
    },
}
STACK = load_settings(SETTINGS).stack


@pytest.fixture
def written(tmp_path, monkeypatch):
    """What the two hosts write. One card has fallen off the bus."""
    pod = {
        "spec": {"nodeName": "a", "containers": [{"resources": {"limits": {"nvidia.com/gpu": "1"}}}]},
        "status": {},
        "metadata": {"namespace": "team"},
    }
    answer = {"metadata": {}, "status": {"allocatable": {"nvidia.com/gpu": "10"}}, "items": [pod]}
    monkeypatch.setattr(Endpoint, "ask", lambda *_: Answer(200, json.dumps(answer)))
    figures = {}
    for node in STACK.nodes:
        host = FakeHost(tmp_path / node.name, {"/var/lib/gpucluster/last-backup": ""})
        host.answer("kubeadm certs", json.dumps({"certificates": [{"residualTime": 60}]}))
        host.answer("zfs list", "90\t10\n")
        for slot, config in (("01", b"\xde\x10"), ("02", b"\xff\xff")):
            for name, content in {
                "vendor": "0x10de",
                "device": "0x26b9",
                "class": "0x030200",
                "config": config,
            }.items():
                host.write(f"/sys/bus/pci/devices/0000:{slot}:00.0/{name}", content)
            host.link(f"/sys/bus/pci/devices/0000:{slot}:00.0/driver", "../../drivers/nvidia")
        vitals.write_metrics(host, host_spec(STACK, "prod", node, additions_to(STACK, node).host_sections))
        text = host.read(f"{vitals.METRICS_DIR}/{vitals.METRICS_FILE}")
        figures |= {
            name: int(value) for name, value in re.findall(r"^(\w+)\{.*\} (\d+)$", text, re.MULTILINE)
        }
    return figures


def test_a_host_writes_what_it_finds(written):
    names = (
        "gpus_expected",
        "gpus_present",
        "devices_promised",
        "devices_offered",
        "devices_requested",
        "zfs_used_bytes",
    )
    assert [written[f"gpucluster_{name}"] for name in names] == [2, 1, 20, 10, 1, 90]


def test_every_metric_in_use_is_one_that_an_exporter_is_set_to_emit(written, offline):
    counters = operator_chart(STACK, {}).values["dcgmExporter"]["config"]["data"]
    rows = [line.split(",") for line in counters.splitlines()]
    jobs = {name for name, kind in run(SETTINGS).inputs if kind.endswith(":PodMonitor")}
    used = set(re.findall(r"\b(?:DCGM|hami|gpucluster)_\w+", json.dumps([RULES, dashboard()])))

    assert {len(row) for row in rows} == {3} and jobs == {"gpucluster-hosts", "gpucluster-dcgm", *HAMI}
    assert len(used) > 20
    assert used - {*health_metrics.METRICS, vitals.TEAM_CARDS} <= {
        *written,
        *(row[0] for row in rows),
        *(name for names in HAMI.values() for name in names),
    }


def test_an_existing_prometheus_gets_labelled_objects_and_no_second_one(offline):
    engine = run(SETTINGS)

    theirs = [inputs for (_, kind), inputs in engine.inputs.items() if "monitoring.coreos.com" in kind]
    assert [inputs["metadata"]["labels"] for inputs in theirs] == [{"release": "ours"}] * 5
    assert not any(name.endswith(".prometheus") for name, _ in engine.inputs)
    assert engine.outputs.prometheus_url == "http://prometheus.example.com"


def test_turning_it_off_keeps_the_samples(offline):
    engine = run(example("mixed"))
    claims = [name for name, kind in engine.inputs if kind.endswith(":PersistentVolumeClaim")]
    assert claims and all(
        engine.options[name].retain_on_delete for name in (*claims, "gpucluster-monitoring")
    )


def test_a_key_of_the_other_choice_is_refused():
    assert findings(ONE_NODE + "monitoring: {prometheus: existing, size: 1Gi}") == [
        "monitoring.size: this is for `prometheus: install`. Take it out."
    ]
