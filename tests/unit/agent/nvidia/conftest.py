import pytest

from components.agent import apt
from components.agent.errors import Refusal


@pytest.fixture(autouse=True)
def downloads(monkeypatch):
    """What each URL holds. Any signing key is there unless it is set to None; nothing else is."""
    served = {}

    def download(host, url, limit):
        content = served.get(url, b"BEGIN PGP PUBLIC KEY" if url.endswith(("key", ".pub")) else None)
        if content is None:
            raise Refusal(f"{url} could not be downloaded.")
        return content

    monkeypatch.setattr(apt, "download", download)
    return served
