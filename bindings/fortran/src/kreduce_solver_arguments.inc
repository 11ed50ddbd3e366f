    ! What every solver takes, and its state.
    logical, intent(in), optional :: prune
    type(kr_options), intent(in), target, optional :: options
    type(kr_report), intent(out), optional :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(solver_call) :: state
