"""Each element-wise function against its accuracy limit, over its whole range."""

from fractions import Fraction
from functools import cache

import mpmath
import numpy as np
import pytest

import kreduce

LIMIT_ULP = 4
DRAWS = 6000  # of each kind
Wide = np.longdouble

pytestmark = pytest.mark.parametrize("isa", kreduce.instruction_sets())


@pytest.fixture(autouse=True)
def _references_may_overflow():
    assert np.finfo(Wide).nmant >= 63, "the references need a long double wider than float64"
    with np.errstate(all="ignore"):
        yield


def evaluate(formula, isa, *columns):
    """With no Vj, each row has one term. Unlike the reductions, Dense keeps the sign of a zero."""
    aliases = [f"{name}=Vi(1)" for name in "xy"[: len(columns)]]
    op = kreduce.Reduction(formula, aliases, reduction="Dense")
    return op(*(column[:, None] for column in columns), instruction_set=isa).ravel()


def errors_in_ulp(actual, exact):
    """Infinite where a NaN, an infinity or a sign is wrong."""
    info = np.finfo(actual.dtype)
    rounded = exact.astype(actual.dtype)
    _, exponent = np.frexp(np.maximum(np.abs(exact), info.tiny))
    errors = np.abs(actual - exact) / np.ldexp(Wide(info.eps), exponent - 1)
    special = ~np.isfinite(rounded) | ~np.isfinite(actual) | (exact == 0)
    errors = np.where(special, np.where(actual == rounded, 0, np.inf), errors)
    errors = np.where(np.signbit(actual) == np.signbit(exact), errors, np.inf)
    return np.where(np.isnan(actual) & np.isnan(exact), 0, errors)


def assert_accurate(actual, exact, arguments, limit=LIMIT_ULP):
    errors = errors_in_ulp(actual, exact)
    wrong = np.flatnonzero(~(errors <= limit))
    assert wrong.size == 0, f"{wrong.size} of {errors.size} are wrong:\n" + "\n".join(
        f"at {[column[k] for column in arguments]}: {actual[k]!r}, not {exact[k]}: {errors[k]} ulp"
        for k in wrong[:5]
    )


def both_signs(values):
    return np.concatenate([values, -values])


def neighbours(centres, dtype, reach):
    """The floats within `reach` steps of each positive centre."""
    integer = f"i{np.dtype(dtype).itemsize}"
    bits = np.asarray(centres).astype(dtype).view(integer)
    return (bits[:, None] + np.arange(-reach, reach + 1, dtype=integer)).ravel().view(dtype)


def special_values(dtype):
    info = np.finfo(dtype)
    extremes = [info.smallest_subnormal, info.tiny, info.max, np.inf, np.nan]
    near_one = [1 - info.epsneg, 1, 1 + info.eps]
    last_fractions = [0.5 / info.eps + 0.5, 1 / info.eps + 1, 2 / info.eps + 2]
    return both_signs(np.array([0, 0.5, 1.5, 2, 3, *near_one, *last_fractions, *extremes], dtype))


def hard_points(dtype):
    """Where a result overflows, underflows or saturates, or an algorithm changes its course."""
    info = np.finfo(dtype)
    ranges = np.log(np.array([info.max, info.tiny, info.smallest_subnormal, info.eps], Wide))
    root = np.sqrt(2)
    centres = [
        *np.abs(ranges),
        *np.sqrt(np.abs(ranges)),
        ranges[0] + np.log(2),
        *(np.log(2) * np.arange(1, 9) / 2),
        *(np.pi * np.arange(1, 9) / 4),
        *(2.0 ** np.array([-60, -1, 0, 1, 2, 17, 20, info.nmant - 1, info.nmant, 40])),
        *(root / 2, root, root - 1, 1 - root / 2, 6, 10, 20, 40, info.tiny),
    ]
    return both_signs(neighbours(centres, dtype, reach=20))


