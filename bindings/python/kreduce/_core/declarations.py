"""The C headers for ctypes. This file holds declarations only."""

import ctypes
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, c_uint8, c_uint16, c_uint64
from ctypes import c_void_p as pointer
from typing import Any

ABI_VERSION = 1

DEVICE_CPU = 1
DEVICE_CUDA = 2
DTYPE_INT = 0
DTYPE_UINT = 1
DTYPE_FLOAT = 2
DTYPE_BFLOAT = 4
DTYPE_BOOL = 6
MAX_NDIM = 16
DEFAULT = -(2**63)
INPUT_ALPHA = -1

CATEGORIES = ("Vi", "Vj", "Pm", "pair", "unused", "indices", "Table", "Vij")
CATEGORY_INTEGER = 16


class Buffer(ctypes.Structure):
    _fields_ = (
        ("data", pointer),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("dtype_code", c_uint8),
        ("dtype_bits", c_uint8),
        ("dtype_lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


# Without the trailing user_data, which a C callee may ignore: generator.send takes one argument.
ProgressFunction = ctypes.CFUNCTYPE(c_int32, c_double)
AllocateFunction = ctypes.CFUNCTYPE(c_int32, POINTER(Buffer))  # and without n_outputs
WarningFunction = ctypes.CFUNCTYPE(c_int32, c_char_p)

status = c_int32
text = c_char_p
result = POINTER(pointer)  # receives a handle, an error, or text that the caller frees
text_result = POINTER(c_char_p)
int32_result = POINTER(c_int32)
int64_result = POINTER(c_int64)
double_result = POINTER(c_double)

# name: (return type, *argument types)
FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "kr_abi_version": (c_int32,),
    "kr_version": (text,),
    "kr_error_status": (status, pointer),
    "kr_error_message": (text, pointer),
    "kr_error_reword": (text, pointer, c_int32, text),
    "kr_error_free": (None, pointer),
    "kr_text_free": (None, pointer),
    "kr_options_create": (status, result, result),
    "kr_options_destroy": (None, pointer),
    "kr_options_set": (status, pointer, text, text, result),
    "kr_options_set_progress": (status, pointer, ProgressFunction, pointer, result),
    "kr_device_count": (status, c_int32, int64_result, result),
    "kr_device_allocate": (status, c_int32, c_int32, c_int64, result, result),
    "kr_device_free": (None, c_int32, c_int32, pointer),
    "kr_buffer_copy": (status, pointer, pointer, pointer, result),
    "kr_ranges_create": (status, pointer, c_int64, pointer, result, result),
    "kr_ranges_from_groups": (status, pointer, pointer, pointer, result, result),
    "kr_ranges_from_mask": (status, pointer, pointer, pointer, pointer, result, result),
    "kr_ranges_from_grid": (
        *(status, pointer, pointer, c_double, c_double),
        *(pointer, pointer, pointer, result, result),
    ),
    "kr_ranges_array": (status, pointer, c_int64, POINTER(Buffer), result),
    "kr_ranges_destroy": (None, pointer),
    "kr_plan_create": (status, text, text, text, c_int32, c_int64, text, result, result),
    "kr_plan_destroy": (None, pointer),
    "kr_plan_vjp": (status, pointer, c_int64, result, result),
    "kr_plan_gradients": (status, pointer, pointer, c_int64, result, result),
    "kr_plan_keep_gradients": (status, pointer, pointer, c_int64, result, result),
    "kr_plan_saving": (status, pointer, result, result),
    "kr_plan_jvp": (status, pointer, c_int64, result, result),
    "kr_plan_to_text": (status, pointer, result, result),
    "kr_plan_from_text": (status, text, result, result),
    "kr_plan_input_count": (status, pointer, int64_result, result),
    "kr_plan_input": (status, pointer, c_int64, text_result, int32_result, int64_result, result),
    "kr_plan_output_count": (status, pointer, int64_result, result),
    "kr_plan_output": (
        *(status, pointer, pointer, c_int64, c_int64),
        *(int32_result, int32_result, int32_result, int64_result, result),
    ),
    "kr_plan_run": (status, pointer, pointer, c_int64, pointer, pointer, c_int64, pointer, result),
    "kr_plan_memory": (
        *(status, pointer, pointer, c_int64, pointer),
        *(pointer, c_int64, pointer, int64_result, result),
    ),
    "kr_plan_compile": (status, pointer, c_int32, pointer, result),
    "kr_plan_explain": (status, pointer, text, c_int32, pointer, result, result),
    "kr_plan_bind": (status, pointer, pointer, pointer, c_int64, pointer, result, result),
    "kr_plan_bound_input": (status, pointer, c_int64, POINTER(Buffer), result),
    "kr_plan_bound_memory": (status, pointer, int64_result, int64_result, result),
    "kr_plan_to_bytes": (status, pointer, pointer, int64_result, result),
    "kr_plan_from_bytes": (status, pointer, c_int64, result, result),
    "kr_where_output_count": (status, pointer, int64_result, result),
    "kr_where_run": (
        *(status, pointer, pointer, c_int64, pointer),
        *(AllocateFunction, pointer, int64_result, pointer, result),
    ),
    "kr_expression_create": (status, result, result),
    "kr_expression_destroy": (None, pointer),
    "kr_expression_variable": (status, pointer, text, c_int32, c_int64, int64_result, result),
    "kr_expression_constant": (status, pointer, c_double, int64_result, result),
    "kr_expression_list": (status, pointer, pointer, c_int64, int64_result, result),
    "kr_expression_apply": (status, pointer, text, pointer, c_int64, int64_result, result),
    "kr_expression_formula": (
        status,
        pointer,
        text,
        pointer,
        pointer,
        c_int64,
        int64_result,
        result,
    ),
    "kr_expression_dim": (status, pointer, c_int64, int64_result, result),
    "kr_expression_text": (status, pointer, c_int64, c_int64, result, result, result, result),
    "kr_partial_width": (status, pointer, int64_result, result),
    "kr_partial_run": (
        *(status, pointer, pointer, c_int64, pointer),
        *(c_int64, pointer, pointer, result),
    ),
    "kr_partial_merge": (status, pointer, pointer, pointer, pointer, result),
    "kr_partial_finish": (status, pointer, pointer, pointer, c_int64, pointer, result),
    "kr_kernel_formula": (status, text, c_int64, c_int64, c_int64, result, result, result),
    "kr_kernel_choose": (
        *(status, text, text, c_int64, c_int64, c_int64),
        *(POINTER(text), POINTER(c_int64), c_int64, text_result, result, result, result),
    ),
    "kr_report_value": (status, pointer, text, double_result, result),
    "kr_report_message": (text, pointer),
    "kr_report_destroy": (None, pointer),
    "kr_solve": (
        *(status, pointer, pointer, c_int64, c_int64, pointer, pointer),
        *(pointer, pointer, pointer, result, result),
    ),
    "kr_solve_vjp": (
        *(status, pointer, pointer, c_int64, c_int64, pointer, pointer, pointer, pointer),
        *(POINTER(c_int64), pointer, c_int64, pointer, result, result),
    ),
    "kr_gp_likelihood": (
        *(status, pointer, pointer, pointer, pointer, c_int64, pointer),
        *(double_result, pointer, pointer, result, result),
    ),
    "kr_gp_fit": (
        *(status, pointer, pointer, pointer, pointer, c_int64, pointer),
        *(pointer, result, result, result),
    ),
    "kr_nystrom_fit": (
        *(status, pointer, pointer, pointer, pointer, c_int64, pointer, c_int64, c_double),
        *(pointer, result, result, result),
    ),
    "kr_nystrom_fit_weighted": (
        *(status, pointer, pointer, pointer, pointer, pointer, c_int64, pointer, c_int64, c_double),
        *(pointer, result, result, result),
    ),
    "kr_model_predict": (status, pointer, pointer, pointer, pointer, pointer, result, result),
    "kr_model_covariance": (status, pointer, pointer, pointer, pointer, pointer, result, result),
    "kr_model_sample": (status, pointer, pointer, pointer, pointer, result, result),
    "kr_covariance_create": (
        status,
        text,
        text,
        pointer,
        c_int64,
        c_int64,
        c_double,
        result,
        result,
    ),
    "kr_covariance_add": (status, pointer, pointer, result, result),
    "kr_covariance_multiply": (status, pointer, pointer, result, result),
    "kr_covariance_power": (status, pointer, c_int64, result, result),
    "kr_covariance_prefix": (status, pointer, c_int64, text_result, result),
    "kr_covariance_check": (status, text, POINTER(c_double), c_int64, result),
    "kr_covariance_text": (
        status,
        pointer,
        text,
        c_int64,
        pointer,
        pointer,
        c_int64,
        result,
        result,
        result,
    ),
    "kr_covariance_destroy": (None, pointer),
    "kr_model_describe": (status, pointer, text_result, result, int64_result, result),
    "kr_model_array": (status, pointer, c_int64, text_result, POINTER(Buffer), result),
    "kr_model_estimate": (status, pointer, text, POINTER(Buffer), result),
    "kr_model_to_bytes": (status, pointer, pointer, int64_result, result),
    "kr_model_from_bytes": (status, pointer, c_int64, result, result),
    "kr_model_destroy": (None, pointer),
    "kr_xla_handler": (status, c_int32, result, result),
    "kr_xla_set_warning": (None, WarningFunction),
    "kr_setting_set": (status, text, text, result),
    "kr_setting_get": (status, text, result, result),
    "kr_statistic": (status, text, int64_result, result),
    "kr_cache_clear": (status, result),
    "kr_release_memory": (status, result),
    "kr_diagnostics": (status, result, result),
    "kr_list_count": (status, text, int64_result, result),
    "kr_list_entry": (status, text, c_int64, text_result, text_result, result),
}
