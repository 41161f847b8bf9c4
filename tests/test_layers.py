"""Imports point down, and only the top package talks to the user."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGES = {"abstraction", "domains", "gata", "softhom", "mdp_transfer"}
FOR_THE_USER = {"rich", "typer", "matplotlib"}


def nodes(package):
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            yield path.relative_to(ROOT), node


def imported(node):
    if isinstance(node, ast.Import):
        return {alias.name.split(".")[0] for alias in node.names}
    return {node.module.split(".")[0]} if isinstance(node, ast.ImportFrom) and node.module else set()


@pytest.mark.parametrize("package", sorted(PACKAGES - {"mdp_transfer"}))
def test_a_lower_package_imports_only_abstraction_and_never_prints(package):
    forbidden = (PACKAGES - {package, "abstraction"}) | FOR_THE_USER | {"tests", "benchmarks"}
    faults = [
        f"{path}:{node.lineno}"
        for path, node in nodes(package)
        if imported(node) & forbidden or (isinstance(node, ast.Name) and node.id == "print")
    ]
    assert faults == []