def closest_to_quarter_turns(dtype):
    """For each exponent, the float that comes closest to a multiple of pi/2."""
    info = np.finfo(dtype)
    with mpmath.workprec(1400):
        two_over_pi = Fraction(int(mpmath.ldexp(2 / mpmath.pi, 1300)), 2**1300)
    points = []
    for exponent in range(-info.nmant, info.maxexp - info.nmant):
        turns = two_over_pi * Fraction(2) ** exponent % 1
        significand = turns.limit_denominator(2 ** (info.nmant + 1) - 1).denominator
        points.append(np.ldexp(float(significand), exponent))
    return np.array(points, dtype)


def random_bits(rng, dtype):
    return np.frombuffer(rng.bytes(DRAWS * np.dtype(dtype).itemsize), dtype)


@cache
def whole_range(dtype):
    rng = np.random.default_rng(1)
    info = np.finfo(dtype)
    signs = rng.choice([-1, 1], DRAWS)
    drawn = [
        *(rng.uniform(-width, width, DRAWS) for width in (1, 3, 20, 1.1 * np.log(info.max))),
        signs * 2 ** rng.uniform(-45, 45, DRAWS),
        signs * (1 + rng.uniform(-1, 1, DRAWS) * 2 ** rng.uniform(-info.nmant, 0, DRAWS)),
        signs * info.tiny * 2 ** rng.uniform(-info.nmant, 1, DRAWS),
    ]
    chosen = [special_values(dtype), hard_points(dtype), closest_to_quarter_turns(dtype)]
    points = [*chosen, random_bits(rng, dtype), *(values.astype(dtype) for values in drawn)]
    return np.concatenate(points)


def special_pairs(dtype):
    return [grid.ravel() for grid in np.meshgrid(special_values(dtype), special_values(dtype))]


@cache
def whole_plane(dtype):
    rng = np.random.default_rng(2)
    x = whole_range(dtype)
    powers_in_range = rng.uniform(-1.1, 1.1, x.size) * np.log(np.finfo(dtype).max) / np.log(abs(x))
    pairs = [
        special_pairs(dtype),
        (x, rng.permutation(x)),
        (x, x * rng.uniform(-3, 3, x.size)),
        (abs(x), powers_in_range),
        (x, np.round(powers_in_range)),
    ]
    return [np.concatenate([pair[k].astype(dtype) for pair in pairs]) for k in range(2)]


def erf(x):
    def in_two_parts(value):
        exact = mpmath.erf(value)
        return float(exact), float(exact - float(exact))

    result = np.where(abs(x) < 1, x * 2 / np.sqrt(np.arccos(Wide(-1))), np.sign(x))
    curved = (abs(x) > 1e-10) & (abs(x) < 7)  # elsewhere, the above is right to 20 digits
    with mpmath.workprec(80):
        parts = [in_two_parts(float(value)) for value in x[curved]]
    result[curved] = np.array(parts, Wide).sum(axis=1)
    return result


def erfc(x):
    result = np.where(x > 28, Wide(0), 1 - erf(x))
    tail = (x > 1) & (x <= 28)  # beyond, it is far below every float64
    with mpmath.workprec(80):
        result[tail] = [Wide(mpmath.nstr(mpmath.erfc(float(value)), 22)) for value in x[tail]]
    return result


UNARY = {
    "Sqrt": np.sqrt,
    "Rsqrt": lambda x: np.where(x == 0, 0, 1 / np.sqrt(x)),
    "Expm1": np.expm1,
    "Log": np.log,
    "Log2": np.log2,
    "Log10": np.log10,
    "Log1p": np.log1p,
    "XLogX": lambda x: np.where(x == 0, 0, x * np.log(x)),
    "Sin": np.sin,
    "Cos": np.cos,
    "Tan": np.tan,
    "SinXDivX": lambda x: np.where(x == 0, 1, np.sin(x) / x),
    "Asin": np.arcsin,
    "Acos": np.arccos,
    "Atan": np.arctan,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Tanh": np.tanh,
    "Erf": erf,
    "Erfc": erfc,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}


@cache
def exact_values(name, dtype):
    return UNARY[name](whole_range(dtype).astype(Wide))


@pytest.mark.parametrize("name", UNARY)
def test_functions_of_one_argument(name, isa, dtype):
    x = whole_range(dtype)
    assert_accurate(evaluate(f"{name}(x)", isa, x), exact_values(name, dtype), [x])


