"""What a team tries to make: ordinary work, and what reaches beyond the team.

They suit the namespace `research`, with a GPU quota, beside `serving` on a cluster with HAMi.
"""

import json
from pathlib import Path

import yaml

EXAMPLES = Path(__file__).parents[1] / "examples"
GPU = {"limits": {"nvidia.com/gpu": "1", "nvidia.com/gpumem": "1024"}}
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
NFS = {"name": "data", "nfs": {"server": "192.0.2.41", "path": "/tank/volumes"}}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def manifest(api_version, kind, spec, name="try", **metadata):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def container(name="main", **keys):
    return {"name": name, "image": "docker.io/library/busybox:1.37.0", "command": ["sleep", "1d"], **keys}


def pod(metadata=None, main=None, **spec):
    spec = {"containers": [container(**(main or {}))], "terminationGracePeriodSeconds": 0, **spec}
    return manifest("v1", "Pod", spec, **(metadata or {}))


def noted(key, value):
    return pod({"annotations": {key: value}})


def deployment(name="try", kind="Deployment", **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod(**spec)["spec"]}
    return manifest("apps/v1", kind, {"selector": {"matchLabels": {"app": name}}, "template": template}, name)


def job(**spec):
    return manifest("batch/v1", "Job", {"template": {"spec": pod(restartPolicy="Never", **spec)["spec"]}})


def cron_job(**spec):
    return manifest(
        "batch/v1", "CronJob", {"schedule": "@daily", "jobTemplate": {"spec": job(**spec)["spec"]}}
    )


def machine(**spec):
    template = {"spec": {"domain": {"devices": {}}, **spec}}
    return manifest("kubevirt.io/v1", "VirtualMachine", {"runStrategy": "Halted", "template": template})


def claim(metadata=None, **spec):
    return manifest("v1", "PersistentVolumeClaim", CLAIM | spec, **(metadata or {}))


def data_volume(source, **storage):
    return manifest("cdi.kubevirt.io/v1beta1", "DataVolume", {"source": source, "storage": CLAIM | storage})


def service(name="try", **spec):
    return manifest("v1", "Service", {"ports": [{"port": 80}], **spec}, name)


def ingress(host, path="/", **metadata):
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    rule = {"http": {"paths": [{"path": path, "pathType": "Prefix", "backend": backend}]}}
    rules = [rule | ({"host": host} if host else {})]
    return manifest("networking.k8s.io/v1", "Ingress", {"rules": rules}, **metadata)


def example(name):
    return list(yaml.safe_load_all((EXAMPLES / f"{name}.yaml").read_text()))


def visible(value):
    return {"env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": value}]}


def keeping_away(**term):
    terms = [{"topologyKey": "kubernetes.io/hostname", "labelSelector": {}, **term}]
    return pod(affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}})


def secured(**context):
    return pod(main={"securityContext": context})


NETWORKS = "k8s.v1.cni.cncf.io/networks"
SERVINGS_INGRESS = ingress("shop.example.com", name="shop", namespace="serving")

ORDINARY = {
    "a CUDA sidecar": pod(
        runtimeClassName="nvidia",
        containers=[container(resources=GPU), container("sidecar"), container("quiet", **visible("void"))],
    ),
    "own volumes": pod(
        volumes=[
            {"name": "a", "persistentVolumeClaim": {"claimName": "data"}},
            {"name": "b", "emptyDir": {}},
            {"name": "c", "ephemeral": {"volumeClaimTemplate": {"spec": CLAIM}}},
            {"name": "d", "secret": {"secretName": "key"}},
        ]
    ),
    "a pool's taint": pod(tolerations=[{"key": "nvidia.com/gpu", "operator": "Exists"}]),
    "a class that it was given": pod(priorityClassName="urgent"),
    "a pool's class": job(priorityClassName="pool-shared"),
    "spreading its own pods": keeping_away(),
    "a scheduling policy": noted("hami.io/gpu-scheduler-policy", "binpack"),
    "its own networks": noted(NETWORKS, "fast, research/slow@net2"),
    "a VM's networks": noted(NETWORKS, json.dumps([{"name": "fast", "namespace": "research"}])),
    "a GPU Deployment": deployment(main={"resources": GPU}),
    "a CronJob": cron_job(),
    "a VM": example("vms/one-gpu")[0],
    "a claim": claim(),
    "an import": data_volume({"registry": {"url": "docker://quay.io/containerdisks/ubuntu:24.04"}}),
    "a clone of its own": data_volume({"pvc": {"namespace": "research", "name": "data"}}),
    "a name outside": service(type="ExternalName", externalName="db.example.com"),
    "an Ingress": ingress("notebooks.example.com"),
    **{f"the NCCL example's {item['kind']}": item for item in example("pods/nccl-two-nodes")},
    "the NCCL example's pod": manifest(
        "v1",
        "Pod",
        example("pods/nccl-two-nodes")[-1]["spec"]["template"]["spec"],
        labels={"hami.io/webhook": "ignore"},
    ),
}

