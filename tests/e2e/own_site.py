"""A site's own charts and manifests, on a real API server with the real Helm.

`Site.up` stands in for Pulumi's engine. No controller runs, so the tests write what controllers would.
"""

import json
import os
import shutil
import subprocess
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
import yaml
from pydantic import SecretStr

from components.kube.client import ApiClient
from components.kube.downloads import SourceError
from components.kube.feature import Made
from components.kube.own import installed, marks
from components.kube.own.releases import own_releases
from components.kube.own.review import review
from components.verification.own_add_ons import own_drift
from lab.build import kubernetes

from ..unit.stacks import stack_of
from .loopback import api_server
from .own_add_ons import CHART, MANIFEST, write_files

RECEIPTS = "/api/v1/namespaces/kube-system/configmaps"
SECRET = 'a "b" \\ {{ .Values }} ${gpucluster.token} <\n\u00e9\U0001f600\x85"'
DATABASE = """\
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: NAME}
spec:
  replicas: 1
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: db, ports: [{containerPort: 5432}]}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
"""
WIDGET = "apiVersion: site.example.com/v1\nkind: Widget\nmetadata: {name: extra, namespace: site}\n"


class Site:
    def __init__(self, kubeconfig):
        self.api, self.settings, self.receipts = ApiClient(kubeconfig), {}, []

    def review(self, act=False, **settings):
        stack = stack_of(**(self.settings | settings))
        return review(self.api, stack, own_releases(stack), Made(), act)

    def refusal(self, **settings):
        with pytest.raises(SourceError) as refused:
            self.review(**settings)
        return str(refused.value)

    def up(self, **settings):
        self.settings |= settings
        found = self.review(act=True)
        for name in TopologicalSorter(found.after).static_order():
            release = found.wanted[name].release
            crds = [item.body["metadata"]["name"] for item in found.wanted[name].rendering.crds]
            metadata = {
                "name": installed.receipt_name(name),
                "labels": {installed.RECEIPT_LABEL: release.name},
            }
            data = installed.receipt_data(name, release.name, release.title, crds, [])
            self.api.delete(f"{RECEIPTS}/{metadata['name']}")
            self.api.post(RECEIPTS, {"metadata": metadata, "data": data})
            chart = release.chart
            options = [f"--description={found.descriptions[name]}", "--values=-", "--reset-values"]
            options += ["--wait"] * release.only_defines
            values = json.dumps(chart.values, default=SecretStr.get_secret_value, ensure_ascii=True)
            values = yaml.safe_dump(json.loads(values))
            self.helm(
                chart.namespace,
                "upgrade",
                "--install",
                chart.release,
                chart.pin.source,
                *options,
                input=values,
            )
            marks.note_own(self.api, release)
            marks.note_worked(self.api, release)
        for receipt in installed.receipts(self.api):
            if receipt["release"] not in found.wanted:
                namespace, release = receipt["release"].split("/")
                self.helm(namespace, "uninstall", release)
                self.api.delete(f"{RECEIPTS}/{installed.receipt_name(receipt['release'])}")
        self.receipts = installed.receipts(self.api)
        return found

    def drift(self):
        urn, kind = f"{installed.COMPONENT}$", "kubernetes:core/v1:ConfigMap"
        state = [{"urn": urn, "type": kind, "inputs": {"data": data}} for data in self.receipts]
        return [line.partition(". Run")[0] for line in own_drift(self.api, state)]

    def helm(self, namespace, *arguments, input=""):
        self._run("helm", f"--namespace={namespace}", *arguments, input=input)

    def kubectl(self, command, input=""):
        return self._run(kubernetes.kubectl(), "--cache-dir=cache", *command.split(), input=input)

    def claim(self, name, namespace="default", **metadata):
        spec = {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1"}},
            "volumeName": name,
        }
        path = f"/api/v1/namespaces/{namespace}/persistentvolumeclaims"
        self.api.post(path, {"metadata": {"name": name, **metadata}, "spec": spec})
        return f"{path}/{name}"

    def _run(self, *argv, input):
        result = subprocess.run(argv, input=input, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Each test leaves these settings, files and objects as it found them."""
    folder = tmp_path_factory.mktemp("site")
    with api_server(folder) as kubeconfig, pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        Path("kubeconfig").write_text(kubeconfig)
        patch.setenv("KUBECONFIG", str(folder / "kubeconfig"))
        patch.setenv("PATH", os.pathsep.join([str(kubernetes.helm().parent), os.environ["PATH"]]))
        write_files(folder / "greeter", CHART)
        write_files(folder, {"site/widgets.yaml": MANIFEST, "site/db.yaml": DATABASE.replace("NAME", "db")})
        site, values = Site(kubeconfig), {"token": SecretStr(SECRET)}
        site.up(charts={"greeter": {"source": "greeter"}}, manifests=[{"source": "site", "values": values}])
        yield site


@pytest.fixture(autouse=True)
def files_put_back(site):
    shutil.copytree("site", "saved")
    settings = dict(site.settings)
    yield
    shutil.rmtree("site")
    Path("saved").rename("site")
    site.settings = settings
