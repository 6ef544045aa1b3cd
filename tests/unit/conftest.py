from unittest.mock import Mock

import pytest

from components.nodes import outset
from components.nodes.survey import Survey

from ..manifests import write_manifests


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """A project folder with the manifests, and an API that shows an empty cluster."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(outset, "ApiClient", Mock())
    monkeypatch.setattr(outset, "survey", lambda *_: Survey(trouble=None))
    write_manifests(tmp_path)