# With the words by which the refusal names it.
BEYOND = [
    (pod(volumes=[NFS]), "the nfs volume data"),
    (pod(volumes=[{"name": "data", "csi": {"driver": "org.democratic-csi.nas"}}]), "the csi volume data"),
    (deployment(kind="DaemonSet", volumes=[NFS]), "the nfs volume data"),
    (cron_job(volumes=[NFS]), "the nfs volume data"),
    (claim(volumeName="pvc-of-serving"), "volumeName"),
    (claim(selector={"matchLabels": {"team": "serving"}}), "selector"),
    (claim({"annotations": {"volume.kubernetes.io/selected-node": "cp-1"}}), "selected-node=cp-1"),
    (data_volume({"blank": {}}, volumeName="pvc-of-serving"), "volumeName"),
    (data_volume({"pvc": {"namespace": "serving", "name": "data"}}), "a source in the namespace serving"),
    (
        data_volume({"snapshot": {"namespace": "serving", "name": "data"}}),
        "a source in the namespace serving",
    ),
    (pod(priorityClassName="system-cluster-critical"), "the priority class system-cluster-critical"),
    (job(priorityClassName="system-node-critical"), "the priority class system-node-critical"),
    (machine(priorityClassName="system-node-critical"), "the priority class system-node-critical"),
    (pod(nodeName="cp-1"), "nodeName"),
    (pod(tolerations=[{"operator": "Exists"}]), "the toleration of every taint"),
    (
        machine(tolerations=[{"key": CONTROL_PLANE, "operator": "Exists"}]),
        f"the toleration of {CONTROL_PLANE}",
    ),
    (keeping_away(namespaceSelector={}), "podAntiAffinity"),
    (keeping_away(namespaces=["serving"]), "podAntiAffinity"),
    (deployment(main={"livenessProbe": {"httpGet": {"host": "192.0.2.9", "port": 80}}}), "a host in a probe"),
    (noted(NETWORKS, "fast,serving/fast"), "serving/fast"),
    (noted(NETWORKS, json.dumps([{"name": "fast", "namespace": "serving"}])), NETWORKS),
    (noted("v1.multus-cni.io/default-network", "serving/fast"), "default-network=serving/fast"),
    (
        pod(
            runtimeClassName="nvidia",
            containers=[container(resources=GPU), container("more", **visible("all"))],
        ),
        "NVIDIA_VISIBLE_DEVICES in the container more",
    ),
    (pod(initContainers=[container("first", **visible("0"))]), "in the container first"),
    (
        pod(
            main={"volumeMounts": [{"name": "a", "mountPath": "/run//nvidia-container-devices/all"}]},
            volumes=[{"name": "a", "emptyDir": {}}],
        ),
        "a mount under /var/run/nvidia-container-devices",
    ),
    (noted("cdi.k8s.io/cards", "nvidia.com/gpu=all"), "the annotation cdi.k8s.io/cards"),
    (noted("nvidia.cdi.k8s.io/container.main", "nvidia.com/gpu=all"), "the annotation nvidia.cdi.k8s.io"),
    (job(runtimeClassName="nvidia-cdi"), "the runtime class nvidia-cdi"),
    (pod({"labels": {"hami.io/webhook": "ignore"}}, {"resources": GPU}), "the label hami.io/webhook"),
    (pod(main={"resources": GPU}, schedulerName="mine"), "the scheduler mine"),
    (job(main={"resources": GPU, "env": [{"name": "CUDA_DISABLE_CONTROL", "value": "1"}]}), "CUDA_DISABLE"),
    (noted("hami.io/vgpu-devices-to-allocate", "GPU-0,NVIDIA,0,0:;"), "hami.io/vgpu-devices-to-allocate"),
    (service(externalIPs=["192.0.2.9"]), "the external IP 192.0.2.9"),
    (
        service(type="ExternalName", externalName="db.serving.svc.cluster.local"),
        "the externalName db.serving",
    ),
    (ingress("shop.example.com", "/pay"), "the host shop.example.com"),
    (ingress("*.example.com"), "the host *.example.com"),
    (ingress(None), "host"),
    (ingress("a.example.com", "/`)"), "a backtick"),
    (
        ingress(
            "a.example.com", annotations={"nginx.ingress.kubernetes.io/server-alias": "shop.example.com"}
        ),
        "server-alias",
    ),
    (
        ingress(
            "a.example.com",
            annotations={"traefik.ingress.kubernetes.io/router.Middlewares": "other-login@kubernetescrd"},
        ),
        "another team's login or certificate",
    ),
]

GATEWAY = secured(capabilities={"add": ["NET_ADMIN"]})
BEYOND_THE_GATEWAY = [
    (secured(privileged=True), "privileged in main"),
    (secured(capabilities={"add": ["NET_ADMIN", "SYS_ADMIN"]}), "an added capability in main"),
    (secured(seccompProfile={"type": "Unconfined"}), "seccompProfile in main"),
    (secured(appArmorProfile={"type": "Unconfined"}), "appArmorProfile in main"),
    (secured(seLinuxOptions={"type": "spc_t"}), "seLinuxOptions in main"),
    (pod(securityContext={"sysctls": [{"name": "kernel.msgmax", "value": "1"}]}), "a sysctl in the pod"),
    (pod(hostNetwork=True), "hostNetwork"),
    (pod(hostPID=True), "hostPID"),
    (pod(volumes=[{"name": "root", "hostPath": {"path": "/"}}]), "the hostPath volume root"),
    (pod(main={"ports": [{"containerPort": 80, "hostPort": 80}]}), "a hostPort in main"),
]
