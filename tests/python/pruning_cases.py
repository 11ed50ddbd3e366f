"""Random cases for pruning, and their comparison with the result over every pair."""

import contextlib
import types

import numpy as np

import kreduce
from checking import (
    INSTRUCTION_SETS,
    KINDS,
    as_tuple,
    assert_same,
    assert_within,
    make_ranges,
    plan,
    variable_names,
)
from random_formulas import NARROW, RandomFormula, pick

FAMILIES = {
    "least": ["Min", "ArgMin", "Min_ArgMin", "Max_ArgMax", "ArgMax"],
    "k_least": ["KMin", "ArgKMin", "KMin_ArgKMin", "KMax_ArgKMax"],
    "zeros": ["Sum"],
    "tolerance": ["Sum"],
    "shifted": ["LogSumExp", "LogSumExpWeight", "SumSoftMaxWeight", "Max_SumShiftExpWeight"],
}
DISTANCES = ["SqDist({x},{y})", "Norm2({x}-{y})/9", "Sum(Abs({x}-{y}))/12", "Max(Abs({x}-{y}))/8"]
DISTANCES += ["v1*SqDist({x},{y})", "SqDist({x}/s1,{y}/s1)", "Sum(Square(Sin({x}-{y})))"]
WINDOWS = ["ReLU(1-{d}*40)*{f}", "Step(0.02-{d})*{f}", "IfElse({d}-0.02,0,{f})"]
WINDOWS += ["{f}*Exp(-{d}*30000)", "Powf(ReLU(1-{d}*50),s1)*{f}", "{f}*Sigmoid(3-{d}*40000)"]
DECAYS = ["Exp(-{d}*600)*{f}", "{f}/Pow(1+{d}*400,8)", "(1+{d})*Exp(-{d}*s1*900)*{f}"]


def uniform(rng, count, dim):
    return rng.uniform(-1, 1, (count, dim))


def clustered(rng, count, dim):
    """Clusters of very different sizes, and a few points far from all others."""
    centres = np.linspace(-1, 1, 7)[:, None] * np.where(np.arange(dim) % 2, -1, 1)
    which = rng.integers(len(centres), size=count)
    points = centres[which] + 0.1 * 0.2 ** which[:, None] * rng.standard_normal((count, dim))
    points[rng.integers(count, size=3)] *= 50
    return points


def duplicated(rng, count, dim):
    """On a coarse grid, so that nearly every selection is a tie."""
    steps = round(100 ** (1 / dim) / 2)
    return rng.integers(-steps, steps + 1, (count, dim)) / 2 ** np.ceil(np.log2(steps))


def degenerate(rng, count, dim):
    """On a line, with one constant coordinate and a fifth of the points in one place."""
    points = np.repeat(uniform(rng, count, 1), dim, axis=1)
    points[:, 1:2] = 0.25
    points[rng.random(count) < 0.2] = points[0]
    return points


DATA = {function.__name__: function for function in [uniform, clustered, duplicated, degenerate]}
DATA["non_finite"] = uniform


@contextlib.contextmanager
def counting_pairs():
    """Gives an object whose `share` is set, at the end, to the share of pairs evaluated."""
    count, before = types.SimpleNamespace(), kreduce.statistics()
    yield count
    after = kreduce.statistics()
    evaluated, requested = (after[n] - before[n] for n in ["pairs_evaluated", "pairs_requested"])
    count.share = evaluated / requested


class Case:
    """A reduction that can be run pruned, and compared with its dense result."""

    def __init__(self, formula, reduction="Sum", **arguments):
        self.formula, self.reduction, self.arguments = formula, reduction, arguments
        self.names = variable_names(formula, arguments.get("formula2"))
        self.op = plan(formula, reduction, **arguments)

    def compare(self, *arrays, prune="always", tolerance=0.0, **options):
        """Returns the share of the pairs that were evaluated."""
        dense = self.op(*arrays, prune=False, **options)
        with counting_pairs() as count:
            pruned = self.op(*arrays, prune=prune, tolerance=tolerance, **options)
        if "Sum" not in self.reduction:
            for actual, expected in zip(as_tuple(pruned), as_tuple(dense), strict=True):
                assert_same(actual, expected)
            return count.share
        epsilon = np.finfo(dense.dtype).eps
        with np.errstate(all="ignore"):
            bounds = self._bounds(arrays, options, dense, tolerance + 64 * epsilon)
            bounds = bounds + 2 * epsilon * np.abs(dense) + np.finfo(dense.dtype).tiny
        if self.reduction.startswith("Max"):
            bounds[..., 0] = 0
        context = f"{self.reduction} of {self.formula} {self.arguments}"
        assert_within(pruned, dense, np.where(np.isfinite(dense), bounds, 0), context)
        return count.share

    def _bounds(self, arrays, options, dense, allowed):
        """From an error in each sum of `allowed` times the sum of its terms' magnitudes."""
        if self.reduction.startswith("Log"):  # whose weights are positive here
            return np.full(dense.shape, allowed / (1 - allowed))
        formula, arguments = self.formula, dict(self.arguments)
        if self.reduction == "Sum":
            formula = f"Abs({formula})"
        else:
            arguments["formula2"] = f"Abs({arguments.get('formula2', 1)})"
        magnitudes = plan(formula, self.reduction, **arguments)(*arrays, prune=False, **options)
        return magnitudes * (2 * allowed / (1 - allowed) if "Soft" in self.reduction else allowed)


