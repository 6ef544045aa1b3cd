from unittest.mock import Mock

import pytest

from components.nodes import fleet

from ..manifests import write_manifests


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """A project folder with the manifests, and no API to ask."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fleet, "ApiClient", Mock())
    write_manifests(tmp_path)
