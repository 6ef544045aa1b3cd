"""Manifests for stacks that are never applied, with the traits of upstream's that we must mend."""

import yaml

from lab.simulated import publish

SOURCES = {
    **{key: {"source": f"manifests/{key}-operator.yaml"} for key in ("kubevirt", "cdi")},
    **{key: {"source": f"manifests/{key}.yaml"} for key in ("multus", "ovsCni")},
}


def _object(kind, name, **body):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "kube-system"}, **body}


def _daemon_set(name):
    def container(job):
        return {
            "name": job,
            "image": f"example.com/{name}:latest",
            "resources": {"limits": {"memory": "50Mi"}},
        }

    pod = {"initContainers": [container("install")], "containers": [container("run")], "tolerations": []}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return _object("DaemonSet", name, apiVersion="apps/v1", spec=spec)


def write_manifests(folder):
    publish(folder)
    config = _object("ConfigMap", "multus-daemon-config", data={"daemon-config.json": '{"chrootDir": "/x"}'})
    for key, more in {"multus": [config], "ovsCni": []}.items():
        objects = [_object("ServiceAccount", key.lower()), *more, _daemon_set(key.lower())]
        (folder / f"manifests/{key}.yaml").write_text(yaml.safe_dump_all(objects))
