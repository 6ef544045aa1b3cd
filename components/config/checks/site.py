"""The site's registries."""

from collections.abc import Iterator

from ..problems import ANY, Problem
from ..stack import Stack


def check(stack: Stack) -> Iterator[Problem]:
    for name, registry in stack.site.registries.items():
        path = ("site", "registries", name)
        own = ((*path, ANY),)
        if bool(registry.username) != bool(registry.password):
            yield Problem(path, "a login needs both `username` and `password`.", "Set both.", rests_on=own)
        if ":" in (registry.username or ""):
            found = "HTTP's basic login ends the name at a colon."
            yield Problem((*path, "username"), found, "Use an account without one.", rests_on=())
        if registry.plain_http and registry.mirror:
            found, fix = "the mirror's URL says whether it is HTTP.", "Take `plainHttp` out."
            yield Problem((*path, "plainHttp"), found, fix, rests_on=())
        elif registry.url(name).startswith("http://") and registry.password:
            found = "the login goes over the network in the clear."
            yield Problem(path, found, "Serve it by HTTPS, and set `caBundle`.", warning=True, rests_on=own)
