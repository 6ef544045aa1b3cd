"""Whose objects a site's own charts and manifests may take, and in which order they come."""

import json
from pathlib import Path

import pytest
from pydantic import SecretStr

from components.config.add_ons.record import Pin
from components.kube.charts import Chart
from components.kube.downloads import SourceError
from components.kube.feature import Made
from components.kube.own import installed, marks
from components.kube.own.kinds import Kinds
from components.kube.own.releases import own_releases
from components.kube.own.review import review
from components.nodes.tasks.own_add_ons import faults
from lab.site import why_no_lab

from ..unit.stacks import stack_of
from .own_add_ons import CHART, write_files
from .own_site import DATABASE, SECRET, WIDGET
from .own_site import files_put_back as files_put_back
from .own_site import site as site

pytestmark = pytest.mark.skipif(bool(why_no_lab()), reason=f"no lab: {why_no_lab()}")


def test_a_value_reaches_its_object_as_text(site):
    template = "--output=go-template={{.data.token|base64decode}}"

    assert site.kubectl(f"-n site get secret login {template}") == f"Bearer {SECRET}"


def test_an_existing_object_is_taken_only_with_the_annotation_that_the_refusal_gives(site):
    site.kubectl("create configmap theirs --from-literal=a=old")
    Path("site/new.yaml").write_text(
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {a: new}}"
    )

    site.kubectl(site.refusal().split("`kubectl")[1].partition("`")[0])
    site.up()

    assert site.kubectl("get configmap theirs -ojsonpath={.data.a}") == "new"
    Path("site/new.yaml").unlink()
    site.up()
    assert "theirs" not in site.kubectl("get configmaps")


def test_our_object_is_never_taken(site):
    site.kubectl("create configmap ours --from-literal=a=b --field-manager=gpucluster")
    site.kubectl("annotate configmap ours gpucluster.io/adopt=true")
    site.kubectl("create namespace metallb-system --field-manager=gpucluster")
    Path("site/new.yaml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: ours}}")

    said = site.refusal(
        charts=site.settings["charts"] | {"mine": {"source": "greeter", "namespace": "metallb-system"}}
    )

    assert "site/new.yaml:1: ConfigMap default/ours exists, and gpucluster made it" in said
    assert "charts.mine: the namespace metallb-system leaves with one of gpucluster's add-ons" in said


def test_a_release_that_someone_else_installed_is_not_taken(site):
    site.helm("default", "install", "theirs", "./greeter")

    said = site.refusal(charts={"theirs": {"source": "greeter", "namespace": "default"}})

    assert "already has a Helm release default/theirs" in said


def test_an_invalid_object_gets_its_line_and_an_unknown_custom_kind_only_a_warning(site):
    Path("site/new.yaml").write_text(WIDGET.replace("Widget", "Gadget"))
    (warning,) = site.review().warnings
    Path("site/db.yaml").write_text("\n" + DATABASE.replace("NAME", "db").replace("5432", "99999"))

    assert warning.startswith("site/new.yaml:1: the cluster has no kind Gadget")
    assert "site/db.yaml:2: Kubernetes refuses StatefulSet default/db: " in site.refusal()


def test_a_crd_that_is_new_in_an_upgraded_chart_comes_before_its_objects(site):
    crd = CHART["crds/greetings.yaml"].replace("greetings", "farewells").replace("Greeting", "Farewell")
    farewell = "{apiVersion: greeter.example.com/v1, kind: Farewell, metadata: {name: bye}}"
    write_files(Path("newer"), CHART | {"crds/farewells.yaml": crd, "templates/bye.yaml": farewell})

    site.up(charts={"greeter": {"source": "newer"}})

    assert "bye" in site.kubectl("-n greeter get farewells")
    site.up(charts={"greeter": {"source": "greeter"}})


def test_what_does_not_work_yet_is_named(site):
    def found():
        kinds = Kinds(site.api)
        releases = (
            installed.read_installed(site.api, kinds, receipt) for receipt in installed.receipts(site.api)
        )
        return {
            str(key): fault for release in releases for key, fault in faults(site.api, release.objects, [])
        }

    def status(path, **given):
        generation = site.api.get(path)["metadata"]["generation"]
        site.api.patch(
            f"{path}/status", {"status": {"observedGeneration": generation, "replicas": 1, **given}}
        )

    database = "/apis/apps/v1/namespaces/default/statefulsets/db"
    widget = "/apis/site.example.com/v1/namespaces/site/widgets/first"
    assert set(found()) == {"StatefulSet default/db", "Deployment greeter/greeter"}

    status(database)
    site.api.patch(
        widget, {"status": {"conditions": [{"type": "Ready", "status": "False", "message": "No paint."}]}}
    )
    assert found()["StatefulSet default/db"] == "0 of 1 pods are ready."
    assert found()["Widget site/first"] == "it is not Ready. No paint."

    status(database, readyReplicas=1)
    assert found()["StatefulSet default/db"] == "0 of 1 pods are up to date."

    status(database, updatedReplicas=1)
    site.api.patch(widget, {"status": {"conditions": [{"type": "Ready", "status": "True"}]}})
    assert set(found()) == {"Deployment greeter/greeter"}


def test_a_manifest_can_come_before_the_chart_whose_namespace_it_uses(site):
    hook = "{apiVersion: v1, kind: Secret, metadata: {name: a, annotations: {helm.sh/hook: test}}}"
    Path("first.yaml").write_text(hook)
    before = dict(site.settings)
    later = {"source": "greeter", "after": ["first.yaml"]}

    site.up(
        charts=before["charts"] | {"later": later},
        manifests=[*before["manifests"], {"source": "first.yaml", "namespace": "later"}],
    )

    assert site.kubectl("-n later get secret/a deployment/later -oname").count("\n") == 2
    site.up(**before)


