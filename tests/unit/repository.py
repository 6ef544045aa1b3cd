"""A git repository of stacks, with a branch that proposes changes to main."""

import subprocess
from pathlib import Path


class Repository:
    def __init__(self, folder: Path, files):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        self.git("init", "--initial-branch=main")
        self.commit(files)

    def git(self, *arguments):
        argv = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.run(
            argv, cwd=self.folder, check=True, capture_output=True, text=True
        ).stdout.strip()

    def commit(self, files):
        """A text is a file's content, a path makes it a link, and None deletes it."""
        for name, content in files.items():
            file = self.folder / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.unlink(missing_ok=True)
            if isinstance(content, Path):
                file.symlink_to(content)
            elif content is not None:
                file.write_bytes(content.encode())
                file.chmod(0o755 if name.endswith(".sh") else 0o644)
        self.git("add", "--", *files)
        self.git("commit", "--allow-empty", "--message=change")
        return self.git("rev-parse", "HEAD")

    def propose(self, files):
        self.git("switch", "--force-create", "proposal")
        head = self.commit(files)
        self.git("switch", "main")
        return head
