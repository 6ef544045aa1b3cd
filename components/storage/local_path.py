"""The default StorageClass: folders on the disk of the node that a pod lands on."""

from ..config.stack import Stack
from ..config.versions import BUSYBOX_IMAGE
from ..kube.addon import Chart, chart_for, controller_tolerations
from ..kube.feature import Feature, Target
from ..outputs import StorageClassInfo

NAMESPACE = "local-path-storage"


def local_path_chart(stack: Stack) -> Chart:
    repository, _, tag = BUSYBOX_IMAGE.rpartition(":")
    values = {
        "storageClass": {"name": "local-path", "defaultClass": True},
        "helperImage": {"repository": repository, "tag": tag},
        "tolerations": controller_tolerations(stack),
    }
    return chart_for(stack, "localPath", "local-path-provisioner", NAMESPACE, values)


def storage_classes(stack: Stack) -> dict[str, StorageClassInfo]:
    made = local_path_chart(stack).values.get("storageClass") or {}
    if stack.addons.local_path.enabled is False or made.get("create") is False:
        return {}
    info = StorageClassInfo(access_mode="ReadWriteOnce", default=bool(made.get("defaultClass")))
    return {made.get("name") or "local-path": info}


class LocalPath(Feature):
    def __init__(self, stack: Stack, target: Target) -> None:
        super().__init__("gpucluster:storage:LocalPath", "local-path", target)
        self.install(local_path_chart(stack), self.namespace(NAMESPACE))
        self.register_outputs({})
