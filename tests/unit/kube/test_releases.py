import base64
import gzip
import json
from unittest.mock import Mock

import pytest

from components.kube.releases import OURS, make_way


def revision(number, status, description):
    release = json.dumps({"info": {"status": status, "description": description}, "manifest": "kept"})
    stored = base64.b64encode(base64.b64encode(gzip.compress(release.encode()))).decode()
    return {
        "metadata": {"name": f"v{number}", "labels": {"version": str(number)}},
        "data": {"release": stored},
    }


@pytest.mark.parametrize(
    ("status", "description", "creating", "becomes"),
    [
        ("pending-install", "Initial install underway", True, "failed"),
        ("pending-upgrade", "Preparing upgrade", False, "failed"),
        ("deployed", OURS, True, "uninstalled"),
        ("deployed", OURS, False, None),
        ("deployed", "Install complete", True, None),
    ],
)
def test_only_a_stuck_release_or_one_of_ours_makes_way(status, description, creating, becomes):
    api = Mock(
        get=Mock(return_value={"items": [revision(10, status, description), revision(9, "superseded", OURS)]})
    )

    make_way(api, "space", "name", creating)

    if becomes is None:
        api.patch.assert_not_called()
        return
    path, change = api.patch.call_args.args
    release = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(change["data"]["release"]))))
    assert path.endswith("/space/secrets/v10")
    assert release == {"info": {"status": becomes, "description": description}, "manifest": "kept"}
    assert change["metadata"]["labels"]["status"] == becomes
