# Run by cpack: puts the licences of a .deb where Debian's tools look for them.

if(CPACK_GENERATOR STREQUAL DEB)
  file(READ ${CMAKE_CURRENT_LIST_DIR}/../LICENSE licence)
  file(READ ${CMAKE_CURRENT_LIST_DIR}/../THIRD-PARTY-NOTICES notices)
  file(WRITE ${CPACK_TEMPORARY_DIRECTORY}/usr/share/doc/${CPACK_PACKAGE_NAME}/copyright
       "${licence}${notices}")
endif()
