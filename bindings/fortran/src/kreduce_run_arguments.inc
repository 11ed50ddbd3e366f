    ! What kr_run takes beside its arrays, and the views of those. An absent one is not given.
    type(kr_plan), intent(in) :: plan
    type(kr_ranges), intent(in), optional :: ranges
    logical, intent(in), optional :: prune
    real(wp), intent(in), optional :: tolerance
    type(kr_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(kr_array) :: inputs(10)
