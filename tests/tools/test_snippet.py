import sys

import pytest

from stilts.tools.commands import run_python
from tests.support.context import call, tool_context
from tests.support.files import lay_out


@pytest.fixture
def context(tmp_path, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    return tool_context(tmp_path)


@pytest.mark.parametrize(
    ("code", "output"),
    [
        ("x = 6\nx * 7", "42"),
        ("print('once')", "once"),
        ("# nothing", "(no output)"),
        ("\ufeffx = 'é'\r\nx\r\n", "é"),
        ("if __name__ == '__main__':\n    print('main')", "main"),
        ("import pickle\nclass A: n = 1\npickle.loads(pickle.dumps(A())).n", "1"),
        ("import top, package.inner\ntop.n + package.inner.n", "3"),
    ],
)
async def test_code_runs_as_a_script_and_shows_its_last_value(tmp_path, context, code, output):
    lay_out(tmp_path, {"top.py": "n = 1", "src/package/inner.py": "n = 2"})
    assert (await call(run_python, context, code=code)).text == output


@pytest.mark.parametrize(
    ("line", "error"), [("x / 0", "ZeroDivisionError"), ("x +* 2", "SyntaxError")]
)
async def test_an_error_shows_only_the_codes_own_lines(context, line, error):
    result = await call(run_python, context, code=f"x = 1\n{line}")
    assert not result.ok
    assert result.text.count("File ") == 1
    assert all(part in result.text for part in ('File "<code>", line 2', line, error))
