! kreduce: reductions over all pairs, out(:, i) = Reduce_j F(x(:, i), y(:, j)), without storing the
! matrix. This is the one module to use, and all its names begin with kr_.
module kreduce
  use kreduce_arrays, only: kr_array, kr_device_view
  use kreduce_bound, only: kr_bind, kr_bound_memory
  use kreduce_covariances, only: kr_covariance, kr_part, operator(+), operator(*), operator(**)
  use kreduce_files
  use kreduce_fits32
  use kreduce_fits64
  use kreduce_fits_mixed
  use kreduce_handles, only: kr_plan, kr_model
  use kreduce_kernels, only: kr_kernel, kr_kernel_formula, kr_model_kernel
  use kreduce_lists32
  use kreduce_lists64
  use kreduce_models, only: kr_model_estimate, kr_model_array, kr_model_describe
  use kreduce_options, only: kr_options, kr_progress
  use kreduce_plans
  use kreduce_process
  use kreduce_ranges, only: kr_ranges, kr_ranges_from_groups, kr_ranges_from_mask, &
                            kr_ranges_from_grid
  use kreduce_real32, only: kr_run, kr_solve, kr_where, kr_kernel_matrix
  use kreduce_real64, only: kr_run, kr_solve, kr_where, kr_kernel_matrix
  use kreduce_solve_derivative, only: kr_solve_vjp
  use kreduce_solvers, only: kr_report, kr_report_value, kr_solve
  use kreduce_status
  use kreduce_views, only: kr_view
  implicit none
  private :: outcome
end module
