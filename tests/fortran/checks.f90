! Assertions, and the dense computations that results are compared with.
module checks
  use, intrinsic :: iso_fortran_env, only: real64
  implicit none
  private
  public :: check, check_close, check_refused, summarise, points, squared_distances, solved, dp

  integer, parameter :: dp = real64
  integer :: passed = 0, failed = 0

contains

  subroutine check(claim, holds)
    character(*), intent(in) :: claim
    logical, intent(in) :: holds

    if (holds) then
      passed = passed + 1
    else
      failed = failed + 1
      print "(2a)", "FAILED: ", claim
    end if
  end subroutine

  ! The tolerance is relative to the largest expected value.
  subroutine check_close(claim, found, expected, tolerance)
    character(*), intent(in) :: claim
    real(dp), intent(in) :: found(:), expected(:), tolerance
    logical :: holds

    holds = size(found) == size(expected)
    if (holds) holds = all(abs(found - expected) <= tolerance*maxval(abs(expected)))
    call check(claim, holds)
    if (.not. holds) print *, found(:min(4, size(found))), expected(:min(4, size(expected)))
  end subroutine

  subroutine check_refused(stat, errmsg, status, words)
    integer, intent(in) :: stat, status
    character(*), intent(in) :: errmsg, words

    call check("expected '"//words//"', but got: "//trim(errmsg), &
               stat == status .and. index(errmsg, words) > 0)
  end subroutine

  subroutine summarise()
    print "(i0, a, i0, a)", passed, " checks passed, ", failed, " failed"
    if (failed > 0 .or. passed == 0) error stop 1
  end subroutine

  ! Points spread over the unit cube, which real32 holds exactly.
  pure function points(dim, n, seed)
    integer, intent(in) :: dim, n, seed
    real(dp) :: points(dim, n)
    integer :: d, i

    do concurrent(d=1:dim, i=1:n)
      points(d, i) = aint(mod(i*sqrt(d + 7*seed + 0.5_dp), 1.0_dp)*2**20)/2**20
    end do
  end function

  pure function squared_distances(x, y) result(d2)
    real(dp), intent(in) :: x(:, :), y(:, :)
    real(dp) :: d2(size(x, 2), size(y, 2))
    integer :: i, j

    do concurrent(i=1:size(x, 2), j=1:size(y, 2))
      d2(i, j) = sum((x(:, i) - y(:, j))**2)
    end do
  end function

  ! Solves (a + diag(ridge)) b = y by Gauss-Jordan elimination, for a positive definite matrix.
  function solved(a, ridge, y, log_determinant) result(b)
    real(dp), intent(in) :: a(:, :), ridge(:), y(:, :)
    real(dp), intent(out), optional :: log_determinant
    real(dp) :: b(size(y, 1), size(y, 2)), both(size(a, 1), size(a, 2) + size(y, 2)), logs
    integer :: i, pivot

    both = reshape([a, y], shape(both))
    do concurrent(i=1:size(a, 1))
      both(i, i) = both(i, i) + ridge(min(i, size(ridge)))
    end do
    logs = 0
    do pivot = 1, size(a, 1)
      logs = logs + log(both(pivot, pivot))
      both(pivot, :) = both(pivot, :)/both(pivot, pivot)
      do i = 1, size(a, 1)
        if (i /= pivot) both(i, :) = both(i, :) - both(i, pivot)*both(pivot, :)
      end do
    end do
    b = both(:, size(a, 2) + 1:)
    if (present(log_determinant)) log_determinant = logs
  end function
end module
