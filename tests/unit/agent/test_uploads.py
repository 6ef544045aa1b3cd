"""The agent's archives in the login's home folder."""

from pathlib import Path

from components.agent import main


def test_an_old_upload_that_another_host_of_a_shared_home_just_removed_is_no_error(tmp_path, monkeypatch):
    ours, gone, old = (tmp_path / f"{main.COPY_PREFIX}{name}.pyz" for name in ("ours", "gone", "old"))
    ours.touch()
    old.touch()
    monkeypatch.setattr(Path, "glob", lambda *_: [ours, gone, old])

    main._drop_other_uploads(ours)

    assert list(tmp_path.iterdir()) == [ours]
