"""A cluster of one control plane and four workers in the lab: built, rerun, and given one more worker."""

import json
import time
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from components.config.loading.load import load_settings
from lab.cluster import Cluster, eventually
from lab.errors import LabError
from lab.site import HostSpec, Lab
from lab.site.settings import merged

from . import projects
from .bare import BareCluster
from .figures import Samples, in_turns, of_side, report, seconds, show_profile, spread
from .playbook import Playbook
from .processes import UP, watch

WORKERS = ["cpu-1", "cpu-2", "cpu-3", "cpu-4"]
HOSTS = [HostSpec(name) for name in ("cp-1", *WORKERS)]
_MAIN_STEPS = (
    "edit",
    "identity",
    "cp-1-prepare",
    "cp-1-member",
    "flannel",
    "cpu-4-member",
    "local-path-provisioner",
    "labels",
    "verify",
)


def run(folder: Path, rounds: int) -> None:
    samples = in_turns(rounds, {"gpucluster": _ours, "bare": _bare})
    ours, bare = of_side(samples, "gpucluster"), of_side(samples, "bare")
    report("First `up`, against bare with a name look-up", ours["build"], bare["proven"])
    report("First `up`, against bare without it", ours["build"], bare["build"])
    _show_timeline(of_side(ours, "build"))
    unchanged = of_side(ours, "unchanged")
    both = [sum(pair) for pair in zip(bare["add"], unchanged["ours s"], strict=True)]
    report("One more worker, against bare plus an unchanged `up`", ours["add"], both)
    extra = [one - other for one, other in zip(ours["add"], both, strict=True)]
    print(f"  more by {spread(extra, 1)} s")
    report("Unchanged `up`", unchanged["ours s"], unchanged["trivial s"])
    show_profile({side: of_side(unchanged, side) for side in ("ours", "trivial")})
    report("Ansible, against an `up` that reruns every step", ours["ansible"], ours["rerun"])
    _show_timeline(of_side(ours, "rerun"))
    report("Ansible, against `gpucluster check`", ours["ansible"], ours["check"])


def _pools(cluster: Cluster, workers: Sequence[str], generation: int = 0) -> dict[str, Any]:
    def nodes(*names: str) -> dict[str, Any]:
        return {name: node | {"generation": generation} for name, node in cluster.nodes(*names).items()}

    return {
        "pools": {
            "control": {"role": "control-plane", "nodes": nodes("cp-1")},
            "cpu": {"nodes": nodes(*workers)},
        }
    }


def _ours() -> dict[str, float]:
    with Lab(HOSTS) as lab:
        cluster = Cluster(lab)
        cluster.configure(_pools(cluster, WORKERS))
        readings = _timeline(cluster, "build", "created")
        cluster.fetch_kubeconfig()
        _come_to_rest(cluster)
        readings |= _unchanged(cluster)

        cluster.configure(_pools(cluster, WORKERS, generation=1))
        readings |= _timeline(cluster, "rerun", "modified")
        readings["check"] = seconds(partial(cluster.gpucluster, "check", "--stack", cluster.stack))
        readings["ansible"] = seconds(Playbook(cluster, lab.hosts["cp-1"].address).run)

        lab.add(HostSpec("cpu-5"))
        cluster.configure(_pools(cluster, [*WORKERS, "cpu-5"], generation=1))
        return readings | {"add": seconds(partial(cluster.pulumi, *UP))}


def _timeline(cluster: Cluster, run_name: str, stamp: str) -> dict[str, float]:
    """The time of an `up`, and when its main steps ended, by the state's time stamp of this name."""
    started = time.time()
    took = seconds(partial(cluster.pulumi, *UP))
    ended = {
        item["urn"].rpartition("::")[2]: datetime.fromisoformat(item[stamp][:19] + "+00:00").timestamp()
        for item in _resources(cluster)
        if stamp in item
    }
    steps = {f"{run_name} {name}": ended[name] - started for name in _MAIN_STEPS if ended[name] > started}
    return {run_name: took} | steps


def _show_timeline(steps: Samples) -> None:
    print(f"  done after: {', '.join(f'{step} {median(values):.0f}' for step, values in steps.items())} s")


def _unchanged(cluster: Cluster) -> dict[str, float]:
    def logins() -> list[str]:
        return [
            host.run("journalctl --unit=ssh | grep -c Accepted").stdout for host in cluster.lab.hosts.values()
        ]

    # The stack and its default provider come by themselves.
    trivial = projects.of_trivial_resources(cluster.lab.work_dir / "trivial", len(_resources(cluster)) - 2)
    trivial.up()
    before, argv = logins(), [str(cluster.toolchain.pulumi), *UP, "--expect-no-changes"]
    sides = {"ours": partial(watch, cluster, argv), "trivial": partial(watch, trivial, argv)}
    samples = in_turns(3, sides)
    if logins() != before:
        raise LabError("An unchanged `up` opened an SSH connection.")
    return {f"unchanged {name}": median(values) for name, values in samples.items()}


def _bare() -> dict[str, float]:
    with Lab(HOSTS) as lab:
        client = Cluster(lab)
        bare = BareCluster(client, load_settings(merged(lab.stack_settings(), _pools(client, WORKERS))).stack)
        build = seconds(bare.build)
        readings = {"build": build, "proven": build + seconds(bare.look_up)}
        _come_to_rest(client)
        return readings | {"add": seconds(partial(bare.add, lab.add(HostSpec("cpu-5"))))}


def _resources(cluster: Cluster) -> list[Any]:
    return list(json.loads(cluster.pulumi("stack", "export").stdout)["deployment"]["resources"])


def _come_to_rest(cluster: Cluster) -> None:
    def phases() -> set[str]:
        return {pod["status"]["phase"] for pod in cluster.get("pods", "--all-namespaces")["items"]}

    eventually(lambda: phases() <= {"Running", "Succeeded"}, "all pods to run")
