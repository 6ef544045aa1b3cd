"""A StorageClass of folders on the disk of the node that a pod lands on."""

from typing import Any

from ..config.classes import LOCAL_PATH_RELEASE, default_class, local_class
from ..config.stack import Stack
from ..config.versions import BUSYBOX_IMAGE
from ..kube.addon import Chart, chart_for, controller_tolerations
from ..kube.feature import Feature, Target

NAMESPACE = "local-path-storage"


def local_path_chart(stack: Stack) -> Chart:
    repository, _, tag = BUSYBOX_IMAGE.rpartition(":")
    values: dict[str, Any] = {
        "storageClass": {"name": "local-path", "defaultClass": default_class(stack) == local_class(stack)},
        "helperImage": {"repository": repository, "tag": tag},
        "tolerations": controller_tolerations(stack),
    }
    if folder := stack.storage.local_path_folder:
        values["nodePathMap"] = [{"node": "DEFAULT_PATH_FOR_NON_LISTED_NODES", "paths": [folder]}]
    return chart_for(stack, "localPath", LOCAL_PATH_RELEASE, NAMESPACE, values)


class LocalPath(Feature):
    def __init__(self, stack: Stack, target: Target) -> None:
        super().__init__("gpucluster:storage:LocalPath", "local-path", target)
        self.install(local_path_chart(stack), self.namespace(NAMESPACE))
        self.register_outputs({})
