! The declarations of the C API that the binding calls. An absent argument is passed as NULL.
module kreduce_c
  use, intrinsic :: iso_c_binding
  implicit none

  integer, parameter :: abi_version = 1, max_ndim = 16
  integer(c_int32_t), parameter :: device_cpu = 1, device_cuda = 2
  integer, parameter :: dtype_int = 0, dtype_float = 2
  integer, parameter :: category_i = 0, category_j = 1, category_parameter = 2
  integer, parameter :: category_ij = 7, category_integer = 16
  integer(c_int32_t), parameter :: language_fortran = 3
  integer(c_int64_t), parameter :: c_default = ibset(0_c_int64_t, 63)
  integer(c_int64_t), parameter :: c_input_alpha = -1

  type, bind(c) :: c_buffer
    type(c_ptr) :: data
    integer(c_int32_t) :: device_type, device_id, ndim
    integer(c_int8_t) :: dtype_code, dtype_bits
    integer(c_int16_t) :: dtype_lanes
    type(c_ptr) :: shape, strides
    integer(c_int64_t) :: byte_offset
  end type

  interface
    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function

    integer(c_int32_t) function c_abi_version() bind(c, name="kr_abi_version")
      import
    end function

    type(c_ptr) function c_version() bind(c, name="kr_version")
      import
    end function

    type(c_ptr) function c_error_reword(error, language, names) bind(c, name="kr_error_reword")
      import
      type(c_ptr), value :: error
      integer(c_int32_t), value :: language
      character(kind=c_char), intent(in) :: names(*)
    end function

    subroutine c_error_free(error) bind(c, name="kr_error_free")
      import
      type(c_ptr), value :: error
    end subroutine

    subroutine c_text_free(text) bind(c, name="kr_text_free")
      import
      type(c_ptr), value :: text
    end subroutine

    integer(c_int32_t) function c_options_create(options, error) bind(c, name="kr_options_create")
      import
      type(c_ptr), intent(out) :: options, error
    end function

    subroutine c_options_destroy(options) bind(c, name="kr_options_destroy")
      import
      type(c_ptr), value :: options
    end subroutine

    integer(c_int32_t) function c_options_set(options, name, text, error) &
        bind(c, name="kr_options_set")
      import
      type(c_ptr), value :: options
      character(kind=c_char), intent(in) :: name(*), text(*)
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_options_get(options, name, text, error) &
        bind(c, name="kr_options_get")
      import
      type(c_ptr), value :: options
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), intent(out) :: text, error
    end function

    integer(c_int32_t) function c_options_set_progress(options, callback, user_data, error) &
        bind(c, name="kr_options_set_progress")
      import
      type(c_ptr), value :: options, user_data
      type(c_funptr), value :: callback
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_options_set_transport(options, transport, error) &
        bind(c, name="kr_options_set_transport")
      import
      type(c_ptr), value :: options, transport
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_transport_fail(transport, status, message, error) &
        bind(c, name="kr_transport_fail")
      import
      type(c_ptr), value :: transport
      integer(c_int32_t), value :: status
      character(kind=c_char), intent(in) :: message(*)
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_device_count(device_type, count, error) &
        bind(c, name="kr_device_count")
      import
      integer(c_int32_t), value :: device_type
      integer(c_int64_t), intent(out) :: count
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_buffer_copy(from, to, options, error) &
        bind(c, name="kr_buffer_copy")
      import
      type(c_buffer), intent(in) :: from, to
      type(c_ptr), value :: options
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_ranges_create(arrays, n_arrays, options, ranges, error) &
        bind(c, name="kr_ranges_create")
      import
      type(c_buffer), intent(in) :: arrays(*)
      integer(c_int64_t), value :: n_arrays
      type(c_ptr), value :: options
      type(c_ptr), intent(out) :: ranges, error
    end function

    integer(c_int32_t) function c_ranges_from_groups(labels_i, labels_j, options, ranges, error) &
        bind(c, name="kr_ranges_from_groups")
      import
      type(c_buffer), intent(in) :: labels_i
      type(c_buffer), intent(in), optional :: labels_j
      type(c_ptr), value :: options
      type(c_ptr), intent(out) :: ranges, error
    end function

    integer(c_int32_t) function c_ranges_from_mask(blocks_i, blocks_j, mask, options, ranges, &
        error) bind(c, name="kr_ranges_from_mask")
      import
      type(c_buffer), intent(in) :: blocks_i, blocks_j, mask
      type(c_ptr), value :: options
      type(c_ptr), intent(out) :: ranges, error
    end function

    integer(c_int32_t) function c_ranges_from_grid(x, y, cell_size, radius, order_x, order_y, &
        options, ranges, error) bind(c, name="kr_ranges_from_grid")
      import
      type(c_buffer), intent(in) :: x, y, order_x, order_y
      real(c_double), value :: cell_size, radius
      type(c_ptr), value :: options
      type(c_ptr), intent(out) :: ranges, error
    end function

    integer(c_int32_t) function c_ranges_array(ranges, which, array, error) &
        bind(c, name="kr_ranges_array")
      import
      type(c_ptr), value :: ranges
      integer(c_int64_t), value :: which
      type(c_buffer), intent(out) :: array
      type(c_ptr), intent(out) :: error
    end function

    subroutine c_ranges_destroy(ranges) bind(c, name="kr_ranges_destroy")
      import
      type(c_ptr), value :: ranges
    end subroutine

    integer(c_int32_t) function c_plan_create(formula, aliases, reduction, axis, k, formula2, &
        plan, error) bind(c, name="kr_plan_create")
      import
      character(kind=c_char), intent(in) :: formula(*)
      character(kind=c_char), intent(in), optional :: aliases(*), reduction(*), formula2(*)
      integer(c_int32_t), value :: axis
      integer(c_int64_t), value :: k
      type(c_ptr), intent(out) :: plan, error
    end function

    subroutine c_plan_destroy(plan) bind(c, name="kr_plan_destroy")
      import
      type(c_ptr), value :: plan
    end subroutine

    integer(c_int32_t) function c_plan_vjp(plan, input, derivative, error) &
        bind(c, name="kr_plan_vjp")
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), value :: input
      type(c_ptr), intent(out) :: derivative, error
    end function

    integer(c_int32_t) function c_plan_gradients(plan, inputs, n_inputs, derivative, error) &
        bind(c, name="kr_plan_gradients")
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), intent(in) :: inputs(*)
      integer(c_int64_t), value :: n_inputs
      type(c_ptr), intent(out) :: derivative, error
    end function

    integer(c_int32_t) function c_plan_jvp(plan, input, derivative, error) &
        bind(c, name="kr_plan_jvp")
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), value :: input
      type(c_ptr), intent(out) :: derivative, error
    end function

    integer(c_int32_t) function c_plan_saving(plan, saving, error) bind(c, name="kr_plan_saving")
      import
      type(c_ptr), value :: plan
      type(c_ptr), intent(out) :: saving, error
    end function

    integer(c_int32_t) function c_plan_to_text(plan, text, error) bind(c, name="kr_plan_to_text")
      import
      type(c_ptr), value :: plan
      type(c_ptr), intent(out) :: text, error
    end function

    integer(c_int32_t) function c_plan_input_count(plan, count, error) &
        bind(c, name="kr_plan_input_count")
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), intent(out) :: count
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_plan_input(plan, input, name, category, dim, error) &
        bind(c, name="kr_plan_input")
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), value :: input
      type(c_ptr), intent(out) :: name, error
      integer(c_int32_t), intent(out) :: category
      integer(c_int64_t), intent(out) :: dim
    end function

    integer(c_int32_t) function c_plan_output(plan, inputs, n_inputs, output, code, bits, ndim, &
        shape, error) bind(c, name="kr_plan_output")
      import
      type(c_ptr), value :: plan
      type(c_buffer), intent(in) :: inputs(*)
      integer(c_int64_t), value :: n_inputs, output
      integer(c_int32_t), intent(out) :: code, bits, ndim
      integer(c_int64_t), intent(out) :: shape(*)
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_plan_run(plan, inputs, n_inputs, ranges, outputs, n_outputs, &
        options, error) bind(c, name="kr_plan_run")
      import
      type(c_ptr), value :: plan, ranges, options
      type(c_buffer), intent(in) :: inputs(*), outputs(*)
      integer(c_int64_t), value :: n_inputs, n_outputs
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_plan_bind(plan, inputs, values, n_values, options, bound, error) &
        bind(c, name="kr_plan_bind")
      import
      type(c_ptr), value :: plan, options
      integer(c_int64_t), intent(in) :: inputs(*)
      type(c_buffer), intent(in) :: values(*)
      integer(c_int64_t), value :: n_values
      type(c_ptr), intent(out) :: bound, error
    end function

    integer(c_int32_t) function c_plan_bound_memory(plan, host_bytes, gpu_bytes, error) &
        bind(c, name="kr_plan_bound_memory")
      import
      type(c_ptr), value :: plan
      integer(c_int64_t), intent(out) :: host_bytes, gpu_bytes
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_plan_to_bytes(plan, bytes, size, error) &
        bind(c, name="kr_plan_to_bytes")
      import
      type(c_ptr), value :: plan
      character(kind=c_char), intent(out), optional :: bytes(*)
      integer(c_int64_t), intent(inout) :: size
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_plan_from_bytes(bytes, size, plan, error) &
        bind(c, name="kr_plan_from_bytes")
      import
      character(kind=c_char), intent(in) :: bytes(*)
      integer(c_int64_t), value :: size
      type(c_ptr), intent(out) :: plan, error
    end function

    integer(c_int32_t) function c_plan_memory(plan, inputs, n_inputs, ranges, outputs, n_outputs, &
        options, bytes, error) bind(c, name="kr_plan_memory")
      import
      type(c_ptr), value :: plan, ranges, options
      type(c_buffer), intent(in) :: inputs(*), outputs(*)
      integer(c_int64_t), value :: n_inputs, n_outputs
      integer(c_int64_t), intent(out) :: bytes
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_plan_compile(plan, bits, options, error) &
        bind(c, name="kr_plan_compile")
      import
      type(c_ptr), value :: plan, options
      integer(c_int32_t), value :: bits
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_plan_explain(plan, part, bits, options, text, error) &
        bind(c, name="kr_plan_explain")
      import
      type(c_ptr), value :: plan, options
      character(kind=c_char), intent(in), optional :: part(*)
      integer(c_int32_t), value :: bits
      type(c_ptr), intent(out) :: text, error
    end function

    integer(c_int32_t) function c_kernel_formula(name, dim, scale_dim, degree, formula, aliases, &
        error) bind(c, name="kr_kernel_formula")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), value :: dim, scale_dim, degree
      type(c_ptr), intent(out) :: formula, aliases, error
    end function

    integer(c_int32_t) function c_model_kernel(kind, name, dim, scale_dim, degree, kernel, error) &
        bind(c, name="kr_model_kernel")
      import
      character(kind=c_char), intent(in) :: kind(*)
      character(kind=c_char), intent(in), optional :: name(*)
      integer(c_int64_t), value :: dim, scale_dim, degree
      type(c_ptr), intent(out) :: kernel, error
    end function

    integer(c_int32_t) function c_report_value(report, name, figure, error) &
        bind(c, name="kr_report_value")
      import
      type(c_ptr), value :: report
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), intent(out) :: figure
      type(c_ptr), intent(out) :: error
    end function

    type(c_ptr) function c_report_message(report) bind(c, name="kr_report_message")
      import
      type(c_ptr), value :: report
    end function

    subroutine c_report_destroy(report) bind(c, name="kr_report_destroy")
      import
      type(c_ptr), value :: report
    end subroutine

    integer(c_int32_t) function c_solve(plan, inputs, n_inputs, unknown, alpha, start, ranges, &
        solution, options, report, error) bind(c, name="kr_solve")
      import
      type(c_ptr), value :: plan, ranges, options
      type(c_buffer), intent(in) :: inputs(*), solution
      integer(c_int64_t), value :: n_inputs, unknown
      type(c_buffer), intent(in), optional :: alpha, start
      type(c_ptr), intent(out) :: report, error
    end function

    integer(c_int32_t) function c_solve_vjp(plan, inputs, n_inputs, unknown, alpha, ranges, &
        solution, cotangent, wanted, gradients, n_gradients, options, report, error) &
        bind(c, name="kr_solve_vjp")
      import
      type(c_ptr), value :: plan, ranges, options
      type(c_buffer), intent(in) :: inputs(*), solution, cotangent, gradients(*)
      integer(c_int64_t), value :: n_inputs, unknown, n_gradients
      type(c_buffer), intent(in), optional :: alpha
      integer(c_int64_t), intent(in) :: wanted(*)
      type(c_ptr), intent(out) :: report, error
    end function

    integer(c_int32_t) function c_gp_likelihood(kernel, x, y, parameters, n_parameters, noise, &
        log_likelihood, gradients, options, report, error) bind(c, name="kr_gp_likelihood")
      import
      type(c_ptr), value :: kernel, options
      type(c_buffer), intent(in) :: x, y, parameters(*), noise
      integer(c_int64_t), value :: n_parameters
      real(c_double), intent(out) :: log_likelihood
      type(c_buffer), intent(in), optional :: gradients(*)
      type(c_ptr), intent(out) :: report, error
    end function

    integer(c_int32_t) function c_gp_fit(kernel, x, y, parameters, n_parameters, noise, options, &
        model, report, error) bind(c, name="kr_gp_fit")
      import
      type(c_ptr), value :: kernel, options
      type(c_buffer), intent(in) :: x, y, parameters(*)
      integer(c_int64_t), value :: n_parameters
      type(c_buffer), intent(in), optional :: noise
      type(c_ptr), intent(out) :: model, report, error
    end function

    integer(c_int32_t) function c_nystrom_fit(kernel, x, y, weights, parameters, n_parameters, &
        centers, n_centers, penalty, options, model, report, error) &
        bind(c, name="kr_nystrom_fit_weighted")
      import
      type(c_ptr), value :: kernel, options
      type(c_buffer), intent(in) :: x, y, parameters(*)
      integer(c_int64_t), value :: n_parameters, n_centers
      type(c_buffer), intent(in), optional :: weights, centers
      real(c_double), value :: penalty
      type(c_ptr), intent(out) :: model, report, error
    end function

    integer(c_int32_t) function c_model_predict(model, x, mean, variance, options, report, error) &
        bind(c, name="kr_model_predict")
      import
      type(c_ptr), value :: model, options
      type(c_buffer), intent(in) :: x, mean
      type(c_buffer), intent(in), optional :: variance
      type(c_ptr), intent(out) :: report, error
    end function

    integer(c_int32_t) function c_model_covariance(model, x, mean, covariance, options, report, &
        error) bind(c, name="kr_model_covariance")
      import
      type(c_ptr), value :: model, options
      type(c_buffer), intent(in) :: x, mean, covariance
      type(c_ptr), intent(out) :: report, error
    end function

    integer(c_int32_t) function c_model_sample(model, x, samples, options, report, error) &
        bind(c, name="kr_model_sample")
      import
      type(c_ptr), value :: model, options
      type(c_buffer), intent(in) :: x, samples
      type(c_ptr), intent(out) :: report, error
    end function

    integer(c_int32_t) function c_model_describe(model, kind, kernel, n_arrays, error) &
        bind(c, name="kr_model_describe")
      import
      type(c_ptr), value :: model
      type(c_ptr), intent(out) :: kind, kernel, error
      integer(c_int64_t), intent(out) :: n_arrays
    end function

    integer(c_int32_t) function c_model_array(model, index, name, array, error) &
        bind(c, name="kr_model_array")
      import
      type(c_ptr), value :: model
      integer(c_int64_t), value :: index
      type(c_ptr), intent(out) :: name, error
      type(c_buffer), intent(out) :: array
    end function

    integer(c_int32_t) function c_model_estimate(model, name, estimate, error) &
        bind(c, name="kr_model_estimate")
      import
      type(c_ptr), value :: model
      character(kind=c_char), intent(in) :: name(*)
      type(c_buffer), intent(out) :: estimate
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_model_to_bytes(model, bytes, size, error) &
        bind(c, name="kr_model_to_bytes")
      import
      type(c_ptr), value :: model
      character(kind=c_char), intent(out), optional :: bytes(*)
      integer(c_int64_t), intent(inout) :: size
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_model_from_bytes(bytes, size, model, error) &
        bind(c, name="kr_model_from_bytes")
      import
      character(kind=c_char), intent(in) :: bytes(*)
      integer(c_int64_t), value :: size
      type(c_ptr), intent(out) :: model, error
    end function

    subroutine c_model_destroy(model) bind(c, name="kr_model_destroy")
      import
      type(c_ptr), value :: model
    end subroutine

    integer(c_int32_t) function c_setting_set(name, text, error) bind(c, name="kr_setting_set")
      import
      character(kind=c_char), intent(in) :: name(*)
      character(kind=c_char), intent(in), optional :: text(*)
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_setting_get(name, text, error) bind(c, name="kr_setting_get")
      import
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), intent(out) :: text, error
    end function

    integer(c_int32_t) function c_statistic(name, count, error) bind(c, name="kr_statistic")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), intent(out) :: count
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_cache_clear(error) bind(c, name="kr_cache_clear")
      import
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_release_memory(error) bind(c, name="kr_release_memory")
      import
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_diagnostics(text, error) bind(c, name="kr_diagnostics")
      import
      type(c_ptr), intent(out) :: text, error
    end function

    integer(c_int32_t) function c_list_count(kind, count, error) bind(c, name="kr_list_count")
      import
      character(kind=c_char), intent(in) :: kind(*)
      integer(c_int64_t), intent(out) :: count
      type(c_ptr), intent(out) :: error
    end function

    integer(c_int32_t) function c_list_entry(kind, index, name, description, error) &
        bind(c, name="kr_list_entry")
      import
      character(kind=c_char), intent(in) :: kind(*)
      integer(c_int64_t), value :: index
      type(c_ptr), intent(out) :: name, description, error
    end function
  end interface
end module
