"""The Fortran module's interfaces, types and constants agree with the C headers."""

import re

import pytest

from c_headers import CALLBACKS, CONSTANTS, FUNCTIONS, ROOT, STRUCTS, differences

TEXT = "".join(file.read_text("utf-8") for file in sorted(ROOT.glob("bindings/**/*.f90")))
TYPE = r"(?:integer|real|character|type)\((?:kind=)?(\w+)\)"
KINDS = {"c_ptr": ("void", 1), "c_funptr": ("function", 1), "c_int": ("int32_t", 0)}
LITERALS = {"ibset(0_c_int64_t, 63)": str(-(2**63))}


def statements(text):
    """Drops comments, and joins continued lines."""
    return re.sub(r"&\s+&?", "", re.sub(r"(?m)(^|\s)!.*", "", text))


def type_of(kind):
    name = kind.removeprefix("c_")
    return KINDS.get(kind, (f"kr_{name}" if f"kr_{name}" in STRUCTS else name, 0))


def variables(body, *, by_reference):
    found = {}
    for kind, attributes, names in re.findall(rf"(?m)^ *{TYPE}([^:\n]*):: (.*)", body):
        base, stars = type_of(kind)
        for name in re.findall(r"\w+", re.sub(r"\(.*?\)", "", names)):
            found[name] = base, stars + (by_reference and "value" not in attributes)
    return found


def procedures(text):
    """Yields the C name and the signature of each interface. A callback's C name is empty."""
    pattern = (
        rf"(?:{TYPE} function|subroutine) \w+\(([^)]*)\) +"
        r'bind\(c, name="(kr_\w+|)"\)((?s:.*?))end (?:function|subroutine)'
    )
    for result, arguments, name, body in re.findall(pattern, text):
        types = variables(body, by_reference=True)
        listed = [(argument, types[argument]) for argument in re.findall(r"\w+", arguments)]
        yield name, [("result", type_of(result) if result else ("void", 0)), *listed]


def constants(text):
    """Yields the constants that are named after one of C's, with kr_, c_ or no prefix."""
    for fortran, number in LITERALS.items():
        text = text.replace(fortran, number)
    for line in re.findall(r"(?m)^ *integer.*, parameter.*:: (.*)", text):
        for name, value in re.findall(r"(\w+) = ([^,]+)", line):
            c_name = "KR_" + re.sub("^(kr|c)_", "", name).upper()
            if c_name in CONSTANTS or c_name.startswith("KR_ERR_"):
                yield c_name, value.strip()


def faults(source):
    text = statements(source)
    found = []
    for name, signature in procedures(text):
        callback = "kr_allocate_fn" if "outputs" in dict(signature) else "kr_progress_fn"
        in_c = FUNCTIONS.get(name) if name else CALLBACKS[callback]
        found += differences(name or "the callback", signature, in_c, signed_only=True)
    for name, body in re.findall(r"(?s)type, bind\(c\) :: (\w+)(.*?)end type", text):
        if fields := STRUCTS.get(type_of(name)[0]):
            declared = list(variables(body, by_reference=False).items())
            found += differences(name, declared, fields, signed_only=True)
    for name, value in constants(text):
        if value != str(CONSTANTS.get(name)):
            found.append(f"{name} is {value}, but {CONSTANTS.get(name)} in C")
    return found


def test_every_declaration_matches_the_headers():
    assert faults(TEXT) == []


def test_no_interface_escapes_the_check():
    bound = re.findall(r"""(?i)name *= *["'](kr_\w+)""", statements(TEXT))
    assert len(bound) > 50
    assert [name for name, _ in procedures(statements(TEXT)) if name] == bound


def test_every_status_has_a_constant():
    # Fortran always takes a solver's report, so it never gets KR_ERR_NOT_CONVERGED.
    statuses = {name for name in CONSTANTS if name.startswith("KR_ERR_")}
    assert statuses - dict(constants(statements(TEXT))).keys() == {"KR_ERR_NOT_CONVERGED"}


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ('"kr_plan_vjp"', '"kr_plan_vpj"', "kr_plan_vpj is not in the headers"),
        ("(c_int32_t), value :: axis", "(c_int64_t), value :: axis", "kr_plan_create: axis"),
        ("(c_double), value :: penalty", "(c_double) :: penalty", "fit_weighted: penalty"),
        ("type(c_ptr), value :: error", "type(c_ptr) :: error", "kr_error_free: error"),
        ("intent(out) :: options, error", "value :: options, error", "kr_options_create: options"),
        ("(plan, input, derivative, error)", "(plan, input, derivative)", "kr_plan_vjp has 4"),
        ("(x, y, cell_size, radius,", "(x, y, radius, cell_size,", "radius stands where"),
        ("(c_int32_t) function c_abi", "(c_int64_t) function c_abi", "kr_abi_version: result"),
        ("real(c_double), value :: done", "real(c_float), value :: done", "the callback: done"),
        ("device_type, device_id, ndim", "device_type, ndim, device_id", "c_buffer: ndim"),
        ("(c_int16_t) :: dtype_lanes", "(c_int32_t) :: dtype_lanes", "c_buffer: dtype_lanes"),
        ("max_ndim = 16", "max_ndim = 8", "KR_MAX_NDIM is 8"),
        ("kr_err_shape = 3", "kr_err_shape = 4", "KR_ERR_SHAPE is 4"),
        ("c_int64_t, 63)", "c_int64_t, 62)", "KR_DEFAULT"),
    ],
)
def test_a_planted_mistake_is_caught(right, wrong, named):
    assert right in TEXT
    assert any(named in fault for fault in faults(TEXT.replace(right, wrong)))
