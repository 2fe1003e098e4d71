# What the libraries link. It is installed with them, and find_package(acimsim) runs it again.
find_package(PkgConfig REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Protobuf REQUIRED)
find_package(spdlog REQUIRED)
find_package(TBB REQUIRED)
pkg_check_modules(Highway REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(SystemC REQUIRED IMPORTED_TARGET systemc)
pkg_check_modules(XxHash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(Zip REQUIRED IMPORTED_TARGET libzip)

# Only ONNX's protobuf classes: its checker and shape inference are older than users' files.
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)
add_library(acim::onnx INTERFACE IMPORTED)
target_link_libraries(acim::onnx INTERFACE ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
target_compile_definitions(acim::onnx INTERFACE ONNX_ML=1 ONNX_NAMESPACE=onnx)

# SystemC's headers ask for a symbol named after the C++ standard that built the library, so find
# that standard by linking: a mismatch then stops here and not at the end of the build.
include(CheckCXXSourceCompiles)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::SystemC)
foreach(standard 201703L 202002L 201402L)
  set(CMAKE_REQUIRED_DEFINITIONS -DSC_CPLUSPLUS=${standard})
  check_cxx_source_compiles("#include <systemc>\nint sc_main(int, char**) { return 0; }"
                            SYSTEMC_BUILT_AS_${standard})
  if(SYSTEMC_BUILT_AS_${standard})
    add_library(acim::systemc INTERFACE IMPORTED)
    target_link_libraries(acim::systemc INTERFACE PkgConfig::SystemC)
    target_compile_definitions(acim::systemc INTERFACE SC_CPLUSPLUS=${standard})
    break()
  endif()
endforeach()
unset(CMAKE_REQUIRED_LIBRARIES)
unset(CMAKE_REQUIRED_DEFINITIONS)
if(NOT TARGET acim::systemc)
  message(FATAL_ERROR "SystemC links as none of C++14, 17 and 20. Install libsystemc-dev, or "
                      "point PKG_CONFIG_PATH at a SystemC built with one of those standards.")
endif()
