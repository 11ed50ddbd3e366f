  ! kr_where on views, for offsets and indices of integer(ip).
  private
  public :: kr_where

  interface kr_where
    module procedure where_indices, where_real32, where_real64
  end interface

contains

  recursive subroutine where_indices(plan, inputs, offsets, indices, ranges, prune, &
                                     options, stat, errmsg)
    type(kr_plan), intent(in) :: plan
    type(kr_array), intent(in), contiguous :: inputs(:)
    integer(ip), allocatable, intent(out) :: offsets(:), indices(:)
    type(kr_ranges), intent(in), optional :: ranges
    logical, intent(in), optional :: prune
    type(kr_options), intent(in), target, optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(lists), target :: made

    made%index_bits = storage_size(offsets)
    call list_pairs(plan, inputs, made, ranges, prune, options, stat, errmsg)
    call take_integers(made, offsets, indices)
  end subroutine

  recursive subroutine where_real32(plan, inputs, offsets, indices, values, ranges, prune, &
                                    options, stat, errmsg)
    type(kr_plan), intent(in) :: plan
    type(kr_array), intent(in), contiguous :: inputs(:)
    integer(ip), allocatable, intent(out) :: offsets(:), indices(:)
    real(real32), allocatable, intent(out) :: values(:, :)
    type(kr_ranges), intent(in), optional :: ranges
    logical, intent(in), optional :: prune
    type(kr_options), intent(in), target, optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(lists), target :: made

    made%bits = 32
    made%index_bits = storage_size(offsets)
    call list_pairs(plan, inputs, made, ranges, prune, options, stat, errmsg)
    call take_integers(made, offsets, indices)
    call move_alloc(made%values32, values)
  end subroutine

  recursive subroutine where_real64(plan, inputs, offsets, indices, values, ranges, prune, &
                                    options, stat, errmsg)
    type(kr_plan), intent(in) :: plan
    type(kr_array), intent(in), contiguous :: inputs(:)
    integer(ip), allocatable, intent(out) :: offsets(:), indices(:)
    real(real64), allocatable, intent(out) :: values(:, :)
    type(kr_ranges), intent(in), optional :: ranges
    logical, intent(in), optional :: prune
    type(kr_options), intent(in), target, optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(lists), target :: made

    made%bits = 64
    made%index_bits = storage_size(offsets)
    call list_pairs(plan, inputs, made, ranges, prune, options, stat, errmsg)
    call take_integers(made, offsets, indices)
    call move_alloc(made%values64, values)
  end subroutine
