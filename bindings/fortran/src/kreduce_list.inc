    ! The rest of kr_where on arrays, whatever the kind of its integers.
    type(kr_plan), intent(in) :: plan
    real(wp), intent(in), target :: a1(..)
    real(wp), intent(in), target, optional, dimension(..) :: a2, a3, a4, a5, a6, a7, a8, a9, a10
    real(wp), allocatable, intent(out), optional :: values(:, :)
    type(kr_ranges), intent(in), optional :: ranges
    logical, intent(in), optional :: prune
    type(kr_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(kr_array) :: inputs(10)

    inputs = [view(a1), view(a2), view(a3), view(a4), view(a5), view(a6), view(a7), view(a8), &
              view(a9), view(a10)]
    if (present(values)) then
      call kr_where(plan, inputs, offsets, indices, values, ranges, prune, options, stat, errmsg)
    else
      call kr_where(plan, inputs, offsets, indices, ranges, prune, options, stat, errmsg)
    end if
