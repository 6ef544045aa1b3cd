"""What stops the removal of a site's own charts and manifests."""

import json
from pathlib import Path

import pytest

from lab.site import why_no_lab

from .own_add_ons import CHART, MANIFEST, write_files
from .own_site import DATABASE, WIDGET
from .own_site import files_put_back as files_put_back
from .own_site import site as site

pytestmark = pytest.mark.skipif(bool(why_no_lab()), reason=f"no lab: {why_no_lab()}")


def test_the_claims_of_a_stateful_set_stop_its_removal_and_its_renaming(site):
    unrelated, claim = site.claim("data-db-other-0"), site.claim("data-db-0")
    Path("site/db.yaml").write_text(DATABASE.replace("NAME", "renamed"))

    said = site.refusal()
    leftover = site.refusal(retire=["manifest-site-db"])
    Path("site/db.yaml").unlink()
    of_a_node_or_chart = site.refusal(retire=["site-db", "chart-site-db"])
    retired = site.review(retire=["manifest-site-db"]).warnings
    site.api.delete(claim)

    assert (
        "site/db.yaml: this edit removes StatefulSet default/db, which has the claim default/data-db-0."
        in said
    )
    assert "retire: manifest-site-db is still listed, as site/db.yaml" in leftover
    assert "list manifest-site-db under `retire`" in of_a_node_or_chart
    assert retired == [
        "site/db.yaml is retired with StatefulSet default/db, which has the claim default/data-db-0."
    ]
    assert site.review().warnings == []
    site.api.delete(unrelated)


def test_a_claim_stops_the_removal_of_its_namespace_and_of_the_custom_resource_that_owns_it(site):
    uid = json.loads(site.kubectl("-n site get widget first -ojson"))["metadata"]["uid"]
    owner = {"apiVersion": "site.example.com/v1", "kind": "Widget", "name": "first", "uid": uid}
    claim = site.claim("disk", "site", ownerReferences=[owner])
    Path("site/widgets.yaml").unlink()

    said = site.refusal()
    site.api.delete(claim)

    for holder in (
        "Widget site/first",
        "Namespace site",
        "CustomResourceDefinition widgets.site.example.com",
    ):
        assert f"removes {holder}, which has the claim site/disk." in said
    assert site.review().warnings == []


def test_a_finalizer_stops_the_removal_of_a_custom_resource(site):
    patch = '-n site patch widget first --type=merge -p={"metadata":{"finalizers":%s}}'
    site.kubectl(patch % '["example.com/drop-database"]')
    Path("site/widgets.yaml").write_text(MANIFEST.partition("---")[2])

    said = site.refusal()
    site.kubectl(patch % "null")

    assert "Widget site/first, which has the finalizer example.com/drop-database" in said


def test_a_chart_does_not_leave_its_custom_resources_without_an_operator(site):
    site.kubectl("create -f -", "{apiVersion: greeter.example.com/v1, kind: Greeting, metadata: {name: hi}}")

    said = site.refusal(charts={})
    renamed = site.review(charts={"other": {"source": "greeter"}})
    site.kubectl("delete greeting hi")

    assert "greetings.greeter.example.com, which has Greeting default/hi" in said
    assert renamed.warnings == []


def test_a_namespace_or_a_crd_that_another_file_needs_stays_even_under_retire(site):
    Path("site/widgets.yaml").unlink()
    Path("site/extra.yaml").write_text(WIDGET)

    said = site.refusal(retire=["manifest-site-widgets"])

    assert "Namespace site leaves with site/widgets.yaml, but site/extra.yaml still needs it" in said
    assert "widgets.site.example.com leaves with site/widgets.yaml, but site/extra.yaml" in said


def test_a_renamed_file_keeps_its_objects_even_if_the_run_is_killed_and_the_edit_undone(site):
    uids = "-n site get widget/first configmap/notes namespace/site -ojsonpath={..uid}"
    before = site.kubectl(uids)
    Path("site/widgets.yaml").rename("site/things.yaml")
    site.up()
    assert site.kubectl(uids) == before

    Path("site/things.yaml").rename("site/widgets.yaml")
    site.review(act=True)
    Path("site/widgets.yaml").rename("site/things.yaml")
    assert "lost ConfigMap site/notes" in site.up().descriptions["kube-system/manifest-site-things"]

    Path("site/things.yaml").rename("site/widgets.yaml")
    site.up()
    assert site.kubectl(uids) == before
    assert site.drift() == []


def test_a_crd_that_moves_into_a_charts_crds_folder_does_not_take_its_objects_along(site):
    site.kubectl("create -f -", WIDGET)
    _, crd, *others = MANIFEST.split("---\n")
    Path("site/widgets.yaml").write_text("---\n".join(others))
    write_files(Path("with-widgets"), CHART | {"crds/widgets.yaml": crd})

    before = dict(site.settings)
    site.up(charts={"greeter": {"source": "with-widgets"}})

    assert "extra" in site.kubectl("-n site get widgets")
    site.kubectl("-n site delete widget extra")
    Path("site/widgets.yaml").write_text(MANIFEST)
    site.up(**before)


def test_a_running_pod_stops_the_removal_of_its_namespace(site):
    site.kubectl("-n site run training --image=torch")
    site.api.patch("/api/v1/namespaces/site/pods/training/status", {"status": {"phase": "Running"}})
    Path("site/widgets.yaml").unlink()

    said = site.refusal()
    site.kubectl("-n site delete pod training")

    assert "Namespace site, which has the running Pod site/training" in said
