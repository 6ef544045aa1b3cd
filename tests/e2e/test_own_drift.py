"""What counts as drift in a site's own charts and manifests, and how a run undoes it."""

from pathlib import Path

import pytest

from components.kube.helm_records import OURS
from components.kube.own import installed
from lab.site import why_no_lab

from .own_site import DATABASE, RECEIPTS
from .own_site import files_put_back as files_put_back
from .own_site import site as site

pytestmark = pytest.mark.skipif(bool(why_no_lab()), reason=f"no lab: {why_no_lab()}")


def test_defaults_and_other_spellings_of_a_quantity_are_no_drift(site):
    assert site.drift() == []
    assert set(site.review().descriptions.values()) == {OURS}


@pytest.mark.parametrize(
    ("command", "found"),
    [
        ("-n greeter scale deployment greeter --replicas=0", "charts.greeter: spec.replicas of Deployment"),
        (
            "-n greeter set env deployment/greeter GREETING-",
            "containers[0].env of Deployment greeter/greeter",
        ),
        ("-n greeter set image deployment/greeter main=other", 'containers[name="main"].image of Deployment'),
        ("scale statefulset db --replicas=0", "site/db.yaml: spec.replicas of StatefulSet"),
        ('-n site patch widget first --type=merge -p={"spec":{"colour":"red"}}', "spec.colour of Widget"),
        ('-n site patch widget first --type=merge -p={"spec":null}', "spec of Widget site/first changed"),
        ('-n site patch secret login -p={"stringData":{"token":"x"}}', "data.token of Secret site/login"),
        ('-n site patch configmap notes -p={"data":{"other":null}}', "data.other of ConfigMap site/notes"),
        ("-n site delete widget first", "site/widgets.yaml: Widget site/first is missing"),
    ],
)
def test_a_change_by_hand_is_found_and_undone(site, command, found):
    before = site.review().descriptions
    site.kubectl(command)

    (drift,) = site.drift()
    upgraded = [name for name, text in site.up().descriptions.items() if text != before[name]]

    assert found in drift
    assert len(upgraded) == 1
    assert site.drift() == []


def test_what_a_controller_writes_or_someone_adds_is_no_drift(site):
    site.kubectl(
        "-n greeter patch deployment greeter --field-manager=kube-controller-manager "
        '-p={"spec":{"replicas":3}}'
    )
    site.kubectl("-n greeter rollout restart deployment greeter")

    assert site.drift() == []


def test_an_upgrade_by_hand_is_found_and_undone(site):
    site.helm("greeter", "upgrade", "greeter", "./greeter", "--set=greeting=other")

    assert site.drift() == ["charts.greeter: someone ran `helm upgrade` or `helm rollback` on it"]
    assert "lost the chart and values" in site.up().descriptions["greeter/greeter"]
    assert site.drift() == []


def test_an_adopted_object_with_the_servers_defaults_is_no_drift(site):
    text = DATABASE.replace("NAME", "old")
    site.kubectl("apply -f -", text)
    site.kubectl("annotate statefulset old gpucluster.io/adopt=true")
    Path("site/old.yaml").write_text(text)

    site.up()

    assert site.drift() == []


def test_a_deleted_receipt_is_reported_and_the_data_is_still_guarded(site):
    site.up()
    site.kubectl("create -f -", "{apiVersion: greeter.example.com/v1, kind: Greeting, metadata: {name: hi}}")
    site.api.delete(f"{RECEIPTS}/{installed.receipt_name('greeter/greeter')}")

    drift, said = site.drift(), site.refusal(charts={})
    site.kubectl("delete greeting hi")
    site.up()

    assert drift == ["charts.greeter: ConfigMap kube-system/gpucluster-own.greeter.greeter is missing"]
    assert "charts.greeter: this edit removes" in said and "which has Greeting default/hi" in said


def test_a_crd_from_a_charts_folder_that_was_deleted_is_reported_and_restored(site):
    site.up()
    site.kubectl("delete crd greetings.greeter.example.com")

    drift = site.drift()
    site.up()

    assert drift == ["charts.greeter: CustomResourceDefinition greetings.greeter.example.com is missing"]
    assert site.drift() == []
