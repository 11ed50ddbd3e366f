! Ranges are plain arrays, of intervals [first, last] counted from 1.
module kreduce_ranges
  use kreduce_c
  use kreduce_arrays
  use kreduce_indices
  use kreduce_options
  use kreduce_status
  use kreduce_text
  use kreduce_views
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  implicit none
  private
  public :: kr_ranges, kr_ranges_from_groups, kr_ranges_from_mask, kr_ranges_from_grid
  public :: open_ranges, check_points

  type :: kr_ranges
    integer(int64), allocatable :: ranges_i(:, :), slices_i(:), redranges_j(:, :)
    integer(int64), allocatable :: ranges_j(:, :), slices_j(:), redranges_i(:, :)
    ! The numbers of points that groups or a grid were made for.
    integer(int64), private :: points(category_i:category_j) = -1
  end type

  interface kr_ranges_from_groups
    module procedure groups_int32, groups_int64
  end interface

  interface kr_ranges_from_mask
    module procedure mask_int32, mask_int64
  end interface

  interface kr_ranges_from_grid
    module procedure grid_real32, grid_real64, narrow_grid_real32, narrow_grid_real64
  end interface

contains

  ! The caller destroys `handle`.
  subroutine open_ranges(state, ranges, options, handle)
    class(outcome), intent(inout) :: state
    type(kr_ranges), intent(in), target :: ranges
    type(c_ptr), intent(in) :: options
    type(c_ptr), intent(out) :: handle
    type(kr_array), target :: views(6)
    integer(c_int64_t) :: n

    handle = c_null_ptr
    ! These are never components, and reshape may have left their spans unset.
    if (allocated(ranges%ranges_i)) views(1) = indexed_int64(ranges%ranges_i)
    if (allocated(ranges%slices_i)) views(2) = indexed_int64(ranges%slices_i)
    if (allocated(ranges%redranges_j)) views(3) = indexed_int64(ranges%redranges_j)
    if (allocated(ranges%ranges_j)) views(4) = indexed_int64(ranges%ranges_j)
    if (allocated(ranges%slices_j)) views(5) = indexed_int64(ranges%slices_j)
    if (allocated(ranges%redranges_i)) views(6) = indexed_int64(ranges%redranges_i)
    n = merge(6, 3, any(is_given(views(4:))))
    if (.not. all(is_given(views(:n)))) then
      call state%refuse(kr_err_ranges, "ranges need ranges_i, slices_i and redranges_j, and "// &
                        "then all or none of ranges_j, slices_j and redranges_i")
    end if
    if (state%ok()) state%status = c_ranges_create(buffer_of(views), n, options, handle, &
                                                   state%error)
  end subroutine

  subroutine check_points(state, ranges, category, points)
    class(outcome), intent(inout) :: state
    type(kr_ranges), intent(in) :: ranges
    integer, intent(in) :: category
    integer(int64), intent(in) :: points

    if (ranges%points(category) < 0 .or. ranges%points(category) == points) return
    call state%refuse(kr_err_ranges, "the ranges were made for "// &
                      trim(decimal(ranges%points(category)))//" points over "// &
                      merge("i", "j", category == category_i)//", but the inputs have "// &
                      trim(decimal(points)))
  end subroutine

  subroutine read_array(state, handle, which, elements)
    type(outcome), intent(inout) :: state
    type(c_ptr), intent(in) :: handle
    integer, intent(in) :: which
    integer(int64), allocatable, intent(out) :: elements(:)
    type(c_buffer) :: buffer

    if (state%ok()) state%status = c_ranges_array(handle, int(which, int64), buffer, state%error)
    if (state%ok()) call copy_out(state, buffer, elements)
  end subroutine

  ! Ends a procedure that has had the library build `handle`.
  subroutine keep(state, options, handle, points, ranges, stat, errmsg)
    type(outcome), intent(inout) :: state
    type(c_ptr), intent(in) :: options, handle
    integer(int64), intent(in) :: points(2)
    type(kr_ranges), intent(inout) :: ranges
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(int64), allocatable :: blocks(:), slices(:), intervals(:)

    call read_array(state, handle, 0, blocks)
    call read_array(state, handle, 1, slices)
    call read_array(state, handle, 2, intervals)
    if (state%ok()) then
      ranges = kr_ranges(points=points)
      ranges%ranges_i = reshape(blocks, [2_int64, size(blocks, kind=int64)/2])
      ranges%redranges_j = reshape(intervals, [2_int64, size(intervals, kind=int64)/2])
      call move_alloc(slices, ranges%slices_i)
    end if
    call c_ranges_destroy(handle)
    call c_options_destroy(options)
    call state%deliver(stat, errmsg)
  end subroutine

  subroutine groups_int64(ranges, labels_i, labels_j, stat, errmsg)
    type(kr_ranges), intent(inout) :: ranges
    integer(int64), intent(in), target :: labels_i(..)
    integer(int64), intent(in), target, optional :: labels_j(..)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call from_groups(ranges, view_int64(labels_i), view_int64(labels_j), stat, errmsg)
  end subroutine

  subroutine groups_int32(ranges, labels_i, labels_j, stat, errmsg)
    type(kr_ranges), intent(inout) :: ranges
    integer(int32), intent(in), target :: labels_i(..)
    integer(int32), intent(in), target, optional :: labels_j(..)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call from_groups(ranges, view_int32(labels_i), view_int32(labels_j), stat, errmsg)
  end subroutine

  subroutine from_groups(ranges, labels_i, labels_j, stat, errmsg)
    type(kr_ranges), intent(inout) :: ranges
    type(kr_array), intent(in) :: labels_i, labels_j
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(kr_array), target :: labels(2)
    type(outcome) :: state
    type(c_ptr) :: options, handle

    handle = c_null_ptr
    labels = labels_i
    if (is_given(labels_j)) labels(2) = labels_j
    call open_options(state, handle=options)
    call check_views(state, labels)
    if (state%ok()) state%status = c_ranges_from_groups(buffer_of(labels(1)), &
        buffer_of(labels(2)), options, handle, state%error)
    call keep(state, options, handle, [extent(labels(1), 1), extent(labels(2), 1)], ranges, stat, &
              errmsg)
  end subroutine

  subroutine mask_int32(ranges, blocks_i, blocks_j, mask, stat, errmsg)
    type(kr_ranges), intent(inout) :: ranges
    integer(int32), intent(in), target :: blocks_i(..), blocks_j(..)
    logical, intent(in), contiguous :: mask(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call from_mask(ranges, view_int32(blocks_i), view_int32(blocks_j), mask, stat, errmsg)
  end subroutine

  subroutine mask_int64(ranges, blocks_i, blocks_j, mask, stat, errmsg)
    type(kr_ranges), intent(inout) :: ranges
    integer(int64), intent(in), target :: blocks_i(..), blocks_j(..)
    logical, intent(in), contiguous :: mask(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call from_mask(ranges, view_int64(blocks_i), view_int64(blocks_j), mask, stat, errmsg)
  end subroutine

  ! Pairs blocks_i(:, a) with blocks_j(:, b) where mask(a, b).
  subroutine from_mask(ranges, blocks_i, blocks_j, mask, stat, errmsg)
    type(kr_ranges), intent(inout) :: ranges
    type(kr_array), intent(in) :: blocks_i, blocks_j
    logical, intent(in) :: mask(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(int32), allocatable, target :: ones(:, :)  ! The bits of a logical are not standard.
    type(kr_array), target :: views(3)
    type(outcome) :: state
    type(c_ptr) :: options, handle

    handle = c_null_ptr
    allocate (ones(size(mask, 1), size(mask, 2)))
    ones(:, :) = merge(1, 0, mask)
    views = [blocks_i, blocks_j, kr_view(ones, transposed=.true.)]
    call open_options(state, handle=options)
    call check_views(state, views)
    ! The library sees the transpose, so its message would have the extents in the other order.
    if (extent(blocks_i, 1) == 2 .and. extent(blocks_j, 1) == 2) then
      call require_shape(state, "mask", shape(mask, int64), &
                         [extent(blocks_i, 2), extent(blocks_j, 2)])
    end if
    if (state%ok()) state%status = c_ranges_from_mask(buffer_of(views(1)), buffer_of(views(2)), &
        buffer_of(views(3)), options, handle, state%error)
    call keep(state, options, handle, [-1_int64, -1_int64], ranges, stat, errmsg)
  end subroutine

  subroutine grid_real32(ranges, x, y, cell_size, radius, order_x, order_y, stat, errmsg)
    type(kr_ranges), intent(inout) :: ranges
    real(real32), intent(in), target :: x(..), y(..)
    real(real32), intent(in) :: cell_size, radius
    integer(int64), intent(inout), target :: order_x(..), order_y(..)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call from_grid(ranges, [view_real32(x), view_real32(y), view_int64(order_x), &
                            view_int64(order_y)], &
                   real(cell_size, real64), real(radius, real64), stat, errmsg)
  end subroutine

  subroutine grid_real64(ranges, x, y, cell_size, radius, order_x, order_y, stat, errmsg)
    type(kr_ranges), intent(inout) :: ranges
    real(real64), intent(in), target :: x(..), y(..)
    real(real64), intent(in) :: cell_size, radius
    integer(int64), intent(inout), target :: order_x(..), order_y(..)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call from_grid(ranges, [view_real64(x), view_real64(y), view_int64(order_x), &
                            view_int64(order_y)], &
                   real(cell_size, real64), real(radius, real64), stat, errmsg)
  end subroutine

  subroutine narrow_grid_real32(ranges, x, y, cell_size, radius, order_x, order_y, stat, errmsg)
    type(kr_ranges), intent(inout) :: ranges
    real(real32), intent(in), target :: x(..), y(..)
    real(real32), intent(in) :: cell_size, radius
    integer(int32), intent(inout), target :: order_x(..), order_y(..)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call from_grid(ranges, [view_real32(x), view_real32(y), view_int32(order_x), &
                            view_int32(order_y)], &
                   real(cell_size, real64), real(radius, real64), stat, errmsg)
  end subroutine

  subroutine narrow_grid_real64(ranges, x, y, cell_size, radius, order_x, order_y, stat, errmsg)
    type(kr_ranges), intent(inout) :: ranges
    real(real64), intent(in), target :: x(..), y(..)
    real(real64), intent(in) :: cell_size, radius
    integer(int32), intent(inout), target :: order_x(..), order_y(..)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call from_grid(ranges, [view_real64(x), view_real64(y), view_int32(order_x), &
                            view_int32(order_y)], &
                   real(cell_size, real64), real(radius, real64), stat, errmsg)
  end subroutine

  subroutine from_grid(ranges, given, cell_size, radius, stat, errmsg)
    type(kr_ranges), intent(inout) :: ranges
    type(kr_array), intent(in) :: given(4)
    real(real64), intent(in) :: cell_size, radius
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(kr_array), target :: views(4)
    type(wide_indices), target :: order_x, order_y
    type(outcome) :: state
    type(c_ptr) :: options, handle

    handle = c_null_ptr
    views = [widened(given(1), 2), widened(given(2), 2), given(3:)]
    call open_options(state, handle=options)
    call check_views(state, views)
    call order_x%stand_in(state, views(3))
    call order_y%stand_in(state, views(4))
    if (state%ok()) state%status = c_ranges_from_grid(buffer_of(views(1)), buffer_of(views(2)), &
        cell_size, radius, buffer_of(views(3)), buffer_of(views(4)), options, handle, state%error)
    call order_x%write_back(state, "order_x")
    call order_y%write_back(state, "order_y")
    call keep(state, options, handle, [extent(views(1), 2), extent(views(2), 2)], ranges, stat, &
              errmsg)
  end subroutine
end module
