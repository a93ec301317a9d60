import os
from contextlib import closing

import pytest

from stilts.core.errors import ToolError
from stilts.knowledge import refresh
from stilts.knowledge.index import Index
from stilts.workspace.paths import Workspace
from stilts.workspace.settings import WorkspaceSettings
from tests.support.files import lay_out


@pytest.fixture
def index(tmp_path, home):
    with closing(Index(Workspace(tmp_path), home)) as index:
        yield index


def defined(index):
    index.refresh()
    return {(path, symbol.name) for path in index.files() for symbol in index.symbols(path)}


def test_only_changed_files_are_parsed_again(tmp_path, index):
    lay_out(tmp_path, {"a.py": "A = 1\n", "b.py": "B = 1\n"})
    assert (index.refresh().updated, index.refresh().updated) == (2, 0)
    lay_out(tmp_path, {"a.py": "C = 1\n"})
    assert index.refresh().updated == 1
    assert defined(index) == {("a.py", "C"), ("b.py", "B")}


def test_an_edit_within_one_tick_of_the_file_clock_is_seen(tmp_path, index, monkeypatch):
    monkeypatch.setattr(refresh, "_stamp", lambda stat: "a clock that has not ticked")
    for name in "ABC":
        lay_out(tmp_path, {"a.py": f"{name} = 1\n"})
        assert defined(index) == {("a.py", name)}


def test_a_settled_file_is_not_read_until_it_changes(tmp_path, index, monkeypatch):
    monkeypatch.setattr(refresh, "_CLOCK_TICK_NS", -1)
    lay_out(tmp_path, {"a.py": "A = 1\n", "new": "B = 1\n"})
    index.refresh()
    with monkeypatch.context() as patch:
        patch.delattr(refresh, "read_text")
        assert defined(index) == {("a.py", "A")}
    before = (tmp_path / "a.py").stat()
    os.utime(tmp_path / "new", ns=(before.st_atime_ns, before.st_mtime_ns))
    (tmp_path / "new").replace(tmp_path / "a.py")
    assert defined(index) == {("a.py", "B")}


def test_deleted_renamed_and_newly_ignored_files_leave(tmp_path, index):
    lay_out(tmp_path, {"a.py": "apple = 1\n", "b.py": "pear = 1\n", "c.py": "plum = 1\n"})
    index.refresh()
    (tmp_path / "a.py").unlink()
    (tmp_path / "b.py").rename(tmp_path / "d.py")
    lay_out(tmp_path, {".gitignore": "c.py\n"})
    assert defined(index) == {("d.py", "pear")}
    assert [passage.path for passage in index.search("apple pear plum")] == ["d.py"]


@pytest.mark.parametrize("encoding", ["utf_8", "utf_8_sig", "utf_16"])
def test_a_file_is_indexed_however_it_was_saved(tmp_path, index, encoding):
    lay_out(tmp_path, {"a.py": "café = 1\r\nTEA = 2\r\n".encode(encoding), "b.png": b"\x89PNG\0\0"})
    assert defined(index) == {("a.py", "café"), ("a.py", "TEA")}
    assert [(p.start, p.text) for p in index.search("cafe")] == [(1, "café = 1")]


def test_a_symlink_is_not_followed(tmp_path, home, index):
    lay_out(home, {"outside.py": "SECRET = 1\n"})
    (tmp_path / "link.py").symlink_to(home / "outside.py")
    assert defined(index) == set()


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ({"max_files": 2}, (2, 0, False)),
        ({"max_search_bytes": 13}, (2, 0, False)),
        ({"max_file_bytes": 6}, (2, 1, True)),
    ],
)
def test_a_limit_is_reported(tmp_path, home, limit, expected):
    lay_out(tmp_path, {"a.py": "A = 1\n", "b.py": "B = 1\n", "c.py": "C = 100\n"})
    with closing(Index(Workspace(tmp_path, WorkspaceSettings(**limit)), home)) as index:
        state = index.refresh()
    assert (state.files, state.too_large, state.complete) == expected


def test_two_processes_share_one_index(tmp_path, home, index):
    lay_out(tmp_path, {"a.py": "A = 1\n"})
    index.refresh()
    with closing(Index(Workspace(tmp_path), home)) as other:
        assert other.refresh().updated == 0
        lay_out(tmp_path, {"a.py": "B = 1\n"})
        assert defined(other) == defined(index) == {("a.py", "B")}


@pytest.mark.parametrize("intact", [0, 4096])
def test_a_damaged_index_is_rebuilt(tmp_path, home, index, intact):
    lay_out(tmp_path, {"a.py": "A = 1\n"})
    index.refresh()
    index.close()
    (file,) = home.glob("*.db")
    file.write_bytes(file.read_bytes()[:intact].ljust(file.stat().st_size, b"x"))
    assert defined(index) == {("a.py", "A")}


def test_an_unusable_folder_is_named(tmp_path, home):
    lay_out(home, {"file": ""})
    with pytest.raises(ToolError, match=r"Cannot use the index at .*file"):
        Index(Workspace(tmp_path), home / "file").refresh()


@pytest.mark.parametrize(
    ("importer", "statement", "imported"),
    [
        ("app/main.py", "from . import cart", "app/cart.py"),
        ("tests/test_cart.py", "from app.cart import total", "src/app/cart.py"),
        ("web/main.ts", "import { total } from '../lib/cart.js';", "lib/cart.ts"),
        ("main.js", "const cart = require('./cart');", "cart/index.js"),
        ("main.go", 'package main\nimport "example.com/shop/cart"', "cart/total.go"),
        ("src/main.rs", "use crate::cart::{total, Item};", "src/cart.rs"),
        ("src/main.c", '#include "cart.h"', "include/cart.h"),
        ("src/app/Main.java", "import shop.Cart;", "src/shop/Cart.java"),
    ],
)
def test_imports_lead_to_files(tmp_path, index, importer, statement, imported):
    lay_out(tmp_path, {importer: f"{statement}\n", imported: "x\n"})
    index.refresh()
    assert (index.imports(importer), index.importers(imported)) == ([imported], [importer])


def test_a_definition_is_found_by_any_of_its_names(tmp_path, index):
    lay_out(tmp_path, {"shop/cart.py": "class Cart:\n    def total(self): ...\nTotal = 1\n"})
    index.refresh()
    for name in ["total", "Cart.total", "`Cart::total()`", "shop.cart.Cart.total", "cart.TOTAL"]:
        assert index.definitions(name)[0].qualified == "Cart.total", name
    assert index.definitions("Other.total") == []


def test_a_huge_file_is_searched_as_plain_text_and_its_long_line_is_cut(tmp_path, index):
    lay_out(tmp_path, {"a.js": f"function needle() {{}}{' ' * 1_000_000}\n"})
    assert defined(index) == set()
    assert [len(passage.text) for passage in index.search("needle")] == [4_000]
