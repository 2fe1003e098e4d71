# `cmake --install`, and the Debian package that CPack makes of the same files.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# acim_install_data(FOLDER install-arguments...) keeps the two side by side, as sweep files expect.
function(acim_install_data folder)
  install(DIRECTORY configs models DESTINATION ${folder} ${ARGN} PATTERN __pycache__ EXCLUDE)
endfunction()

get_property(libraries GLOBAL PROPERTY ACIM_PARTS)
list(REMOVE_ITEM libraries acim_cli)
install(TARGETS acimsim EXPORT acimsimProgram)
install(TARGETS acim_options ${libraries} EXPORT acimsimLibraries
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/acim TYPE INCLUDE PATTERN cli EXCLUDE)
acim_install_data(${CMAKE_INSTALL_DATADIR}/acimsim)
install(DIRECTORY examples docs DESTINATION ${CMAKE_INSTALL_DATADIR}/acimsim
        PATTERN __pycache__ EXCLUDE)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/acimsim)
# Where examples/regression looks for it.
install(FILES cmake/AcimsimGolden.cmake DESTINATION ${CMAKE_INSTALL_DATADIR}/acimsim/cmake)
install(FILES LICENSE TYPE DOC RENAME copyright)

# Not under the architecture's own folder, where a project with no compiler would not look.
set(package_folder lib/cmake/acimsim)
install(EXPORT acimsimProgram NAMESPACE acim:: DESTINATION ${package_folder})
install(EXPORT acimsimLibraries NAMESPACE acim:: DESTINATION ${package_folder})
write_basic_package_version_file(acimsimConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/acimsimConfig.cmake cmake/AcimsimGolden.cmake cmake/Dependencies.cmake
              ${PROJECT_BINARY_DIR}/acimsimConfigVersion.cmake
        DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The acimsim authors")
set(CPACK_PACKAGE_DESCRIPTION
    "Says how fast, how costly and how accurate a neural network is on an analog
compute-in-memory SoC, with a cycle-level SystemC model. Holds the program,
its presets and a demo model, and the C++ libraries for find_package(acimsim).")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Only a project that links the libraries needs what Dependencies.cmake looks for.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "pkg-config, libeigen3-dev, libfmt-dev, libhwy-dev, \
libonnx-dev, libprotobuf-dev, libspdlog-dev, libsystemc-dev, libtbb-dev, libxxhash-dev, \
libzip-dev, nlohmann-json3-dev")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, g++")
include(CPack)
