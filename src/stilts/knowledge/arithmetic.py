"""Arithmetic on fractions, so that it is exact wherever the answer is rational."""

import ast
import math
import operator
import re
import unicodedata
from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction
from itertools import accumulate
from typing import Any

from stilts.core.errors import ToolError
from stilts.core.messages import Frozen

MAX_CHARS = 2_000
MAX_DIGITS = 4_000
MAX_DEPTH = 100

_MAX_BITS = MAX_DIGITS * math.log2(10)
_SHOWN_DIGITS = 15
_SIGNS = str.maketrans(
    {"^": "**", "\u00d7": "*", "·": "*", "÷": "/", "\u2212": "-", "π": "pi"}
    | dict.fromkeys("$€£¥", "")
)
_SUPERSCRIPT = re.compile("⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_PERCENT = re.compile(r"(?<![\d.])([\d.]+) ?%(?: of\b|(?= *(?:$|[*/),+]|- |-[\d.]+%)))")
_ADDED_PERCENT = re.compile(r"(?<![\d.])(?!1[ +-])(?:[\d.]+|\)) ?[-+] ?[\d.]+ ?%(?= *(?:$|[-+),]))")
"""In 1 + 5% the two readings agree."""
_UNREADABLE = re.compile(r"#|(?<![\w.])[\d.]+(?!e[-+]?\d)[a-z]")
"""Python would skip a comment, and warns about a letter that follows a number."""
_TOKEN = re.compile(
    r"(?P<open>[a-z]\w* ?\(|[(\[])|(?P<close>[)\]])"
    r"|(?<![\w.])(?<!\d,)(?P<grouped>[1-9]\d{0,2}(?:,\d{3})+)(?!,?\d)"
)
_SEVERAL_ARGUMENTS = {"[", "min", "max", "sum", "mean", "round", "log", "pow", "gcd", "lcm"}

Number = Fraction | float
"""A float is the result of something irrational."""


class Calculation(Frozen):
    expression: str
    """As it was understood."""
    value: str
    exact: bool


def evaluate(expression: str) -> Calculation:
    if len(expression) > MAX_CHARS:
        raise ToolError(f"The expression is over {MAX_CHARS:,} characters long. Split it.")
    source = _as_python(expression)
    if max(accumulate((c == "(") - (c == ")") for c in source), default=0) > MAX_DEPTH:
        raise ToolError(f"The expression has brackets over {MAX_DEPTH} deep. Split it.")
    try:
        if _UNREADABLE.search(source):
            raise SyntaxError
        number = _value(ast.parse(source, mode="eval").body, source)
    except (SyntaxError, UnicodeError):
        raise ToolError(f"Cannot read {source[:80]!r}. Write it like (2 + 3.5) * 4.") from None
    except ZeroDivisionError:
        raise ToolError("That divides by zero.") from None
    except OverflowError:
        raise ToolError(
            f"A number is too long: the limit is {MAX_DIGITS:,} digits, or 308 if inexact."
        ) from None
    except (RecursionError, MemoryError):
        raise ToolError("The expression has too many parts. Split it.") from None
    except ValueError:
        raise ToolError(f"{source[:80]} has no real value.") from None
    value, exact = _decimal(number)
    return Calculation(expression=source, value=value, exact=exact)


def _as_python(expression: str) -> str:
    text = _SUPERSCRIPT.sub(r"^(\g<0>)", expression)
    text = unicodedata.normalize("NFKC", text).translate(_SIGNS).lower()
    text = _without_thousands(" ".join(text.split()).strip("=? ").replace("math.", ""))
    if unclear := _ADDED_PERCENT.search(text):
        raise ToolError(f"{unclear[0]} is ambiguous. Write 80 * (1 + 15%) or 80 + 0.15.")
    text = _PERCENT.sub(lambda m: f"({m[1]}/100)" + " *" * m[0].endswith("of"), text)
    text = re.sub(r"(?<=[\d)])(?: x|(?<!\b0)x) ?(?=[\d(])", " * ", text)
    text = re.sub(r"(?<![\w.])(\d+)!(?![!=])", r"factorial(\1)", text)
    return re.sub(r", ?", ", ", text)


def _without_thousands(text: str) -> str:
    """Among a function's arguments, commas group digits only if spaced ones part the arguments."""
    enclosing: list[str] = []

    def rewrite(token: re.Match[str]) -> str:
        if token["open"]:
            enclosing.append(token["open"].rstrip(" ("))
        elif token["close"]:
            del enclosing[-1:]
        elif not enclosing or enclosing[-1] not in _SEVERAL_ARGUMENTS or ", " in text:
            return token[0].replace(",", "")
        return token[0]

    plain = _TOKEN.sub(rewrite, text)
    if unclear := re.search(r"\d{1,3},0\d+", plain):
        raise ToolError(f"The comma in {unclear[0]} is ambiguous. Write numbers like 1234.5.")
    return plain


def _value(node: ast.expr, source: str) -> Number:
    match node:
        case ast.Constant(value=int() | float()):
            number = _literal(node, source)
        case ast.Name(id=name) if name in _CONSTANTS:
            number = _CONSTANTS[name]
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign):
            number = _value(node.operand, source) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(op=op) if type(op) in _OPERATORS:
            number = _OPERATORS[type(op)](_value(node.left, source), _value(node.right, source))
        case ast.Call(func=ast.Name(id=name), keywords=[]) if name in _FUNCTIONS:
            number = _call(name, node.args, source)
        case ast.Tuple():
            raise ToolError("A comma there is ambiguous. Write one expression, like 1234.5 * 2.")
        case _:
            raise ToolError(
                f"{str(ast.get_source_segment(source, node))[:60]!r} is not arithmetic. "
                f"Use numbers, + - * / // % **, pi, e and {', '.join(_FUNCTIONS)}."
            )
    return _bounded(number)


