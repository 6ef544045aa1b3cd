"""Makes a prepared host a node, and makes the changes that a node notices."""

from . import control_plane, kubeadm
from .api import as_kubelet
from .errors import Refusal
from .host import Host
from .ownership import check_owner
from .record import PERMIT_PATH, Record, digest, is_member, load_record
from .report import say
from .runner import Runner, stored_spec
from .step import Spec
from .steps.order import STEPS


def become_member(host: Host, spec: Spec) -> None:
    record = load_record(host)
    check_owner(host, record, spec["cluster"], spec["node"]["name"])
    host_spec = stored_spec(host)
    if digest(host_spec) != spec["prepared"]:
        raise Refusal(
            "the host was prepared for other settings. Raise this node's `generation` and run again."
        )
    runner = Runner(host, host_spec, record, STEPS)
    for path, content in spec.get("files", {}).items():
        if host.read(path) != content:
            host.write(path, content)
    if is_member(host, record):
        _update(host, spec, record, runner)
    else:
        _enter(host, spec, record, {**spec["firstLabels"], **spec["labels"], **runner.labels()})
    record.phase = "member"
    record.save(host)
    host.remove(PERMIT_PATH)
    _set_labels(host, record, {**spec["labels"], **runner.labels()})


def _update(host: Host, spec: Spec, record: Record, runner: Runner) -> None:
    if "kubeadm" not in spec:
        runner.restart_what_changed()
        return
    address = spec["node"]["address"]
    # Restarts come last if they can: a kubelet that has just started takes minutes to replace a static pod.
    if not control_plane.is_ready(host, address):
        runner.restart_what_changed()
        control_plane.require_api(host, address)
    control_plane.reconfigure(host, spec, record)
    runner.restart_what_changed()
    control_plane.require_api(host, address)


def _enter(host: Host, spec: Spec, record: Record, labels: Spec) -> None:
    is_control_plane = "kubeadm" in spec
    founds = is_control_plane and host.read(PERMIT_PATH) == record.authority
    if not founds:
        kubeadm.check_way_in(host, is_control_plane)
    resuming = record.phase == "joining"
    registration = kubeadm.registration_of(spec, labels, resuming)
    record.phase = "joining"
    record.save(host)
    if is_control_plane:
        kubeadm.install_identity(host)
    if founds:
        say(host, "start the cluster")
        kubeadm.init(host, spec, registration)
    else:
        say(host, "join the cluster")
        kubeadm.join(host, spec, registration, resuming)
    if is_control_plane:
        control_plane.require_api(host, spec["node"]["address"], timeout=240)
        record.control_plane = control_plane.digests(spec)


def _set_labels(host: Host, record: Record, labels: Spec) -> None:
    """A node may label itself, so the labels that start a GPU plugin appear only once the host is ready."""
    api, path = as_kubelet(host), f"/api/v1/nodes/{record.node}"
    answer = api.await_status(path, 200, timeout=60)
    if answer.status == 404:
        raise Refusal("the cluster has no Node of this name. Run `systemctl restart kubelet` on the host.")
    if answer.status == 200:
        present = answer.json()["metadata"].get("labels", {})
        wanted = dict.fromkeys(record.labels) | dict(labels)
        changes = {key: value for key, value in wanted.items() if present.get(key) != value}
        if changes:
            say(host, f"labels: {', '.join(sorted(changes))}")
            answer = api.ask("PATCH", path, {"metadata": {"labels": changes}})
    if answer.status != 200:
        raise Refusal(
            f"this node cannot reach the API ({answer}). Nothing was reset. Check the control plane."
        )
    record.labels = sorted(labels)
    record.save(host)