def test_an_object_of_one_of_our_charts_is_refused_before_that_chart_is_installed(site):
    ours = Chart("coming", "default", Pin("greeter", "1.0.0", "./greeter"), {})
    Path("site/new.yaml").write_text("{apiVersion: v1, kind: Secret, metadata: {name: coming}}")
    stack = stack_of(**site.settings)

    with pytest.raises(
        SourceError, match=r"new.yaml:1: Secret default/coming belongs to gpucluster's add-on coming"
    ):
        review(site.api, stack, own_releases(stack), Made(charts=[(ours, "./greeter")]), act=False)


def test_a_chart_may_demand_the_crd_of_another_and_its_error_shows_no_secret(site):
    demand = (
        '{{ if not (.Capabilities.APIVersions.Has "other.example.com/v1") }}{{ fail .Values.token }}{{ end }}'
    )
    write_files(Path("demanding"), CHART | {"templates/demand.yaml": demand})
    crd = CHART["crds/greetings.yaml"].replace("greeter.example", "other.example")
    write_files(Path("defining"), CHART | {"crds/greetings.yaml": crd})
    charts = site.settings["charts"] | {
        "a": {"source": "demanding", "values": {"token": SecretStr("hunter2")}}
    }

    said = site.refusal(charts=charts)

    assert said.startswith("charts.a: Helm cannot render") and "[secret]" in said and "hunter2" not in said
    assert "a/a" in site.review(charts=charts | {"b": {"source": "defining"}}).wanted


def test_a_folders_chart_changes_with_its_files_but_not_with_those_that_helm_ignores(site):
    def path(files):
        write_files(Path("edited"), CHART | {".helmignore": "*.swp\n"} | files)
        return own_releases(stack_of(charts={"a": {"source": "edited"}}))[0].chart.pin.source

    assert path({}) == path({"values.swp": "x"}) != path({"templates/NOTES.txt": "x"})
    assert "charts.a.source: cannot use site: Chart.yaml file is missing" in site.refusal(
        charts={"a": {"source": "site"}}
    )


def test_a_kind_that_two_charts_bring_needs_only_one_of_them(site):
    Path("site/hi.yaml").write_text(
        "{apiVersion: greeter.example.com/v1, kind: Greeting, metadata: {name: hi}}"
    )
    last = {"source": "greeter", "after": ["site"]}

    after = site.review(charts={"a": last, **site.settings["charts"], "z": last}).after

    assert after["kube-system/manifest-site-hi"] == {"greeter/greeter"}


def test_only_an_edited_entry_or_one_that_has_not_worked_yet_counts_as_changing(site):
    def changing(**settings):
        found = site.review(**settings)
        return found.wanted.keys() - found.unchanged

    found, with_value = site.up(), {"greeter": {"source": "greeter", "values": {"greeting": "other"}}}
    assert changing() == set()
    assert changing(charts=with_value) == {"greeter/greeter"}
    Path("site/db.yaml").write_text(DATABASE.replace("NAME", "db").replace("5432", "5433"))
    assert changing() == {"kube-system/manifest-site-db"}

    greeter = found.wanted["greeter/greeter"].release
    assert marks.has_worked(site.api, greeter)
    site.helm("greeter", "upgrade", "greeter", "./greeter")
    assert not marks.has_worked(site.api, greeter)


def test_a_manifest_with_a_charts_crd_and_namespace_comes_first_and_can_be_undone(site):
    crd = CHART["crds/greetings.yaml"].replace("greeter.example", "fresh.example")
    write_files(Path("fresh"), CHART | {"crds/greetings.yaml": crd})
    before = dict(site.settings)
    Path("site/crd.yaml").write_text(crd)
    Path("site/home.yaml").write_text("{apiVersion: v1, kind: Namespace, metadata: {name: fresh}}")

    found = site.up(charts=before["charts"] | {"fresh": {"source": "fresh"}})
    Path("site/crd.yaml").unlink()
    Path("site/home.yaml").unlink()
    site.up()

    assert "kube-system/manifest-site-crd.crds" in found.after["fresh/fresh"]
    left = site.kubectl("get namespace/fresh crd/greetings.fresh.example.com -ojson")
    assert "deletionTimestamp" not in left
    site.up(**before)


def test_a_hook_takes_no_object_of_others_and_no_data(site):
    def charts(kind, name, events, namespace="default", **values):
        metadata = {"name": name, "namespace": namespace, "annotations": {"helm.sh/hook": events}}
        hook = json.dumps({"apiVersion": "v1", "kind": kind, "metadata": metadata})
        write_files(Path("hooked"), {"Chart.yaml": CHART["Chart.yaml"], "templates/hook.yaml": hook})
        return site.settings["charts"] | {"hooked": {"source": "hooked", "values": values}}

    claim, before = "PersistentVolumeClaim", dict(site.settings)
    paths = [site.claim("theirs"), site.claim("left", annotations={"helm.sh/hook": "pre-install"})]

    assert "belongs to Kubernetes" in site.refusal(
        charts=charts("ConfigMap", "coredns", "pre-install", "kube-system")
    )
    assert "site/notes is also in charts.hooked" in site.refusal(
        charts=charts("ConfigMap", "notes", "pre-install", "site")
    )
    assert "default/theirs exists" in site.refusal(charts=charts(claim, "theirs", "pre-install"))
    assert "default/left, which has the volume" in site.refusal(charts=charts(claim, "left", "pre-install"))
    site.up(charts=charts(claim, "left", "pre-upgrade"))
    assert site.review().warnings == []
    assert "default/left, which has" in site.refusal(charts=charts(claim, "left", "pre-upgrade", edited=True))
    site.up(**before)
    for path in paths:
        site.api.delete(path)
