"""The disk cache behind `kernel`. Each `load` stands for a new process: it imports afresh."""

import errno
import fcntl
import importlib
import os
import sys

import pytest
from numba.core import config

HEAD = "from rlglue_bridge.compiled import State, kernel\nimport numba, numpy as np\n"
CALLEE = "@kernel\ndef base(): return {}"
OVERLOAD = """
def base(): ...
@numba.extending.overload(base)
def _base(): return lambda: {}
"""
# How the kernel's module gets at the helper, the expression that it returns, and the helper.
FORMS = {
    "callee": ("from helper import base", "base()", CALLEE),
    "inlined": ("import helper", "helper.base()", CALLEE.replace("l\n", "l(inline='always')\n")),
    "njit": ("import helper as h", "h.base()", CALLEE.replace("kernel", "numba.njit")),
    "constant": ("from helper import *", "BASE", "BASE = {}"),
    "array": ("h = __import__('hel' + 'per')", "h.TABLE[1]", "TABLE = np.array([0, {}])"),
    "derived": ("import helper; N = helper.read()", "N", "def read(): return {}"),
    "overload": ("from helper import base", "base()", OVERLOAD),
    "closure": (
        "from helper import base",
        "base()",
        "def make(n): return kernel(lambda: n)\nbase = make({})",
    ),
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Writes the given modules, and returns `entry.get` with whether it came from the cache."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(config, "CACHE_DIR", "")

    def forget():
        for name in ("entry", "helper"):
            sys.modules.pop(name, None)

    def load(folder=tmp_path, **modules):
        folder.mkdir(exist_ok=True)
        for name, text in modules.items():
            (folder / f"{name}.py").write_text(HEAD + text)
        forget()
        monkeypatch.syspath_prepend(folder)
        return importlib.import_module("entry")

    yield load
    forget()


def outcome(module, *arguments):
    return module.get(*arguments), bool(module.get.stats.cache_hits)


def entry(imports, expression):
    return f"{imports}\n@kernel\ndef get(): return {expression}"


@pytest.mark.parametrize("form", FORMS)
def test_it_is_used_and_notices_an_edit_to_a_helper(load, form):
    imports, expression, helper = FORMS[form]
    load(entry=entry(imports, expression), helper=helper.format(1))
    seen = [outcome(load(helper=helper.format(base))) for base in (1, 1, 7)]
    assert seen == [(1, False), (1, True), (7, False)]


def test_the_code_in_memory_counts_and_not_the_file(load, tmp_path):
    early = load(entry=entry("from helper import base", "base()"), helper=CALLEE.format(1))
    (tmp_path / "helper.py").write_text(HEAD + CALLEE.format(2))
    assert (early.get(), load().get()) == (1, 2)


def test_namesakes_in_two_folders_stay_apart_in_one_process(load, tmp_path):
    text = "class S(State):\n    {}: int\n    {}: int\n@kernel\ndef get(s): return s.a"
    for cached in (False, True):
        modules = [load(tmp_path / order, entry=text.format(*order)) for order in ("ab", "ba")]
        assert [outcome(each, each.S(a=1, b=2)) for each in modules] == [(1, cached)] * 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: b"garbage" * 99,
        lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:],
    ],
)
def test_a_damaged_file_is_rebuilt(load, tmp_path, damage):
    load(entry=entry("", "5")).get()
    [file] = tmp_path.rglob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert [outcome(load()) for _ in range(2)] == [(5, False), (5, True)]


def refuse(*arguments):
    raise OSError(errno.ENOSYS, "not on this file system")


def test_it_needs_no_locks(load, monkeypatch):
    for name in ("flock", "lockf"):
        monkeypatch.setattr(fcntl, name, refuse)
    assert [outcome(load(entry=entry("", "5"))) for _ in range(2)] == [(5, False), (5, True)]


def test_a_full_disk_costs_only_the_cache(load, monkeypatch):
    monkeypatch.setattr(os, "fsync", refuse)
    assert [outcome(load(entry=entry("", "5"))) for _ in range(2)] == [(5, False)] * 2


def test_bounds_checks_catch_an_index_that_the_ordinary_cache_lets_through(lab):
    text = "@kernel\ndef get(a): return a[2]\nprint(get(np.arange(3)[:2]))"
    (lab.folder / "entry.py").write_text(HEAD + text)
    assert lab.python("entry.py").succeeds().out == "2\n"
    lab.variables["NUMBA_BOUNDSCHECK"] = "1"
    checked = lab.python("entry.py")
    assert checked.code and "IndexError" in checked.err
    del lab.variables["NUMBA_BOUNDSCHECK"]
    assert "compiling" not in lab.python("entry.py").succeeds().err


def test_cached_code_finds_numbas_symbols_without_the_compiler_being_loaded(lab):
    text = "@kernel\ndef get(n): return {str(i): np.ones(i) for i in range(n)}['2'].sum()\n"
    text += "import sys; print(get(3), 'numba.np.polynomial' in sys.modules)"
    (lab.folder / "entry.py").write_text(HEAD + text)
    assert lab.python("entry.py").succeeds().out == "2.0 True\n"
    assert lab.python("entry.py").succeeds().out == "2.0 False\n"
