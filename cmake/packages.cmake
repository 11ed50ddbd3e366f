# What `cpack` makes of the installed tree: a Debian package and a tarball.

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES /build/ /\\.git)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_NAME libkreduce)
set(CPACK_PACKAGE_VENDOR kreduce)
set(CPACK_PACKAGE_CONTACT "The kreduce developers" CACHE STRING "The maintainer of the packages")
set(CPACK_PACKAGE_DESCRIPTION
    "The library, its C headers, and the sources of its Fortran module and MPI companion.")
set(CPACK_PACKAGE_FILE_NAME
    libkreduce-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE gzip)  # The dpkg of Debian 11 cannot read zstd.
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
option(CPACK_DEBIAN_PACKAGE_SHLIBDEPS "Take the .deb's dependencies from this system" ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)  # This also has ldconfig run on installation.
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
if(NOT TARGET kreduce_openblas)  # The solvers load LAPACK when they first need it.
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libopenblas0 | liblapack3")
endif()
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian_copyright.cmake)
include(CPack)
