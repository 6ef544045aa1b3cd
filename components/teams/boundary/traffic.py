"""Rules for Services and Ingresses, which could capture other teams' traffic or give access to their pods."""

from ...config.derived.exposure import serves_routes
from ...config.model.overrides import override
from ...config.model.stack import Stack
from .policy import ANNOTATIONS, Rule, if_so, literal

SERVICES = {"": ["services"]}
INGRESSES = {"networking.k8s.io": ["ingresses"]}

_EXTERNAL_NAME = "[it.spec.?externalName.orValue('')]"
_ROUTING_ANNOTATIONS = r"^nginx\.ingress\.kubernetes\.io/(server-alias|mirror-target|.*-snippet)$"
# Traefik reads the rest of such a key in any case of letters.
_OF_TRAEFIK = r"^traefik\.ingress\.kubernetes\.io/(?i)"
_PATH_MATCHER = _OF_TRAEFIK + r"router\.pathmatcher"
_AUTH_URL = "nginx.ingress.kubernetes.io/auth-url"
_IS_ADMIN = "authorizer.group('networking.k8s.io').resource('ingressclasses').check('create').allowed()"
_TRAEFIKS_OBJECTS = _OF_TRAEFIK + (
    r"((router|service)\.middlewares|router\.tls\.options|service\.serverstransport)"
)
_WWW_REDIRECT = "nginx.ingress.kubernetes.io/from-to-www-redirect"


def service_rules(stack: Stack) -> list[Rule]:
    rules = [
        Rule(
            "it.spec.?externalIPs.orValue([]).map(address, 'the external IP ' + address)",
            "every node would send that address's traffic here, whoever owns it. Use the type LoadBalancer "
            "or NodePort, or an Ingress.",
        ),
        Rule(
            f"{_EXTERNAL_NAME}.filter(name, name.matches('[.]svc([.]|$)')"
            " && !name.matches('^[a-z0-9.-]+[.]' + request.namespace + '[.]svc([.]|$)'))"
            ".map(name, 'the externalName ' + name)",
            "it leads into another namespace. Let your pods use that name directly.",
        ),
    ]
    follows_names = override(stack, "traefik", "providers.kubernetesIngress.allowExternalNameServices")
    if stack.network.ingress.nginx or follows_names:
        found = f"{_EXTERNAL_NAME}.filter(name, name != '').map(name, 'the externalName ' + name)"
        advice = (
            "this cluster's ingress follows such names, and any name can lead to another team's pods. "
            "Let your pods use the name directly."
        )
        rules.append(Rule(found, advice))
    return [*rules, _borrowing_rule(stack)]


def ingress_rules(stack: Stack) -> list[Rule]:
    rules = [
        Rule(
            # Traefik copies paths and these annotations into its rule language, where a backtick ends a
            # string.
            "it.spec.?rules.orValue([]).filter(rule, rule.?http.?paths.orValue([])"
            ".exists(path, path.?path.orValue('').contains('`')))"
            ".map(rule, 'a backtick in a path of ' + rule.?host.orValue('any host'))"
            f" + {ANNOTATIONS}.filter(key, key.matches({literal(_ROUTING_ANNOTATIONS)})"
            f" || key.matches({literal(_PATH_MATCHER)})"
            " && !it.metadata.annotations[key].matches('^Path(Prefix|Regexp)?$'))"
            ".map(key, 'the annotation ' + key + '=' + it.metadata.annotations[key])",
            "it could route other hosts' requests. List each host and path under rules.",
        )
    ]
    if len(stack.namespaces) > 1:
        found = if_so(f"'' in {_hosts('it')}", "'a defaultBackend, or a rule without a host'")
        rules.append(Rule(found, "it would get requests for other teams' hosts. Give each rule a host."))
    if stack.network.ingress.nginx:
        rules.append(_auth_url_rule(stack.cluster_domain))
    if len(stack.namespaces) > 1 and stack.network.ingress.nginx and serves_routes(stack):
        # Traefik adds a router for the other name unless an nginx Ingress has it. That router outranks a
        # route for the path `/`.
        found = f"{ANNOTATIONS}.filter(key, key == '{_WWW_REDIRECT}').map(key, 'the annotation ' + key)"
        advice = "it could take the host of another team's route. Redirect with an HTTPRoute for that host."
        rules.append(Rule(found, advice))
    return [*rules, _borrowing_rule(stack)]


