if(SKBUILD)
  # A wheel holds no links, so the library goes in once, under the name that the package loads.
  set_property(TARGET kreduce PROPERTY VERSION)
  install(TARGETS kreduce LIBRARY DESTINATION kreduce NAMELINK_SKIP)
  if(TARGET kreduce_openblas)
    install(TARGETS kreduce_openblas LIBRARY DESTINATION kreduce)
  endif()
  return()
endif()

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/kreduce)

install(TARGETS kreduce EXPORT kreduce)
if(TARGET kreduce_openblas)
  install(TARGETS kreduce_openblas)
endif()
install(DIRECTORY include/kreduce TYPE INCLUDE)
install(FILES LICENSE THIRD-PARTY-NOTICES TYPE DOC)

# The Fortran module and the MPI companion go in as source, to be built with the user's own Fortran
# compiler and MPI. The copy of the core that R's package holds has neither.
set(fortran_folder ${CMAKE_INSTALL_DATADIR}/kreduce/fortran)
if(EXISTS ${PROJECT_SOURCE_DIR}/bindings)
  install(DIRECTORY bindings/fortran bindings/mpi DESTINATION ${CMAKE_INSTALL_DATADIR}/kreduce
          PATTERN build EXCLUDE)
endif()

install(EXPORT kreduce NAMESPACE kreduce:: FILE kreduceTargets.cmake DESTINATION ${package_folder})
configure_package_config_file(cmake/kreduceConfig.cmake.in kreduceConfig.cmake
                              INSTALL_DESTINATION ${package_folder} PATH_VARS fortran_folder)
write_basic_package_version_file(kreduceConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/kreduceConfig.cmake
              ${PROJECT_BINARY_DIR}/kreduceConfigVersion.cmake DESTINATION ${package_folder})

# The .pc file finds everything from its own place, so the installed tree can be moved.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/kreduce.pc.in kreduce.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/kreduce.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/packages.cmake)
endif()
