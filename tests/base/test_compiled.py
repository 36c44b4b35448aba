import ast
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_no_cached_function_is_called_from_compiled_code():
    """Its arithmetic would be reordered one way when just compiled, and another when loaded."""
    functions = [
        (node, ast.unparse(node.decorator_list[0]))
        for path in ROOT.glob("*/levitune/**/*.py")
        for node in ast.parse(path.read_text(encoding="utf-8")).body
        if isinstance(node, ast.FunctionDef) and node.decorator_list
    ]
    cached = {node.name for node, decorator in functions if decorator == "compiled"}
    assert len(cached) > 20
    calls = {
        (node.name, ast.unparse(call.func))
        for node, decorator in functions
        if decorator.startswith("compiled")
        for call in ast.walk(node)
        if isinstance(call, ast.Call)
    }
    assert {(caller, callee) for caller, callee in calls if callee in cached} == set()
