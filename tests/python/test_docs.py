"""The tutorial and the API reference. `python -m tests.python.test_docs` rewrites the reference."""

import functools
import inspect
import re
import textwrap

import polyglue
from tests.lab import ROOT
from tests.projects import write

REFERENCE = ROOT / "docs" / "api.md"
OPENING = """\
# API reference

The names that `import polyglue` gives. This page is made from their docstrings and signatures by
`python -m tests.python.test_docs`. [Running](running.md#options-of-run) and
[Tuning](tuning.md) explain the options, and [Writing](writing.md) the interfaces.
"""


def call_text(name, function):
    parameters = inspect.signature(function).parameters.values()
    bare = [one.replace(annotation=one.empty) for one in parameters if one.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def members(cls):
    for name, member in inspect.getmembers(cls):
        is_property = isinstance(member, property | functools.cached_property)
        is_public = not name.startswith("_") or name == "__call__"
        if is_public and (is_property or inspect.isfunction(member)):
            assert member.__doc__, f"{cls.__name__}.{name} has no docstring"
            text = " ".join(member.__doc__.split()).replace("|", r"\|")
            yield f"| `{name if is_property else call_text(name, member)}` | {text} |"


def reference():
    parts = [OPENING]
    for name in sorted(set(polyglue.__all__) - {"__version__"}, key=str.swapcase):
        member = getattr(polyglue, name)
        parts.append(f"## `polyglue.{name}`\n")
        if inspect.isfunction(member):
            call = textwrap.fill(call_text(name, member), 100, subsequent_indent="    ")
            parts.append(f"```python\n{call}\n```\n")
        parts.append(f"{inspect.cleandoc(member.__doc__)}\n")
        if inspect.isclass(member) and (rows := list(members(member))):
            parts.append("\n".join(["| Member | |", "|---|---|", *rows, ""]))
    return "\n".join(parts)


def test_the_reference_matches_the_code():
    assert REFERENCE.read_text() == reference(), "run `python -m tests.python.test_docs`"


def test_the_tutorial_runs_beside_a_package_named_agents(lab, project):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    code, shortened = re.subn("STEPS, TRIALS = .*", "STEPS, TRIALS = 500, 2", "\n".join(blocks))
    assert shortened == 1
    checks = "assert not results.failed and results.plot()._repr_png_()[1:4] == b'PNG'"
    write("agents/__init__.py")
    write("tutorial.py", f"import agents\n{code}\n{checks}")
    script = lab.python("tutorial.py").succeeds()
    assert "1 MDP that the search never saw" in script.err
    assert (project / "curves.pdf").read_bytes().startswith(b"%PDF")
    assert "Q, tuned" in (project / "table.tex").read_text()
    assert len(lab.rows("results/lakes")) == 30


if __name__ == "__main__":
    REFERENCE.write_text(reference())