def summed_over_pairs(formula, isa, x):
    """Sums of one term, of s = x * y with y = 1. Roots in a sum have code of their own."""
    op = kreduce.Reduction(f"s = x*y; {formula}", "x=Vi(1), y=Vj(1)")
    return op(x[:, None], np.ones((1, 1), x.dtype), instruction_set=isa).ravel()


@pytest.mark.parametrize(
    ("formula", "exact"), [("Rsqrt(s)", UNARY["Rsqrt"]), ("1/Sqrt(s)", lambda x: 1 / np.sqrt(x))]
)
def test_inverse_root_in_a_sum(formula, exact, isa, dtype):
    x = whole_range(dtype)
    assert_accurate(summed_over_pairs(formula, isa, x), exact(x.astype(Wide)), [x], limit=2)


@pytest.mark.parametrize("exponent", [-2.5, -1.5, -0.5, 1.5])
def test_half_integer_power_of_a_softened_square(exponent, isa, dtype):
    x = whole_range(dtype)
    op = kreduce.Reduction(f"(Square(y)+x)**{exponent}", "x=Vi(1), y=Vj(1)")
    actual = op(x[:, None], np.zeros((1, 1), dtype), instruction_set=isa).ravel()
    exact = np.power(x.astype(Wide), np.full(x.shape, exponent, Wide))
    assert_accurate(actual, exact, [x], max(LIMIT_ULP, 2 * abs(exponent)))


@pytest.mark.parametrize("formula", ["1/Sqrt(s)**3", "1/(s*Sqrt(s))", "8/(2*Sqrt(s))**3"])
def test_inverse_cube_of_a_root_in_a_sum(formula, isa, dtype):
    x = whole_range(dtype)
    exact = 1 / np.sqrt(x.astype(Wide)) ** 3
    info = np.finfo(dtype)
    kept = ~((exact > 0) & (exact < 64 * info.tiny) | (exact > info.max / 64)) | (x == 0)
    kept &= ~np.signbit(x) | (x < 0)
    # Three factors of 2 ulp each is what the manual allows a cube.
    assert_accurate(summed_over_pairs(formula, isa, x[kept]), exact[kept], [x[kept]], limit=6)


def powers_of(base, dtype):
    """The exponents, and the float nearest to each power. Subnormal powers of 10 are too coarse."""
    info = np.finfo(dtype)
    least = info.smallest_subnormal if base == 2 else info.tiny
    exponents = np.arange(-1100, 1100)
    powers = Wide(base) ** exponents
    kept = (least <= powers) & (powers <= info.max)
    return exponents[kept], powers[kept].astype(dtype)


@pytest.mark.parametrize("base", [2, 10])
def test_logarithm_of_a_power_of_its_base_is_whole(base, isa, dtype):
    exponents, powers = powers_of(base, dtype)
    np.testing.assert_array_equal(evaluate(f"Log{base}(x)", isa, powers), exponents)


@pytest.mark.parametrize("exponent", [-11.5, -2.5, -1.5, -0.5, 1.5, 2.5, 11.5])
def test_half_integer_power_has_the_values_of_pow(exponent, isa, dtype):
    x = whole_range(dtype)
    exact = np.power(x.astype(Wide), np.full(x.shape, exponent, Wide))
    limit = max(LIMIT_ULP, 2 * abs(exponent))
    assert_accurate(evaluate(f"x**{exponent}", isa, x), exact, [x], limit)


BINARY = {"Powf": np.power, "Atan2": np.arctan2}


@pytest.mark.parametrize("name", BINARY)
def test_functions_of_two_arguments(name, isa, dtype):
    x, y = whole_plane(dtype)
    exact = BINARY[name](x.astype(Wide), y.astype(Wide))
    assert_accurate(evaluate(f"{name}(x,y)", isa, x, y), exact, [x, y])


