import json
import random
import re
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from components.cli.main import app
from components.kube.downloads import SourceError
from components.kube.own.manifest_chart import as_text
from components.kube.own.manifest_file import BadManifests, read_objects
from components.kube.own.manifest_sources import name_of
from components.kube.own.objects import Loader
from components.kube.own.releases import own_releases

from ..stacks import stack_of
from .files import save, thing

GOOD = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    é\n    b\n"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content):
    Path("a.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_objects(Path("a.yaml"), "a.yaml", ["token"])


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + GOOD,
        GOOD.replace("\n", "\r\n"),
        GOOD.encode("utf-16"),
        f"---\n# Nothing.\n---\n{GOOD}...\n---\n",
        json.dumps(yaml.safe_load(GOOD), indent="\t"),
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [yaml.safe_load(GOOD)]}),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_object(content):
    assert [item.body for item in read(content)] == [yaml.safe_load(GOOD)]


def test_dates_times_and_merges_are_read_as_kubernetes_reads_them():
    (item,) = read(GOOD + "  day: 2026-01-02\n  at: 12:30\n  80: =\nspec: {<<: {a: 1, b: 2}, b: 0644}\n")

    assert item.body["data"] == {"text": "é\nb\n", "day": "2026-01-02", "at": "12:30", "80": "="}
    assert item.body["spec"] == {"a": 1, "b": 0o644}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (GOOD + GOOD, '9: "apiVersion" is given twice, here and on line 1'),
        (GOOD + "---\nkind: Secret\nmetadata: {name: b}\n", "10: `apiVersion` is missing"),
        (GOOD.replace("name: a", "generateName: a"), "4: `metadata.name` is missing"),
        (GOOD.replace("name: a", "name: 7"), "4: `metadata.name` is missing, or is not text"),
        (GOOD.replace("name: a", "name: ../b"), '4: "../b" is not a valid'),
        (GOOD.replace("name: a", "name: ${gpucluster.token}"), "4: `metadata.name` cannot hold"),
        (GOOD.replace("name: a", "name: a\n  labels: {n: 1}"), "5: `labels` must be a map of texts"),
        (GOOD + "  key: ${gpucluster.tokne}\n", '9: the entry under `manifests` has no value "tokne"'),
        (GOOD.replace("  name", "\tname"), "4: this line is indented with a tab"),
        (GOOD + "  key: !Ref other\n", "9: this object has a tag"),
        (GOOD + "  key: {{ .Values.key }}\n", "9: this object has a tag, a key"),
        (GOOD + "  key: [\n", "10: this is not valid YAML"),
        ("- a\n", "1: this is not a Kubernetes object"),
        ("apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n", "1: gpucluster does not run"),
        (GOOD.encode("latin-1"), "7: this is not UTF-8"),
        ("a: &a [*a]\n", "1: the alias"),
        ("[" * 200 + "]" * 200, "1: values are nested more than 80 deep"),
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            "7: with its aliases",
        ),
        ("#" * (5 << 20), " it is larger than 4 MiB"),
        ("# Nothing.\n", " it holds no object"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_fault_gets_its_line(content, said):
    with pytest.raises(BadManifests) as bad:
        read(content)

    assert f"a.yaml:{said}" in str(bad.value)


def test_no_damaged_file_gives_a_traceback():
    dice = random.Random(19)
    pieces = [
        *"{}[]:-&*!|>'\"#\n ",
        "---\n",
        "null",
        "<<: ",
        "? ",
        "items: ",
        "List",
        "spec: 1\n",
        "0x_",
        "!!set ",
    ]
    texts = [
        GOOD,
        "apiVersion: v1\nkind: CustomResourceDefinition\nmetadata: {name: a}\nspec:\n  names: {kind: A}\n",
    ]
    outcomes = set()
    for _ in range(600):
        text = dice.choice(texts)
        for _ in range(dice.randint(1, 3)):
            at = dice.randrange(len(text))
            text = text[:at] + dice.choice(pieces) + text[at + dice.randint(0, 6) :]
        Path("a.yaml").write_text(text)
        try:
            outcomes.add(bool(own_releases(STACK)))
        except SourceError as error:
            outcomes.add(False)
            assert str(error).startswith("a.yaml")
    assert outcomes == {True, False}


STACK = stack_of(manifests=["a.yaml"])


def test_any_text_survives_the_chart():
    dice = random.Random(19)
    signs = "\x00\x1f\x7f\x85\u2028\ufeff\uffff\U0001f600\n\"\\'{}# -é"
    for _ in range(200):
        body = {"text": "".join(dice.choices(signs, k=12))}
        assert yaml.load(as_text(body), Loader) == body and "\x1f" not in as_text(body)


def test_each_path_gives_a_name_that_helm_and_retire_take():
    dice = random.Random(19)
    for _ in range(300):
        name = name_of("".join(dice.choices("aZ0/._- é", k=dice.randint(1, 90))) + ".yaml")
        assert re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,32}[a-z0-9])?", name)
    assert name_of("site/Issuer.yml") == "site-issuer"
    assert name_of("https://x.example/v1.2.0/op.yaml") == name_of("https://x.example/v1.3.0/op.yaml")


def test_folders_and_patterns_give_their_files():
    for path in ("site/a.yaml", "site/b.json", "site/deep/c.yml", "site/.hidden.yaml", "odd[1]/d.yaml"):
        save(path, thing("ConfigMap", Path(path).stem))
    Path("site/README.md").write_text("Not a manifest.")

    def titles(*sources):
        return [release.title for release in own_releases(stack_of(manifests=list(sources)))]

    assert titles("./site/", "odd[1]") == ["site/a.yaml", "site/b.json", "odd[1]/d.yaml"]
    assert titles("site/**/*.y*ml") == ["site/a.yaml", "site/deep/c.yml"]
    with pytest.raises(SourceError, match=r"manifests\[1\]: site/a.yaml would be called site-a"):
        titles("site", "site/a.yaml")
    with pytest.raises(SourceError, match=r"manifests\[0\]: no file matches"):
        titles("sight/*.yaml")


def test_validate_names_a_chart_whose_folder_is_missing():
    save("project/Pulumi.yaml", {"name": "gpucluster"})
    save("project/charts/here/Chart.yaml", {"name": "here"})
    charts = {name: {"source": f"charts/{name}"} for name in ("here", "gone")}
    config = {"pools": {"all": {"nodes": {"cp-1": "192.0.2.11"}}}, "charts": charts}
    save("project/stacks/Pulumi.a.yaml", {"config": config})

    result = CliRunner().invoke(app, ["validate", "project/stacks/Pulumi.a.yaml", "--json"])

    (error,) = json.loads(result.stdout)["errors"]
    assert result.exit_code == 2 and "charts.gone.source" in error.values()


def test_validate_reads_the_manifests_from_the_projects_folder():
    save("project/a.yaml", {"kind": "ConfigMap", "metadata": {"name": "a"}})
    save("project/Pulumi.yaml", {"name": "gpucluster"})
    config = {"pools": {"all": {"nodes": {"cp-1": "192.0.2.11"}}}, "manifests": ["a.yaml"]}
    save("project/stacks/Pulumi.a.yaml", {"config": config})

    result = CliRunner().invoke(app, ["validate", "project/stacks/Pulumi.a.yaml", "--json"])

    (error,) = json.loads(result.stdout)["errors"]
    assert (result.exit_code, error["file"], error["line"]) == (2, "a.yaml", 1)