def _borrowing_rule(stack: Stack) -> Rule:
    """Traefik lets these annotations name any namespace's middleware, TLS options or client certificate."""
    # What is called `ml-prod-login` could belong to `ml` or to `ml-prod`.
    teams = sorted(stack.namespaces)
    longer = [name for name in teams if any(name.startswith(f"{team}-") for team in teams)]
    is_own = "name.matches('^ *' + request.namespace + '-[a-z0-9.-]+@kubernetescrd *$')"
    if longer:
        is_own += (
            f" && !{literal(longer)}.exists(other, other.startsWith(request.namespace + '-')"
            " && name.matches('^ *' + other + '-'))"
        )
    value = "it.metadata.annotations[key]"
    return Rule(
        f"{ANNOTATIONS}.filter(key, key.matches({literal(_TRAEFIKS_OBJECTS)})"
        f" && !{value}.split(',').all(name, {is_own})).map(key, 'the annotation ' + key + '=' + {value})",
        "it could use another team's login or certificate. Name an object of this namespace, as in "
        "NAMESPACE-NAME@kubernetescrd, or ask an admin to add it.",
        unless=_IS_ADMIN,
    )


def _auth_url_rule(domain: str) -> Rule:
    """Traefik, which every team's pods admit, calls this URL and hands its answer to the client."""
    rest = f"[.]svc([.]{domain.replace('.', '[.]')})?(:[0-9]+)?(/|$)"
    own_service = f"'^https?://[a-z0-9-]+[.]' + request.namespace + {literal(rest)}"
    url = "it.metadata.annotations[key]"
    return Rule(
        f"{ANNOTATIONS}.filter(key, key == '{_AUTH_URL}' && !{url}.matches({own_service}))"
        f".map(key, 'the annotation ' + key + '=' + {url})",
        "it could lead to another team's pods. Name a Service of this namespace, as in "
        "http://SERVICE.NAMESPACE.svc/, or ask an admin to add it.",
        unless=_IS_ADMIN,
    )


def host_rule(against_routes: bool = False, only_listed_hosts: bool = False) -> Rule:
    """A hostname belongs to the namespace that used it first, until no Ingress or HTTPRoute there has it.

    `only_listed_hosts` admits a route without hostnames, which may be meant for a gateway of the site's own.
    """
    of_route = "it.spec.?hostnames.orValue([])" if only_listed_hosts else _route_hosts("it")
    ours = f"(request.kind.kind == 'HTTPRoute' ? {of_route} : {_hosts('it')})"
    theirs, kind = (_route_hosts("params"), "HTTPRoute") if against_routes else (_hosts("params"), "Ingress")
    overlap = (
        "ours == '' || ours == theirs || ours.startsWith('*.') && theirs.endsWith(ours.substring(1))"
        " || theirs.startsWith('*.') && ours.endsWith(theirs.substring(1))"
    )
    return Rule(
        f"{ours}.filter(ours, params.metadata.namespace != request.namespace"
        f" && {theirs}.exists(theirs, {overlap}))"
        ".map(ours, ours == '' ? 'any host' : 'the host ' + ours)",
        f"an {kind} of another namespace serves it. Choose another host.",
    )


def _hosts(ingress: str) -> str:
    """An empty name stands for any host."""
    return (
        f"({ingress}.spec.?rules.orValue([]).map(rule, rule.?host.orValue(''))"
        f" + (has({ingress}.spec.defaultBackend) ? [''] : []))"
    )


def _route_hosts(route: str) -> str:
    return f"(size({route}.spec.?hostnames.orValue([])) > 0 ? {route}.spec.hostnames : [''])"
