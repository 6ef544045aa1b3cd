"""Renews a control plane's certificates before they expire. A timer runs this."""

import json
from functools import partial

from ..contract.host_spec import HostSpec
from ..core.errors import Refusal
from ..core.host import STATE_DIR, Host
from ..core.report import say
from ..kubernetes import control_plane
from ..kubernetes.slots import Slots
from ..system import containers

_UNFINISHED = f"{STATE_DIR}/renewal-unfinished"
# These read their certificates only at startup, so they must restart. etcd reads its certificates at each new
# connection, so a renewal never risks the quorum.
_READ_THEM_ONCE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
_LONGEST_RENEWAL = 20 * 60


def seconds_left(host: Host) -> int:
    """The seconds until the first of the certificates expires."""
    report = host.run("kubeadm", "certs", "check-expiration", "--output=json")
    listed = json.loads(report[report.index("{") :])["certificates"]
    return min(int(entry["residualTime"]) for entry in listed if not entry.get("missing"))


def renew_if_due(host: Host, spec: HostSpec) -> None:
    if not host.exists(_UNFINISHED) and seconds_left(host) > spec["certificates"]["renewWithinSeconds"]:
        return
    slots = Slots(host, spec["node"]["name"], control_plane=True)
    with slots.turn("new certificates", {"maxUnavailable": 1}, _LONGEST_RENEWAL):
        say(host, "renew the certificates")
        host.write(_UNFINISHED, "")
        host.run("kubeadm", "certs", "renew", "all")
        for name in _READ_THEM_ONCE:
            _restart(host, name, spec["node"]["name"])
        control_plane.require_api(host, spec["node"]["address"], timeout=240)
        host.remove(_UNFINISHED)
        say(host, "the certificates are renewed")


def _restart(host: Host, name: str, node: str) -> None:
    running = partial(containers.of_static_pod, host, name, node)
    old = running()
    containers.stop(host, old)
    # With an expired certificate the container has been crashing, so the kubelet may hold it back.
    if not host.wait_for(lambda: bool(running() - old), timeout=control_plane.RESTART_PATIENCE, pause=1):
        raise Refusal(f"{name} did not start with its new certificates. See `journalctl -u kubelet`.")
