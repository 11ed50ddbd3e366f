! Runs the tests. With an argument, it makes a plan of that formula without passing `stat`.
program main
  use bound, only: test_bound
  use checks, only: summarise
  use composites, only: test_composites
  use kreduce, only: kr_create, kr_plan
  use fits, only: test_fits
  use kinds, only: test_kinds
  use layouts, only: test_layouts
  use lists, only: test_lists
  use objects, only: test_objects
  use passing, only: test_passing
  use reductions_real32, only: test_real32 => test_reductions
  use reductions_real64, only: test_real64 => test_reductions
  use solvers, only: test_solvers
  use values, only: test_values
  use, intrinsic :: ieee_exceptions, only: ieee_set_halting_mode, ieee_usual
  implicit none
  character(100) :: formula
  type(kr_plan) :: plan

  if (command_argument_count() > 0) then
    call get_command_argument(1, formula)
    call kr_create(plan, formula, "x=Vi(1), y=Vj(1)")
    stop
  end if
  call ieee_set_halting_mode(ieee_usual, .true.)
  call test_real32()
  call test_real64()
  call test_layouts()
  call test_lists()
  call test_passing()
  call test_kinds()
  call test_objects()
  call test_values()
  call test_bound()
  call test_solvers()
  call test_fits()
  call test_composites()
  call summarise()
end program
