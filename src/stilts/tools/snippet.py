"""Run the code on standard input, and print its last expression as a notebook would.

The project's interpreter runs this text, so it keeps to what Python 3.6 understands.
"""

import ast
import linecache
import sys
import traceback
import types

NAME = "<code>"


def run(source: str) -> None:
    linecache.cache[NAME] = (len(source), None, source.splitlines(keepends=True), NAME)
    # Pickle and unittest look for the code's definitions in the main module.
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    tree = ast.parse(source, NAME)
    last = tree.body[-1] if tree.body else None
    if isinstance(last, ast.Expr):
        tree.body.pop()
    exec(compile(tree, NAME, "exec"), vars(main))
    if isinstance(last, ast.Expr):
        value = eval(compile(ast.Expression(last.value), NAME, "eval"), vars(main))
        if value is not None:
            print(value)


if __name__ == "__main__":
    sys.path.append("src")
    try:
        run(sys.stdin.buffer.read().decode("utf-8-sig"))
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != NAME:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        sys.exit(1)
