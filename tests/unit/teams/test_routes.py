"""The rules for routes, run by a CEL engine on this machine. A story puts them to a real API server."""

import random

import pytest

from components.plan.boundary import newly_refused
from components.teams.boundary.evaluation import refusals
from components.teams.boundary.policies import namespace_metadata, policies, route_policies

from ... import team_routes as given
from ...team_objects import example, ingress
from ..stacks import stack_of
from .test_boundary import Api

NETWORK = {"ingress": {"expose": "node-port", "gatewayApi": True}}
STACK = stack_of(network=NETWORK, namespaces={"research": {}, "serving": {}})


def resource_of(item):
    return "ingresses" if item["kind"] == "Ingress" else f"{item['kind'].lower()}s"


def told(item, others=(given.SERVINGS_ROUTE, given.SERVINGS_INGRESS), stack=STACK, team="research"):
    return " ".join(
        reason
        for policy in [*policies(stack), *route_policies(stack)]
        if any(resource_of(item) in names for names in policy.resources.values())
        for other in ([o for o in others if resource_of(o) == policy.compares] if policy.compares else [None])
        for reason in refusals(policy, item, namespace_metadata(stack, team), other)
    )


@pytest.mark.parametrize("name", given.ORDINARY)
def test_ordinary_routes_pass(name):
    assert told(given.ORDINARY[name]) == ""


def test_the_example_passes():
    assert told(example("serving/canary")[0], others=()) == ""


@pytest.mark.parametrize(("item", "words"), given.BEYOND, ids=[words for _, words in given.BEYOND])
def test_a_route_that_reaches_beyond_the_team_is_refused(item, words):
    assert words in told(item)


@pytest.mark.parametrize("item", given.OTHER_KINDS, ids=resource_of)
def test_the_other_kinds_are_refused(item):
    assert told(item).startswith(f"a {item['kind']}: ")


def test_only_an_only_team_needs_no_hostnames():
    alone = stack_of(network=NETWORK, namespaces={"research": {}})
    empty = given.route()
    empty["spec"]["hostnames"] = []

    for route in (given.route(), empty):
        assert "a route without hostnames" in told(route, others=())
        assert told(route, others=(), stack=alone) == ""
        assert "any host: an Ingress of another namespace" in told(route, stack=alone)


@pytest.mark.parametrize("seed", range(40))
def test_hosts_collide_alike_whichever_kinds_have_them(seed):
    dice = random.Random(seed)
    ours, theirs = (
        ".".join([dice.choice(["*", "a", "ba"]), *dice.choices(["a", "ba"], k=dice.randint(1, 2))])
        for _ in "12"
    )

    def served(host):
        return {
            host.replace("*", start)
            for start in ("a", "ba", "c", "a.a", "a.ba", "ba.a", "ba.ba", "c.a", "c.ba")
        }

    for namespace in ("serving", "research"):
        there = {"namespace": namespace}
        verdicts = {
            bool(told(item, [other]))
            for item in (ingress(ours), given.route(given.OWN, ours))
            for other in (ingress(theirs, **there), given.route("other.test", theirs, metadata=there))
        }
        assert verdicts == {namespace == "serving" and bool(served(ours) & served(theirs))}


def test_a_route_takes_no_ingress_host_while_the_gateway_api_is_being_turned_off():
    # Pulumi updates the policies first, and deletes the teams' right to write routes last.
    off = stack_of(network={"ingress": {"expose": "node-port"}}, namespaces={"research": {}, "serving": {}})

    assert "an Ingress of another namespace" in told(given.route("shop.example.net"), stack=off)
    # The site's own gateway may serve these.
    assert told(given.route(given.OWN), stack=off) == told(given.route(), stack=off) == ""


@pytest.mark.parametrize(
    ("url", "is_refused"),
    [
        ("http://login.research.svc/check", False),
        ("https://login.research.svc.cluster.local:8443", False),
        ("http://model.serving.svc/", True),
        ("http://10.244.1.7:8080/", True),
        ("https://login.example.com/", True),
        ("http://login.research.svc.example.com/", True),
        ("http://login.research.svc:80@model.serving.svc/", True),
    ],
)
def test_nginxs_auth_url_leads_only_to_the_teams_own_services(url, is_refused):
    item = ingress("example.com", annotations={"nginx.ingress.kubernetes.io/auth-url": url})
    network = {"ingress": {"expose": "node-port", "nginx": True}}

    said = told(item, (), stack_of(network=network, namespaces={"research": {}, "serving": {}}))

    assert (url in said) is is_refused


@pytest.mark.parametrize(
    ("key", "value", "is_refused"),
    [
        ("router.middlewares", "research-login@kubernetescrd, research-zip@kubernetescrd", False),
        ("router.middlewares", "research-zip@kubernetescrd,serving-login@kubernetescrd", True),
        ("router.middlewares", "research-prod-login@kubernetescrd", True),
        ("router.MiddleWares", "serving-app-auth@kubernetesingressnginx", True),
        ("router.middlewares.0", "serving-login@kubernetescrd", True),
        ("router.tls.options", "serving-mutual@kubernetescrd", True),
        ("router.pathMatcher", "Host", True),
        ("router.entrypoints", "websecure", False),
    ],
)
def test_an_ingress_borrows_none_of_another_teams_traefik_objects(key, value, is_refused):
    item = ingress("example.com", annotations={f"traefik.ingress.kubernetes.io/{key}": value})
    teams = {"research": {}, "research-prod": {}, "serving": {}}

    assert (value in told(item, (), stack_of(namespaces=teams))) is is_refused


def test_a_service_borrows_no_other_teams_client_certificate():
    notes = {"traefik.ingress.kubernetes.io/service.serverstransport": "serving-app@kubernetesingressnginx"}
    item = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "web", "annotations": notes},
        "spec": {},
    }

    assert "another team's login or certificate" in told(item, (), stack_of(namespaces={"research": {}}))


def test_nginxs_www_redirect_takes_no_host_of_a_route():
    item = ingress("example.com", annotations={"nginx.ingress.kubernetes.io/from-to-www-redirect": "true"})

    def told_with(**more):
        network = {"ingress": {"expose": "node-port", "nginx": True, **more}}
        return told(item, (), stack_of(network=network, namespaces={"research": {}, "serving": {}}))

    assert "from-to-www-redirect" in told_with(gatewayApi=True)
    assert told_with() == ""


def test_the_plan_names_older_routes_that_the_rules_would_refuse():
    def named(name, *hostnames):
        return given.route(*hostnames, metadata={"name": name, "namespace": "research"})

    api = Api(
        httproutes=[named("fine", given.OWN), named("hostless"), named("second", "a.example.com")],
        ingresses=[ingress("a.example.com", namespace="default")],
    )

    found = {line.partition(" stays")[0] for line in newly_refused(api, STACK)}

    assert found == {"HTTPRoute research/hostless", "HTTPRoute research/second"}
