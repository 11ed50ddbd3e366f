! Every way of passing an array: as an input and an output, directly and through kr_view.
module passing
  use checks
  use kreduce
  use, intrinsic :: iso_fortran_env, only: compiler_version, int32, int64, real32
  implicit none
  private
  public :: test_passing

  integer, parameter :: n = 8
  logical, parameter :: is_gfortran = index(compiler_version(), "GCC version") == 1
  logical, parameter :: is_gfortran_12 = index(compiler_version(), "GCC version 12.") == 1

  type :: star
    real(dp) :: position(2), mass, sum
    integer(int64) :: nearest
    real(real32) :: light, brightness
    integer(int32) :: group
    logical :: seen
  end type

  type, extends(star) :: binary_star
    real(dp) :: period = -1
  end type

  type :: columns
    real(dp), pointer :: mass(:), sum(:)
  end type

  real(dp), target :: x(2, n), b(n), out(n)
  real(dp) :: d2(n, n), sums(n)
  type(star), target :: stars(n)
  type(columns) :: fields
  type(kr_plan) :: plan
  character(200) :: errmsg
  integer :: stat

contains

  subroutine test_passing()
    x = points(2, n, 1)
    b = x(1, :) + 1
    d2 = squared_distances(x, x)
    sums = matmul(d2, b)
    call reset()
    fields%mass => stars(:)%mass
    fields%sum => stars(:)%sum
    call kr_create(plan, "SqDist(x, y) * b", "x=Vi(2), y=Vj(2), b=Vj(1)")
    call components()
    call integers_and_tables()
    call complex_parts()
    call pointers(fields%mass, fields%sum)
    call other_storage()
    call other_types()
    call solver_arguments()
    call ranges_arguments()
    call assumed_sizes(x, b, out, x, b)
    call empty_and_absent()
    call unset_spans()
  end subroutine

  subroutine integers_and_tables()
    integer(int64), target :: hashes(2)
    integer(int32), target :: kinds(3)
    real(dp), target :: table(2), pairs(1, 3, 2), found(2)
    type(kr_plan) :: lookup

    hashes = 2_int64**60 + [0, 1]
    kinds = [1, 0, 1]
    table = [2, 3]
    pairs = reshape([1, 2, 3, 4, 5, 6], shape(pairs))
    call kr_create(lookup, "Lookup(T, Mod(a + c, 2, 0)) * A * (IndexI() != IndexJ()) + IndexJ()", &
                   "a=Vi(1):int, c=Vj(1):int, T=Table(1), A=Vij(1)")
    call kr_run(lookup, [kr_view(hashes), kr_view(kinds), kr_view(table), kr_view(pairs)], &
                values=kr_view(found))
    call check_close("integers, indices, tables and pair inputs", found, [19.0_dp, 26.0_dp], 0.0_dp)
  end subroutine

  subroutine reset()
    integer :: i

    do i = 1, n
      stars(i) = star(x(:, i), b(i), -1, -1, real(b(i), real32), -1, (i + 2)/3, mod(i, 3) == 0)
    end do
  end subroutine

  subroutine check_stars(claim)
    character(*), intent(in) :: claim

    call check_close(claim, [stars%sum], sums, 1e-14_dp)
    call check_close(claim//" leave the other fields", &
                     [stars%position(1), stars%position(2), stars%mass, real(stars%nearest, dp)], &
                     [x(1, :), x(2, :), b, spread(-1.0_dp, 1, n)], 0.0_dp)
    call reset()
  end subroutine

  subroutine check_out(claim)
    character(*), intent(in) :: claim

    call check_close(claim, out, sums, 1e-14_dp)
    out = 0
  end subroutine

  subroutine by_views(mass, sum)
    type(kr_array), intent(in) :: mass, sum

    call kr_run(plan, [kr_view(x), kr_view(x), mass], values=sum)
  end subroutine

  ! gfortran passes these views the whole of each element, so no right answer exists. Other
  ! compilers give the right one, which a second plan reads from `sum`.
  subroutine check_lost(mass, sum)
    type(kr_array), intent(in) :: mass, sum
    real(dp), target :: found(n)
    type(kr_plan) :: copy

    call kr_run(plan, [kr_view(x), kr_view(x), mass], values=sum, stat=stat, errmsg=errmsg)
    if (is_gfortran) then
      call check_refused(stat, errmsg, kr_err_shape, "which component")
    else
      call kr_create(copy, "b + 0 * Sum(y)", "b=Vi(1), y=Vj(2)", "Diagonal")
      call kr_run(copy, [sum, kr_view(x)], kr_view(found))
      call check_close("views of components", found, sums, 1e-14_dp)
      call reset()
    end if
  end subroutine

  subroutine components()
    type(binary_star), target :: binaries(n)
    type(star), target :: table(n, 2)
    integer :: i

    call kr_run(plan, x, x, stars%mass, values=stars%sum)
    call check_stars("components")
    call check_lost(kr_view(stars%mass), kr_view(out))
    call check_lost(kr_view(b), kr_view(stars%sum))
    stars(n:1:-1)%position(1) = b
    call check_lost(kr_view(stars(n:1:-1)%position(1)), kr_view(table(:, 1)%sum))
    call reset()
    associate (mass => stars%mass, sum => stars%sum)
      call kr_run(plan, x, x, mass, values=sum)
      call check_stars("associate names")
      call by_views(kr_view(mass), kr_view(sum))
      call check_stars("views of associate names")
    end associate
    table%mass = transpose(x)
    associate (rows => table%mass)
      call kr_run(plan, [kr_view(rows, transposed=.true.), kr_view(x), kr_view(b)], &
                  values=kr_view(out))
    end associate
    call check_out("a transposed view of a component")
    call kr_run(plan, x, x(:, [(i, i=n, 1, -1)]), stars([(i, i=n, 1, -1)])%mass, values=out)
    call check_out("vector subscripts")
    binaries%star = stars
    call polymorphic(binaries)
    stars = binaries%star
    call check_stars("components of a polymorphic array")
  contains
    subroutine polymorphic(any_stars)
      class(star), intent(inout), target :: any_stars(:)

      call check_lost(kr_view(any_stars%mass), kr_view(out))
      call kr_run(plan, x, x, any_stars%mass, values=any_stars%sum)
    end subroutine
  end subroutine

  subroutine complex_parts()
    complex(dp), target :: z(n), w(n)

    z = cmplx(9, b, dp)
    w = (7, 7)
    call check_lost(kr_view(z%im), kr_view(w%re))
    associate (mass => z%im, sum => w%re)
      call by_views(kr_view(mass), kr_view(sum))
    end associate
    call check_close("views of complex parts", [real(w), aimag(w) - 7], [sums, 0*sums], 1e-14_dp)
    w = (7, 7)
    call by_pointers(z%im, w%im)
  contains
    subroutine by_pointers(mass, sum)
      real(dp), intent(in) :: mass(:)
      real(dp), intent(inout) :: sum(:)
      real(dp), pointer :: parts(:)

      call kr_run(plan, x, x, mass, values=sum)
      call check_close("complex parts", sum, sums, 1e-14_dp)
      parts => z%im
      call read_pointer(parts)
      call check_out("a pointer to complex parts")
    end subroutine
  end subroutine

  subroutine read_pointer(mass)
    real(dp), pointer, intent(in) :: mass(:)

    call kr_run(plan, x, x, mass, values=out)
  end subroutine

  function masses()
    real(dp), pointer :: masses(:)

    masses => stars(:)%mass
  end function

  ! The compiler copies a pointer that it saw being associated, so these come from elsewhere.
  subroutine pointers(mass, sum)
    real(dp), pointer, intent(in) :: mass(:), sum(:)

    call kr_run(plan, x, x, mass, values=sum)
    call check_stars("pointer dummies")
    call kr_run(plan, x, x, mass(:n), values=sum(:))
    call check_stars("sections of pointer dummies")
    call kr_run(plan, x, x, mass(n:1:-1), values=out, stat=stat, errmsg=errmsg)
    if (is_gfortran) then
      call check_refused(stat, errmsg, kr_err_shape, "reversed section")
    else
      call check_close("reversed pointer dummies", out, matmul(d2, b(n:1:-1)), 1e-14_dp)
    end if
    call by_views(kr_view(mass), kr_view(sum))
    call check_stars("views of pointer dummies")
    call through_fields(fields)
    call check_stars("pointer components")
    call kr_run(plan, x, x, masses(), values=out)
    call check_out("a pointer function")
    call by_views(kr_view(masses()), kr_view(out))
    call check_out("a view of a pointer function")
  end subroutine

  subroutine through_fields(held)
    type(columns), intent(in) :: held

    call kr_run(plan, x, x, held%mass, values=held%sum)
  end subroutine

  recursive subroutine other_storage()
    type(star), target :: local(n)
    type(star), allocatable, target :: grown(:)
    type(columns) :: held

    local = stars
    held%mass => local(:)%mass
    held%sum => local(:)%sum
    call through_fields(held)
    stars = local
    call check_stars("pointers into a local array")
    grown = stars
    call check_lost(kr_view(grown%mass), kr_view(out))
    associate (mass => grown%mass)
      call check_lost(kr_view(mass), kr_view(out))
    end associate
    call kr_run(plan, x, x, grown%mass, values=grown%sum)
    stars = grown
    call check_stars("components of an allocated array")
    grown = stars
    held%mass => grown(:)%mass
    held%sum => grown(:)%sum
    call into_allocated(held%mass, held%sum)
  contains
    subroutine into_allocated(mass, sum)
      real(dp), pointer, intent(in) :: mass(:), sum(:)

      call kr_run(plan, [kr_view(x), kr_view(x), kr_view(mass)], values=kr_view(sum), stat=stat, &
                  errmsg=errmsg)
      if (is_gfortran) call check_refused(stat, errmsg, kr_err_shape, "not a pointer to it")
      call kr_run(plan, x, x, mass, values=sum, stat=stat, errmsg=errmsg)
      if (is_gfortran_12 .or. .not. is_gfortran) then
        stars = grown
        call check_stars("pointers into an allocated array")
      else
        call check_refused(stat, errmsg, kr_err_shape, "not a pointer to it")
      end if
    end subroutine
  end subroutine

  subroutine other_types()
    real(real32), pointer :: light(:), brightness(:)
    integer(int64), pointer :: nearest(:)
    integer(int32), target :: narrow(n)
    type(kr_plan) :: farthest

    light => stars(:)%light
    brightness => stars(:)%brightness
    nearest => stars(:)%nearest
    call kr_create(farthest, "SqDist(x, y) + 0 * b", "x=Vi(2), y=Vj(2), b=Vj(1)", "Max_ArgMax")
    call both(light, brightness, nearest)
    call check_close("pointers to real32", [real(stars%brightness, dp)], maxval(d2, 2), 1e-6_dp)
    call check("pointers to int64", all(stars%nearest == maxloc(d2, 2)))
    call check_close("both leave the other fields", [real(stars%light, dp), stars%mass], [b, b], &
                     0.0_dp)
    call reset()

    call kr_run(plan, [kr_view(x), kr_view(x), kr_view(light)], values=kr_view(out), &
                stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_dtype, "float32")
    call kr_run(plan, [kr_view(x), kr_view(x), kr_view(nearest)], values=kr_view(out), &
                stat=stat, errmsg=errmsg)
    call check("integers are not rounded to reals", stat == kr_err_dtype)
    call kr_run(plan, [kr_view(x), kr_view(x), kr_view(b)], values=kr_view(brightness), &
                stat=stat, errmsg=errmsg)
    call check("results are not rounded to real32", stat == kr_err_dtype)
    call kr_run(farthest, [kr_view(x), kr_view(x), kr_view(b)], values=kr_view(out), &
                indices=kr_view(narrow))
    call check("a view of int32 takes indices", all(narrow == maxloc(d2, 2)))
  contains
    subroutine both(weights, values, indices)
      real(real32), pointer, intent(in) :: weights(:), values(:)
      integer(int64), pointer, intent(in) :: indices(:)

      call kr_run(farthest, real(x, real32), real(x, real32), weights, values=values, &
                  indices=indices)
    end subroutine
  end subroutine

  subroutine solver_arguments()
    real(dp) :: expected, gradient(3)
    real(dp), pointer :: parameters(:), slopes(:)
    type(kr_plan) :: kernel

    call kr_kernel(kernel, "gaussian", 2, variance=.true.)
    call kr_gp_likelihood(kernel, x, b, b(:2), 0.1_dp, expected, gradient)
    parameters => stars(:2)%mass
    slopes => stars(:3)%sum
    call likelihood(fields%mass, parameters, slopes)
    call check_close("pointers to a gradient", [stars(:3)%sum], gradient, 1e-12_dp)
    call reset()
    call likelihood_of_optionals(b(:2))
    call kr_gp_likelihood(kernel, x, b, x, 0.1_dp, expected, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_shape, "parameters must be a vector")
  contains
    subroutine likelihood(targets, values, changes)
      real(dp), pointer, intent(in) :: targets(:), values(:), changes(:)
      real(dp) :: found

      call kr_gp_likelihood(kernel, x, targets, values, 0.1_dp, found, changes)
      call check_close("pointers to targets and parameters", [found], [expected], 1e-12_dp)
    end subroutine

    subroutine likelihood_of_optionals(values, changes)
      real(dp), intent(in) :: values(:)
      real(dp), intent(inout), optional :: changes(:)
      real(dp) :: found

      call kr_gp_likelihood(kernel, x, b, values, 0.1_dp, found, changes)
      call check_close("an absent vector is passed on", [found], [expected], 1e-12_dp)
    end subroutine
  end subroutine

  subroutine ranges_arguments()
    type(star), target :: table(2, n)
    integer(int32), pointer :: groups(:), blocks(:, :)
    integer(int64), pointer :: order(:)
    real(dp), pointer :: positions(:, :)
    logical, pointer :: mask(:, :)
    integer(int64) :: expected_order(n), other_order(n)
    type(kr_ranges) :: expected, found

    table = stars(1)
    table%mass = x
    table(:, :2)%group = reshape([1, 3, 4, 8], [2, 2])
    table(:, :2)%seen = reshape([.true., .false., .true., .true.], [2, 2])
    groups => stars%group
    order => stars%nearest
    positions => table%mass
    blocks => table(:, :2)%group
    mask => table(:, :2)%seen
    call from_pointers(groups, order, positions, blocks, mask)
    call reset()
  contains
    subroutine from_pointers(labels, sorted, cloud, intervals, kept)
      integer(int32), pointer, intent(in) :: labels(:), intervals(:, :)
      integer(int64), pointer, intent(in) :: sorted(:)
      real(dp), pointer, intent(in) :: cloud(:, :)
      logical, pointer, intent(in) :: kept(:, :)

      call kr_ranges_from_groups(found, labels)
      call check("pointers to labels", all([found%ranges_i] == [1, 3, 4, 6, 7, 8]))
      call kr_ranges_from_mask(found, intervals, intervals, kept)
      call kr_run(plan, x, x, b, values=out, ranges=found)
      call check_close("pointers to blocks and a mask", out, &
                       [sums(:3), matmul(d2(4:, 4:), b(4:))], 1e-14_dp)
      call kr_ranges_from_grid(expected, x, x, 0.3_dp, 0.2_dp, expected_order, other_order)
      call kr_ranges_from_grid(found, cloud, x, 0.3_dp, 0.2_dp, sorted, other_order)
      call check("pointers to points and their order", all(stars%nearest == expected_order))
    end subroutine
  end subroutine

  subroutine assumed_sizes(cloud, weights, values, from_zero, from_below)
    real(dp), intent(in) :: cloud(2, *), weights(*), from_zero(2, 0:*), from_below(-1:*)
    real(dp), intent(inout) :: values(*)

    call kr_run(plan, x, cloud, weights, values=values(:n), stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_shape, "assumed size")
    call kr_run(plan, cloud, x, b, values=values, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_shape, "assumed size")
    call kr_run(plan, x, from_zero, b(:0), values=out, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_shape, "assumed size")
    call kr_run(plan, x, x(:, :1), from_below, values=out, stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_shape, "assumed size")
    call kr_run(plan, cloud(:, :n), cloud(:, :n), weights(:n), values=values(:n))
    call check_close("sections of an assumed size", values(:n), sums, 1e-14_dp)
  end subroutine

  subroutine empty_and_absent()
    real(dp), allocatable, target :: unallocated(:)
    real(dp), pointer :: nothing(:)
    integer :: last

    do last = 0, 3, 3
      out = 1
      call kr_run(plan, x, x(:, 4:last), stars(4:last)%mass, values=out)
      call check("empty sections add nothing", all(abs(out) <= 0))
      out = 1
      call kr_run(plan, [kr_view(x), kr_view(x(:, 4:last)), kr_view(b(4:last))], &
                  values=kr_view(out))
      call check("nor do their views", all(abs(out) <= 0))
      out = 1
      call kr_run(plan, x, 2*x(:, 4:last), pack(b, b < 0), values=out)
      call check("nor do empty expressions", all(abs(out) <= 0))
    end do
    nothing => null()
    call kr_run(plan, x, x, b, nothing, unallocated, values=out)
    call check_out("null and unallocated arguments are absent")
    call kr_run(plan, [kr_view(x), kr_view(x), kr_view(unallocated)], values=kr_view(out), &
                stat=stat, errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_argument, "not allocated")
    call kr_run(plan, [kr_view(x), kr_view(x), kr_view(b)], values=kr_view(nothing), stat=stat, &
                errmsg=errmsg)
    call check_refused(stat, errmsg, kr_err_argument, "not associated")
  end subroutine

  ! gfortran leaves the span of these arrays as it found it on the stack.
  subroutine unset_spans()
    integer(int64), parameter :: harmless(*) = [0_int64, 1_int64, 8_int64, -8_int64, 2556_int64, &
                                                2_int64**46, huge(0_int64)]
    integer(int64), parameter :: sizes(*) = [16_int64, 24_int64, 40_int64, 2_int64**23, 2_int64**30]
    integer(int64), parameter :: litter(*) = [harmless, sizes]
    integer :: at

    do at = 1, size(litter)
      call fill_stack(litter(at))
      call reshaped(like_a_type=at > size(harmless))
      call fill_stack(litter(at))
      call reshaped_ranges()
    end do
  end subroutine

  recursive subroutine fill_stack(word)
    integer(int64), intent(in) :: word
    integer(int64), volatile :: words(2000)

    words = word
  end subroutine

  recursive subroutine reshaped(like_a_type)
    logical, intent(in) :: like_a_type
    real(dp), allocatable, target :: loaded(:, :)
    real(dp), allocatable :: cloud(:, :), both(:, :)
    logical :: may_refuse

    may_refuse = like_a_type .and. .not. is_gfortran_12
    cloud = reshape(x, [2, size(out)])
    both = spread(b, 1, 2)
    call kr_run(plan, x, cloud, b, values=out, stat=stat, errmsg=errmsg)
    call check_unset("an array that reshape allocated", may_refuse)
    call kr_run(plan, x, cloud(:, n:1:-1), b(n:1:-1), values=out, stat=stat, errmsg=errmsg)
    call check_unset("a reversed section of one", may_refuse)
    call kr_run(plan, x, x, both(2, :), values=out, stat=stat, errmsg=errmsg)
    call check_unset("a row of one", may_refuse)
    call load(loaded)
    call kr_run(plan, [kr_view(x), kr_view(loaded), kr_view(b)], values=kr_view(out), stat=stat, &
                errmsg=errmsg)
    call check_unset("a view of one", like_a_type)
  end subroutine

  recursive subroutine reshaped_ranges()
    type(kr_ranges) :: pairs
    integer(int64) :: ends(2)

    ends = [1, n]
    pairs%ranges_i = spread(ends, 2, 1)
    pairs%slices_i = [1]
    pairs%redranges_j = reshape(ends, [2, size(pairs%slices_i)])
    call kr_run(plan, x, x, b, values=out, ranges=pairs, stat=stat)
    call check_out("ranges that reshape allocated")
  end subroutine

  subroutine check_unset(claim, may_refuse)
    character(*), intent(in) :: claim
    logical, intent(in) :: may_refuse

    if (is_gfortran .and. may_refuse .and. stat /= kr_ok) then
      call check_refused(stat, errmsg, kr_err_shape, "allocate x before")
    else
      call check_out(claim)
    end if
  end subroutine

  subroutine load(cloud)
    real(dp), allocatable, intent(out) :: cloud(:, :)

    cloud = reshape(x, [2, size(out)])
  end subroutine
end module
