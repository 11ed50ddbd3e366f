"""torch.vmap, torch.func, forward mode and the tracers, each against dense PyTorch."""

import functools

import pytest
import torch
from dense import MASK, RANGES, assert_close, dense, inputs, rand, reduction, values
from torch import func
from torch.autograd import forward_ad

import kreduce

FAMILIES = ["Sum", "LogSumExp", "KMin", "Dense"]
ALL = (0, 1, 2, 3)


def both(name="Sum", ranges=None):
    mask = None if ranges is None else MASK
    ours = reduction(name)
    return (
        lambda *arrays: ours(*arrays, ranges=ranges),
        functools.partial(dense, name=name, mask=mask),
    )


def assert_agree(transform, functions, arrays):
    assert_close(*(transform(function)(*arrays) for function in functions))


def scalar(function):
    return lambda *arrays: values(function(*arrays)).sin().sum()


def stacked(array, dim):
    return array if dim is None else torch.stack([array, array.sqrt(), array.cos()], dim)


@pytest.mark.parametrize("name", ["Sum", "ArgMin", "KMin_ArgKMin", "Dense", "Diagonal"])
@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize(
    "dims", [(0, None, None, None), (None, 1, -1, None), (None, None, None, 0)]
)
def test_vmap(name, batched, dims):
    arrays = map(stacked, inputs(name, batched), dims)
    assert_agree(lambda f: torch.vmap(f, dims), both(name), list(arrays))


def test_backward_through_nested_vmap_with_ranges():
    x, y, b, s = inputs()
    arrays = [rand(3, *x.shape), rand(2, *y.shape), b, s]

    def gradients(f):
        mapped = torch.vmap(torch.vmap(f, (0, None, None, None)), (None, 0, None, None))
        return lambda *arrays: torch.autograd.grad(scalar(mapped)(*arrays), arrays)

    assert_agree(gradients, both("Sum", RANGES), arrays)


TRANSFORMS = {
    "grad": lambda f: func.grad(scalar(f), ALL),
    "vjp": lambda f: lambda *arrays: func.vjp(f, *arrays)[1](f(*arrays)),
    "jvp": lambda f: lambda *arrays: func.jvp(f, arrays, arrays),
    "jacrev": lambda f: func.jacrev(f, ALL),
    "jacfwd": lambda f: func.jacfwd(f, ALL),
    "hessian": lambda f: func.hessian(scalar(f), (0, 3)),
    "jacrev of jacfwd": lambda f: func.jacrev(func.jacfwd(scalar(f), (0, 3)), (0, 3)),
    "jacfwd of jacfwd": lambda f: func.jacfwd(func.jacfwd(scalar(f), (0, 3)), (0, 3)),
    "gradient per sample": lambda f: (
        lambda x, *rest: torch.vmap(lambda x: func.grad(scalar(f), ALL)(x, *rest))(stacked(x, 0))
    ),
    "vectorized jacobian": lambda f: (
        lambda *arrays: torch.autograd.functional.jacobian(f, arrays, vectorize=True)
    ),
    "vectorized hessian": lambda f: (
        lambda *arrays: torch.autograd.functional.hessian(scalar(f), arrays, vectorize=True)
    ),
}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("name", FAMILIES)
def test_transform_with_batches(name, transform):
    assert_agree(TRANSFORMS[transform], both(name), inputs(name, batched=True))


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transform_with_ranges(transform):
    assert_agree(TRANSFORMS[transform], both("Sum", RANGES), inputs())


def test_ranges_may_be_made_inside_a_transform():
    def ours(x, *rest):
        labels = torch.arange(4) // 2, torch.arange(5) // 3
        return reduction()(x, *rest, ranges=kreduce.Ranges.from_groups(*labels))

    mask = (torch.arange(4) // 2)[:, None] == torch.arange(5) // 3
    assert_agree(func.jacrev, (ours, functools.partial(dense, mask=mask)), inputs())


def test_ranges_that_differ_under_vmap_are_refused():
    arrays = inputs()

    def ours(slices):
        return reduction()(*arrays, ranges=(RANGES[0], slices, RANGES[2]))

    with pytest.raises(kreduce.ArgumentError, match="slices_i must be the same for every problem"):
        torch.vmap(ours)(torch.tensor([[2, 3], [1, 3]]))


@pytest.mark.parametrize("name", ["Sum", "Min_ArgMin"])
def test_dual_tensors_that_need_no_gradient(name):
    def tangent(f):
        def compute(x, y, b, s):
            with torch.no_grad(), forward_ad.dual_level():
                out = f(forward_ad.make_dual(x, x.cos()), y, b, forward_ad.make_dual(s, -s))
                return forward_ad.unpack_dual(values(out)).tangent

        return compute

    assert_agree(tangent, both(name), [array.detach() for array in inputs()])


@pytest.mark.filterwarnings("ignore:Attempted to insert a get_attr Node")
def test_linearize_replays_the_call():
    arrays = [array.detach() for array in inputs()]
    tangents = [array.cos() for array in arrays]
    functions = both("Sum", kreduce.Ranges(*RANGES))
    assert_agree(lambda f: func.linearize(f, *arrays)[1], functions, tangents)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_jit_trace_replays_the_call():
    traced = torch.jit.trace(both()[0], tuple(array.detach() for array in inputs()))
    arrays = inputs()
    assert_close(traced(*arrays), dense(*arrays))