def _literal(node: ast.Constant, source: str) -> Number:
    if isinstance(node.value, int):
        return Fraction(node.value)
    digits = ast.get_source_segment(source, node) or ""
    if abs(int(digits.partition("e")[2] or 0)) > MAX_DIGITS:
        raise OverflowError
    return Fraction(digits)


def _call(name: str, nodes: list[ast.expr], source: str) -> Any:
    if len(nodes) == 1 and isinstance(nodes[0], ast.List):
        nodes = nodes[0].elts
    try:
        return _FUNCTIONS[name](*(_value(node, source) for node in nodes))
    except TypeError:
        raise ToolError(f"{name} cannot take {len(nodes)} arguments.") from None


def _bounded(number: Number) -> Number:
    if isinstance(number, float):
        if not math.isfinite(number):
            raise OverflowError
        return number
    if max(abs(number.numerator), number.denominator).bit_length() > _MAX_BITS:
        raise OverflowError
    return Fraction(number)


def _power(base: Number, exponent: Number) -> Number:
    if isinstance(base, Fraction) and isinstance(exponent, Fraction) and exponent.denominator == 1:
        bits = math.log2(max(abs(base.numerator), base.denominator))
        if bits * abs(exponent) <= _MAX_BITS:
            return base ** int(exponent)
    # Interest over thousands of days has too many digits to be exact, yet is not large.
    result = math.pow(base, exponent)
    if base and not result:
        raise OverflowError
    return result


def _sqrt(number: Number) -> Number:
    exact = Fraction(number)
    root = Fraction(math.isqrt(exact.numerator), math.isqrt(exact.denominator))
    return root if isinstance(number, Fraction) and root**2 == number else math.sqrt(number)


def _round(number: Number, places: Number = Fraction(0)) -> Number:
    """Halves go away from zero, as they do at school and in spreadsheets."""
    scale = Fraction(_power(Fraction(10), Fraction(_whole(places))))
    sign = -1 if number < 0 else 1
    return sign * _to_whole(lambda n: math.floor(n + Fraction(1, 2)), sign * number * scale) / scale


def _to_whole(rounding: Callable[[Fraction], int], number: Number) -> Number:
    """Only a float's first digits are sure: the cube root of 1000 is just under 10."""
    if isinstance(number, Fraction):
        return Fraction(rounding(number))
    if math.fabs(number) >= 10 ** (_SHOWN_DIGITS - 1):
        return number
    return Fraction(rounding(Fraction(f"{number:.{_SHOWN_DIGITS}g}")))


def _log(number: Number, base: Number | None = None) -> float:
    if base is None:
        raise ToolError("log is ambiguous without a base. Use ln(x), log10(x) or log(x, base).")
    return math.log(number, base)


def _whole(number: Number) -> int:
    if number != int(number):
        raise ToolError(f"{_decimal(number)[0]} must be a whole number there.")
    return int(number)


def _circular(function: Callable[[Number], float]) -> Callable[[Number], float]:
    """Pi is inexact, so sin(pi) comes out near 0 and tan(pi / 2) merely huge."""

    def call(angle: Number) -> float:
        result = function(angle)
        if abs(result) > 1e15:
            raise ValueError
        return 0.0 if abs(result) < 1e-15 * min(math.fabs(angle), 1e3) else result

    return call


def _decimal(number: Number) -> tuple[str, bool]:
    """Its digits, and whether they are all of them."""
    if isinstance(number, float):
        return f"{number + 0.0:.{_SHOWN_DIGITS}g}", False
    top, bottom = Decimal(number.numerator), Decimal(number.denominator)
    whole_digits = len(str(abs(int(number))))
    quotient = Context(prec=whole_digits + 4 * _SHOWN_DIGITS).divide(top, bottom)
    if quotient == number:
        return f"{quotient:f}", True
    return f"{Context(prec=max(_SHOWN_DIGITS, whole_digits + 6)).plus(quotient):f}", False


_CONSTANTS: dict[str, Number] = {"pi": math.pi, "e": math.e}
_OPERATORS: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sqrt": _sqrt,
    "pow": _power,
    "round": _round,
    "abs": abs,
    "min": lambda *numbers: min(numbers),
    "max": lambda *numbers: max(numbers),
    "sum": lambda *numbers: sum(numbers),
    "mean": lambda *numbers: sum(numbers) / len(numbers),
    # The cap keeps it quick; what it gives is still too large, and is refused.
    "factorial": lambda number: math.factorial(_whole(min(number, MAX_DIGITS))),
    "gcd": lambda a, b: math.gcd(_whole(a), _whole(b)),
    "lcm": lambda a, b: math.lcm(_whole(a), _whole(b)),
    "floor": lambda number: _to_whole(math.floor, number),
    "ceil": lambda number: _to_whole(math.ceil, number),
    "ln": math.log,
    "log": _log,
    **{name: _circular(getattr(math, name)) for name in ("sin", "cos", "tan")},
    **{name: getattr(math, name) for name in ("asin", "acos", "atan", "radians", "degrees")},
    **{name: getattr(math, name) for name in ("log2", "log10", "exp")},
}
