    ! The body of kr_view, for any type of `array`. Descriptors differ between compilers, so the
    ! strides come from the addresses of neighbouring elements.
    logical, intent(in), optional :: transposed
    type(kr_array) :: view
    type(c_ptr) :: addresses(0:max_rank)
    integer(int64) :: i(0:max_rank)
    integer :: axis

    view = shaped(shape(array, int64), code, storage_size(array))
    addresses = c_null_ptr
    do axis = 0, merge(rank(array), -1, has_elements(view))
      i = 0
      if (axis > 0) i(axis) = min(1_int64, extent(view, axis) - 1)
      select rank (array)
      rank (0)
        addresses(axis) = c_loc(array)
      rank (1)
        i(1:1) = i(1:1) + lbound(array, kind=int64)
        addresses(axis) = c_loc(array(i(1)))
      rank (2)
        i(1:2) = i(1:2) + lbound(array, kind=int64)
        addresses(axis) = c_loc(array(i(1), i(2)))
      rank (3)
        i(1:3) = i(1:3) + lbound(array, kind=int64)
        addresses(axis) = c_loc(array(i(1), i(2), i(3)))
      rank (4)
        i(1:4) = i(1:4) + lbound(array, kind=int64)
        addresses(axis) = c_loc(array(i(1), i(2), i(3), i(4)))
      rank (5)
        i(1:5) = i(1:5) + lbound(array, kind=int64)
        addresses(axis) = c_loc(array(i(1), i(2), i(3), i(4), i(5)))
      rank (6)
        i(1:6) = i(1:6) + lbound(array, kind=int64)
        addresses(axis) = c_loc(array(i(1), i(2), i(3), i(4), i(5), i(6)))
      rank (7)
        i(1:7) = i(1:7) + lbound(array, kind=int64)
        addresses(axis) = c_loc(array(i(1), i(2), i(3), i(4), i(5), i(6), i(7)))
      end select
    end do
    call locate(view, addresses, transposed)
