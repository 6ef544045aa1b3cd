import ast
import io
import subprocess
import sys
import zipfile

from components.nodes.transport import agent_archive


def sources():
    with zipfile.ZipFile(io.BytesIO(agent_archive.archive())) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_the_agent_is_python_3_10_and_its_standard_library():
    imported = set()
    for source in sources().values():
        module = ast.parse(source, feature_version=(3, 10))
        module.body = [part for part in module.body if not ast.unparse(part).startswith("if TYPE_CHECKING:")]
        for statement in ast.walk(module):
            if isinstance(statement, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in statement.names}
            elif isinstance(statement, ast.ImportFrom) and not statement.level:
                imported.add(statement.module.partition(".")[0])
    assert "json" in imported
    assert imported <= sys.stdlib_module_names - {"tomllib"}


def test_an_old_python_can_read_the_entry_point_far_enough_to_be_refused():
    assert ast.parse(sources()["__main__.py"], feature_version=(3, 6)).body


def test_the_archive_holds_all_that_the_agent_imports(tmp_path):
    (path := tmp_path / agent_archive.name_on_hosts()).write_bytes(agent_archive.archive())
    load = f"import sys; sys.path.insert(0, {str(path)!r}); import gpucluster_agent.main"
    assert subprocess.run([sys.executable, "-IS", "-c", load]).returncode == 0
