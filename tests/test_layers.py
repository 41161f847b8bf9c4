"""Imports point down and go through roots, no folders import each other, and only the top package talks to the user."""

import ast
import re
from pathlib import Path

import networkx as nx
import pytest

ROOT = Path(__file__).parent.parent
PACKAGES = {"abstraction", "domains", "gata", "softhom", "mdp_transfer"}
FOR_THE_USER = {"click", "rich", "matplotlib"}


def nodes(package, root=ROOT):
    for path in (root / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            yield path.relative_to(root), node


def imported(node, root=ROOT):
    """The modules that a statement imports, wherever it stands: in a function or under TYPE_CHECKING too."""
    if isinstance(node, ast.Import):
        return {alias.name for alias in node.names}
    if not isinstance(node, ast.ImportFrom):
        return set()
    assert not node.level, "Use absolute imports."
    inner = [f"{node.module}.{alias.name}" for alias in node.names]
    return {name if (root / name.replace(".", "/")).is_dir() else node.module for name in inner}


def package_of(module):
    return module.partition(".")[0]


def deep_imports(packages, allowed, root=ROOT):
    return sorted(
        f"{path}: {module}"
        for package in packages
        for path, node in nodes(package, root)
        for module in imported(node, root)
        if package_of(module) in packages - {package} and module not in allowed
    )


def circles(packages, root=ROOT):
    graph = nx.DiGraph()
    for path, node in (found for package in packages for found in nodes(package, root)):
        for module in imported(node, root):
            if package_of(module) in packages:
                place = Path(*module.split("."))
                graph.add_edge(str(path.parent), str(place if (root / place).is_dir() else place.parent))
    return [sorted(folders) for folders in nx.strongly_connected_components(graph) if len(folders) > 1]


@pytest.mark.parametrize("package", sorted(PACKAGES - {"mdp_transfer"}))
def test_a_lower_package_imports_only_abstraction_and_never_prints(package):
    forbidden = (PACKAGES - {package, "abstraction"}) | FOR_THE_USER | {"tests", "benchmarks"}
    faults = [
        f"{path}:{node.lineno}"
        for path, node in nodes(package)
        if set(map(package_of, imported(node))) & forbidden or (isinstance(node, ast.Name) and node.id == "print")
    ]
    assert faults == []


def test_packages_use_one_another_through_the_roots_that_the_architecture_page_names():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    named = re.findall(r"^\| `(\w+\.\w+)` \|", page, re.MULTILINE)
    assert all((ROOT / name.replace(".", "/")).is_dir() for name in named)
    assert deep_imports(PACKAGES, {*PACKAGES, *named}) == []


def test_no_folders_import_each_other():
    assert circles(PACKAGES) == []


def test_the_checks_find_planted_faults(tmp_path):
    files = {
        "a/x/one.py": "def f():\n    from a.y.two import g",
        "a/y/two.py": "from a import x",
        "b/c.py": "import a.y.two",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    assert circles({"a", "b"}, tmp_path) == [[str(Path("a/x")), str(Path("a/y"))]]
    assert deep_imports({"a", "b"}, {"a", "b", "a.y"}, tmp_path) == [f"{Path('b/c.py')}: a.y.two"]
