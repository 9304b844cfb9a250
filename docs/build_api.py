"""Write api.md from the docstrings: `python docs/build_api.py`."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import pybrainmix as pbm

PAGE = Path(__file__).with_name("api.md")
NAMESPACES = "io", "pp", "panels", "tl", "pl", "r", "datasets"
SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)


def signature(name: str, member: object) -> str:
    """Return the call as the source has it, without annotations."""
    (node,) = ast.parse(textwrap.dedent(inspect.getsource(member))).body
    if not isinstance(node, ast.FunctionDef):
        return name
    node.args.args = [argument for argument in node.args.args if argument.arg != "self"]
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    values = inspect.signature(member).parameters
    for argument, default in zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True):
        if isinstance(default, ast.Name):
            default.id = repr(values[argument.arg].default)
    return textwrap.fill(f"{name}({ast.unparse(node.args)})", 100, subsequent_indent="    ")


def markdown(docstring: str) -> Iterator[str]:
    """Yield the paragraphs of a numpydoc docstring."""
    summary, *sections = SECTION.split(docstring)
    yield re.sub(r"^ {4}.*(\n {4}.*)*", r"```\n\g<0>\n```", summary.strip(), flags=re.MULTILINE)
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        yield f"**{title}**"
        if title in ("Parameters", "Returns", "Attributes"):
            entries = re.findall(r"^(\S.*)((?:\n .*)*)", body, re.MULTILINE)
            yield "\n".join(f"- `{name}`: {' '.join(text.split())}" for name, text in entries)
        else:
            yield f"```\n{body.strip()}\n```"


def entry(name: str, member: object) -> Iterator[str]:
    yield f"### {name}"
    if inspect.isfunction(member):
        yield f"```python\n{signature(name, member)}\n```"
    yield from markdown(inspect.getdoc(member) or "")
    for attribute, value in vars(member).items() if inspect.isclass(member) else ():
        if not attribute.startswith("_") and (
            inspect.isfunction(value) or isinstance(value, property)
        ):
            yield from entry(f"{name}.{attribute}", value)


def page() -> str:
    parts = ["# API reference", "Built from the docstrings by `python docs/build_api.py`."]
    parts.append(" · ".join(f"[{name}](#{name})" for name in NAMESPACES))
    for namespace in NAMESPACES:
        module = getattr(pbm, namespace)
        parts += [f"## {namespace}", *markdown(inspect.getdoc(module) or "")]
        for name in module.__all__:
            parts += entry(f"{namespace}.{name}", getattr(module, name))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