def draw_case(rng, family, dim, axis):
    formulas = RandomFormula(rng)
    if "least" in family or rng.random() < 0.7:
        formulas.dims = [dim, pick(rng, NARROW)]
    reduction = pick(rng, FAMILIES[family])
    is_scalar = family == "shifted" and reduction != "LogSumExp"
    f = formulas.text(1 if is_scalar else pick(rng, [1, 1, *formulas.dims]), pick(rng, [1, 2, 3]))
    d = f"({pick(rng, DISTANCES)})".format(x=f"x{dim}", y=f"y{dim}")
    if reduction == "Sum":
        return Case(pick(rng, WINDOWS if family == "zeros" else DECAYS).format(d=d, f=f), axis=axis)
    if family == "shifted":
        weight = formulas.text(pick(rng, [1, *formulas.dims]), 1)
        weight = f"Square({weight})" if reduction.startswith("Log") else weight
        weights = {"formula2": weight} if reduction.endswith("Weight") else {}
        return Case(f"{f}-{d}*900", reduction, axis=axis, **weights)
    formula = pick(rng, ["{d}", "{d}*60+{f}", "{d}*60+{f}", "Floor({d}*99+{f})"]).format(d=d, f=f)
    k = {"k": pick(rng, [1, 3, 10, 30, 70])} if "K" in reduction else {}
    return Case(f"-({formula})" if "Max" in reduction else formula, reduction, axis=axis, **k)


def draw_arrays(rng, names, positions, batch):
    """`positions` has the points of each category. Other variables may follow them smoothly."""
    dim = positions["Vi"].shape[-1]
    smooth = rng.random() < 0.6

    def one(name):
        category, (low, high) = KINDS[name[0]]
        if category == "Pm":
            return rng.uniform(low, high, (*pick(rng, [(), batch]), int(name[1:])))
        points = positions[category]
        if name in (f"x{dim}", f"y{dim}"):
            return points.copy()
        waves = np.sin(points @ rng.standard_normal((dim, int(name[1:]))))
        unit = (waves + 1) / 2 if smooth else rng.random(waves.shape)
        return low + (high - low) * unit

    return [one(name) for name in names]


def spoil(rng, names, arrays):
    for _ in range(pick(rng, [1, 2, 5])):
        array = pick(rng, [a for n, a in zip(names, arrays, strict=True) if n[0] not in "ps"])
        array.flat[rng.integers(array.size)] = pick(rng, [np.nan, np.inf, -np.inf])


def draw_ranges(rng, m, n):
    """With a gap, an overlap, and a block that meets nothing."""
    cuts = np.sort(rng.integers(0, m + 1, 3))
    low, high = np.sort(rng.integers(0, n + 1, 2))
    return make_ranges(
        ((0, cuts[0]), [(0, low), (high, n)]),
        ((cuts[0], cuts[1]), [(0, high), (low, n)]),
        ((min(cuts[1] + 5, cuts[2]), cuts[2]), pick(rng, [[], [(0, n)]])),
        ((cuts[2], m), [(0, n)]),
    )


def check_random_case(rng, family, data, rows, columns, dims=(1, 2, 2, 3), **options):
    """Returns the share of the pairs that were evaluated."""
    dim, axis, batch = pick(rng, dims), pick(rng, [0, 1]), pick(rng, [(), (), (), (2,)])
    case = draw_case(rng, family, dim, axis)
    rows, columns = rows + int(rng.integers(40)), columns + int(rng.integers(40))
    sizes = {"Vi": rows if axis else columns, "Vj": columns if axis else rows}
    positions = {}
    for category, count in sizes.items():
        shape = pick(rng, [(), batch])
        points = DATA[data](rng, count * int(np.prod(shape)), dim)
        positions[category] = points.reshape(*shape, count, dim)
    arrays = draw_arrays(rng, case.names, positions, batch)
    if data == "non_finite":
        spoil(rng, case.names, arrays)
    dtype = pick(rng, [np.float32, np.float64])
    arrays = [array.astype(dtype, order=pick(rng, "CF")) for array in arrays]
    if rng.random() < 0.25:
        options["ranges"] = draw_ranges(rng, *sizes.values())
    if family == "tolerance" or rng.random() < 0.3:
        options["tolerance"] = pick(rng, [1e-1, 1e-3, 1e-6])
    options.setdefault("instruction_set", pick(rng, INSTRUCTION_SETS))
    return case.compare(*arrays, **options)


def check_until_pruned(seed, family, data, *sizes, **options):
    """Every case drawn is checked, but one in which little is skipped proves little."""
    key = [seed, list(FAMILIES).index(family), list(DATA).index(data)]
    for attempt in range(20):
        rng = np.random.default_rng([*key, attempt])
        if check_random_case(rng, family, data, *sizes, **options) < 0.7:
            return
    raise AssertionError("no case was pruned")
