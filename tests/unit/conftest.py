from unittest.mock import Mock

import pytest

from components.nodes import fleet, turns
from components.nodes.survey import Survey

from ..manifests import write_manifests


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """A project folder with the manifests, and no API to ask."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fleet, "ApiClient", Mock())
    monkeypatch.setattr(turns, "survey", lambda kubeconfig: Survey())
    write_manifests(tmp_path)
