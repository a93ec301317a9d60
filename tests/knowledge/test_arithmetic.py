import warnings
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.core.errors import ToolError
from stilts.knowledge.arithmetic import MAX_CHARS, evaluate


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("0.1 + 0.2", "0.3"),
        ("2^100", "1267650600228229401496703205376"),
        ("1/3 * 3", "1"),
        ("-2**2", "-4"),
        ("2⁻¹ \u00d7 8 ÷ 2", "2"),
        ("3 x 4 = ?", "12"),
        ("10x10", "100"),
        ("$1,200.50 * 3", "3601.5"),
        ("1.5e3 + 1e-2", "1500.01"),
        ("max(1,234)", "234"),
        ("max(1,234, 5)", "1234"),
        ("15% of 80", "12"),
        ("80 + 15% of 80", "92"),
        ("50%+10%", "0.6"),
        ("50%-10%", "0.4"),
        ("1000 * (1 + 5%)^2", "1102.5"),
        ("10 % 3", "1"),
        ("5!", "120"),
        ("math.sqrt(6.25)", "2.5"),
        ("mean([1, 2, 6])", "3"),
        ("round(2.675, 2)", "2.68"),
        ("round(-2.5)", "-3"),
        ("round(sqrt(2), 3)", "1.414"),
        ("floor(1000^(1/3))", "10"),
        ("ceil(-7/2)", "-3"),
    ],
)
def test_rational_answers_are_exact(expression, value):
    result = evaluate(expression)
    assert (result.value, result.exact) == (value, True)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("2/3", "0.666666666666667"),
        ("sin(pi)", "0"),
        ("log(8, 2) + log10(100)", "5"),
        ("round(sqrt(2), 30)", "1.4142135623731"),
        ("floor(sqrt(2) * 10^20)", "1.4142135623731e+20"),
        ("round(1.0001^10000, 2) / 3", "0.906666666666667"),
    ],
)
def test_other_answers_say_that_they_are_rounded(expression, value):
    result = evaluate(expression)
    assert (result.value, result.exact) == (value, False)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("9**9**9", "too long"),
        ("pow(10, 10^10)", "too long"),
        ("0.5^100000", "too long"),
        ("1e99999999", "too long"),
        ("factorial(10^9)", "too long"),
        ("round(1, 99999999)", "too long"),
        ("1" * (MAX_CHARS + 1), "characters long"),
        ("(" * 300 + "1" + ")" * 300, "brackets over 100 deep"),
        ("-" * 1_999 + "1", "too many parts"),
        ("1/0", "divides by zero"),
        ("sqrt(-1)", "no real value"),
        ("tan(pi/2)", "no real value"),
        ("1,5 * 2", "ambiguous"),
        ("80 + 15%", "ambiguous"),
        ("log(100)", "ambiguous"),
        ("0x10", "Cannot read"),
        ("1 # 2", "Cannot read"),
        ("", "Cannot read"),
        ("sqrt(1, 2)", "cannot take 2"),
        ("factorial(2.5)", "whole number"),
        ("len('abc')", "not arithmetic"),
        ("pi.real", "not arithmetic"),
        ("[n for n in (1, 2)]", "not arithmetic"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals_name_their_cause(expression, message):
    with pytest.raises(ToolError, match=message):
        evaluate(expression)


amounts = st.decimals(-(10**9), 10**9, places=4)


@given(amounts, amounts, amounts)
def test_decimal_arithmetic_loses_no_digit(a, b, c):
    result = evaluate(f"({a:,}) * ({b}) - ({c})")
    assert Fraction(result.value) == Fraction(a) * Fraction(b) - Fraction(c)


pieces = [*"0129.,+-*/%^()![] ex²", "sqrt(", "round(", "log(", "floor(", "gcd(", "pi", "if", "99"]


@given(st.lists(st.sampled_from(pieces), max_size=10).map("".join) | st.text(max_size=10))
def test_any_text_gives_a_number_or_a_refusal(expression):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            Fraction(evaluate(expression).value)
        except ToolError as error:
            assert str(error).endswith(".")
    assert not caught