@pytest.mark.parametrize("name", BINARY)
def test_one_operand_shared_by_all_lanes(name, isa, dtype):
    """A column's value or a constant meets a vector of rows, on either side."""
    formula = f"Concat(Concat({name}(x,y), {name}(y,x)), Concat({name}(x,1.5), {name}(1.5,x)))"
    op = kreduce.Reduction(formula, ["x=Vi(1)", "y=Vj(1)"], reduction="Dense")
    values = special_values(dtype)[:, None]
    actual = op(values, values, instruction_set=isa).reshape(-1, 4)
    y, x = (column.astype(Wide) for column in special_pairs(dtype))
    constant = np.full_like(x, 1.5)
    for component, operands in enumerate([(x, y), (y, x), (x, constant), (constant, x)]):
        assert_accurate(actual[:, component], BINARY[name](*operands), operands)


def assert_power(actual, exact, t, limit):
    flushed = (actual == 0) & (exact < np.finfo(t.dtype).tiny)
    assert_accurate(actual, np.where(flushed, 0, exact), [t], limit)
    assert (actual[t == 0] == 1).all()
    assert (actual[t < 0] <= 1).all()


def assert_exponential(actual, t):
    size = np.where(abs(t) < 1000, abs(t), 1000)  # On ARM, fmin would keep a signalling NaN.
    assert_power(actual, np.exp(t.astype(Wide)), t, LIMIT_ULP + 2 * size)


def test_exp2(isa, dtype):
    octaves = both_signs(neighbours(np.arange(1, 1100), dtype, reach=3))
    x = np.concatenate([whole_range(dtype), octaves])
    assert_power(evaluate("Exp2(x)", isa, x), np.exp2(x.astype(Wide)), x, LIMIT_ULP)


def test_exp(isa, dtype):
    x = whole_range(dtype)
    assert_exponential(evaluate("Exp(x)", isa, x), x)


def test_exp_with_a_scale_folded_into_it(isa, dtype):
    x = np.concatenate([whole_range(dtype), np.linspace(-1600, 1600, 10 * DRAWS, dtype=dtype)])
    op = kreduce.Reduction("Exp(-(x+y)/2)", ["x=Vi(1)", "y=Vj(1)"])
    assert_exponential(op(x[:, None], np.zeros((1, 1), dtype), instruction_set=isa)[:, 0], -x / 2)


@pytest.mark.parametrize("name", ["Sin", "Cos", "Tanh", "Erf", "Sigmoid"])
def test_bounded_functions_stay_within_one(name, isa, dtype):
    x = whole_range(dtype)
    assert abs(evaluate(f"{name}(x)", isa, x[np.isfinite(x)])).max() == 1


@pytest.mark.parametrize("name", ["Floor", "Ceil", "Abs"])
def test_exact_functions_of_one_argument(name, isa, dtype):
    x, reference = whole_range(dtype), getattr(np, name.lower())
    assert_accurate(evaluate(f"{name}(x)", isa, x), reference(x.astype(Wide)), [x], limit=0)


EXACT_BINARY = {
    "x+y": np.add,
    "x-y": np.subtract,
    "x*y": np.multiply,
    "x/y": np.divide,
    "Minimum(x,y)": np.minimum,
    "Maximum(x,y)": np.maximum,
    "Minimum(x,2) + Maximum(1,y)": lambda x, y: np.minimum(x, 2) + np.maximum(1, y),
    "x<y": np.less,
    "x<=y": np.less_equal,
    "x==y": np.equal,
    "x!=y": np.not_equal,
}


@pytest.mark.parametrize("formula", EXACT_BINARY)
def test_exact_functions_of_two_arguments(formula, isa, dtype):
    x, y = special_pairs(dtype)
    np.testing.assert_array_equal(evaluate(formula, isa, x, y), EXACT_BINARY[formula](x, y))


@pytest.mark.parametrize("name", ["Sin", "Cos"])
def test_a_huge_angle_leaves_its_neighbours_alone(name, isa, dtype):
    x = np.random.default_rng(3).uniform(-1000, 1000, DRAWS).astype(dtype)
    huge = np.arange(DRAWS) % 7 == 0
    alone = evaluate(f"{name}(x)", isa, x)
    mixed = evaluate(f"{name}(x)", isa, np.where(huge, dtype(1e30), x))
    np.testing.assert_array_equal(mixed[~huge], alone[~huge])
