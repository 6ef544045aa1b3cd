"""The site's own certificate authorities. Its proxy reaches programs through `Host.proxy`."""

from collections.abc import Iterator
from functools import partial

from .. import apt
from ..step import Change, Finding, Step

_BUNDLE = "/usr/local/share/ca-certificates/gpucluster-site.crt"


class Site(Step):
    section = "site"

    def findings(self) -> Iterator[Finding]:
        refresh = partial(self.host.run, "update-ca-certificates", "--fresh")
        if "caBundle" in self.settings:
            yield from apt.packages(self.host, ["ca-certificates"])
            yield from self.file(_BUNDLE, self.settings["caBundle"].strip() + "\n", then=refresh)
        elif self.host.exists(_BUNDLE):
            yield Change(f"remove {_BUNDLE}", partial(self.host.remove, _BUNDLE))
            yield Change("stop trusting it", refresh)
