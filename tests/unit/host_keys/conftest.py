import pytest

from ..ssh_site import ssh_servers


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    with ssh_servers() as start:
        yield start


@pytest.fixture
def pins(tmp_path, monkeypatch):
    """The path of the pins of the stack `stack`, in a project that is the current folder."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Pulumi.yaml").write_text("name: gpucluster\nstackConfigDir: stacks\n")
    (tmp_path / "stacks").mkdir()
    return tmp_path / "stacks/Pulumi.stack.hostkeys"
