"""Expected files. `make expected` rewrites them all, so that a review shows what a change does."""

import os

import yaml


class _Readable(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True

    def represent_str(self, data):
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)


_Readable.add_representer(str, _Readable.represent_str)


def assert_lines(path, lines):
    if os.environ.get("UPDATE_EXPECTED"):
        path.write_text("".join(f"{line}\n" for line in lines))
    assert lines == path.read_text().splitlines(), _advice(path)


def assert_yaml(path, *documents):
    """A file that still holds these values keeps its layout and its comments."""

    def stored():
        return list(yaml.safe_load_all(path.read_text())) if path.exists() else None

    if os.environ.get("UPDATE_EXPECTED") and stored() != list(documents):
        path.write_text(yaml.dump_all(documents, Dumper=_Readable, sort_keys=False, width=110))
    assert list(documents) == stored(), _advice(path)


def _advice(path):
    return f"If the change is meant, run `make expected`, and read the diff of {path.name}."
