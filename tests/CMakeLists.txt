find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

set(ACIM_TEST_TIMEOUT_S 600 CACHE STRING "Seconds after which a test counts as hung")

# Tests compile several times faster unoptimised; the code they exercise is optimised all the same.
add_library(test_options INTERFACE)
target_compile_options(test_options INTERFACE -O0)
target_include_directories(test_options INTERFACE . ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(test_options INTERFACE ACIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_options INTERFACE GTest::gtest GTest::gmock rapidcheck)

add_library(systemc_test_main OBJECT support/systemc_main.cpp)
target_link_libraries(systemc_test_main PUBLIC test_options acim::systemc)

add_library(onnx_builder STATIC support/onnx_builder.cpp)
target_link_libraries(onnx_builder PUBLIC acim::base acim::onnx PRIVATE test_options)

# acim_test(FOLDER libraries...) makes FOLDER_test from the files in tests/FOLDER/.
function(acim_test folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  string(REPLACE / _ name ${folder}_test)
  add_executable(${name} ${sources})
  acim_join_folders(${name} ${sources})
  target_link_libraries(${name} PRIVATE test_options ${ARGN})
  if(folder MATCHES "^(graph|compiler|functional|study|system|cli)$")
    target_link_libraries(${name} PRIVATE onnx_builder)
  endif()
  gtest_discover_tests(${name} TEST_PREFIX ${folder}. DISCOVERY_MODE PRE_TEST
                       DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT ${ACIM_TEST_TIMEOUT_S})
endfunction()

foreach(part base config kernel graph analog digital riscv artifact result functional report study)
  acim_test(${part} acim::${part} GTest::gtest_main)
endforeach()
acim_test(compiler acim::compiler acim::estimate acim::functional GTest::gtest_main)

target_link_libraries(functional_test PRIVATE TBB::tbb)

foreach(folder soc soc/control soc/memory soc/noc soc/tile)
  acim_test(${folder} acim::soc systemc_test_main)
endforeach()

acim_test(system acim::study acim::soc systemc_test_main)

acim_test(cli acim::result GTest::gtest_main)
target_compile_definitions(cli_test PRIVATE ACIM_PROGRAM="$<TARGET_FILE:acimsim>")
add_dependencies(cli_test acimsim)

add_subdirectory(examples)
add_subdirectory(fuzz)
add_subdirectory(operators)

# acim_pytest(NAME FILE) runs one file of Python tests.
function(acim_pytest name file)
  add_test(NAME ${name} COMMAND Python::Interpreter -B -m pytest -q -p no:cacheprovider ${file})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${ACIM_TEST_TIMEOUT_S} ENVIRONMENT
                       "PYTHONPATH=${PROJECT_BINARY_DIR}/site;ACIM_BUILD=${PROJECT_BINARY_DIR}")
endfunction()

if(ACIM_PYTHON)
  file(GLOB files CONFIGURE_DEPENDS python/*_test.py packaging/*_test.py)
  foreach(file IN LISTS files)
    string(REGEX REPLACE "^.*/(.*)/(.*)_test\\.py$" "\\1.\\2" name ${file})
    string(REPLACE python.ageing examples.ageing name ${name})
    acim_pytest(${name} ${file})
  endforeach()
endif()

find_package(benchmark REQUIRED)
file(GLOB benchmarks CONFIGURE_DEPENDS bench/*.cpp)
add_executable(acimsim_bench EXCLUDE_FROM_ALL ${benchmarks})
acim_join_folders(acimsim_bench ${benchmarks})
target_link_libraries(acimsim_bench PRIVATE test_options acim::study acim::soc benchmark::benchmark
                                            onnx_builder PkgConfig::Highway PkgConfig::Jemalloc
                                            TBB::tbb)
target_compile_definitions(acimsim_bench PRIVATE ACIM_PROGRAM="$<TARGET_FILE:acimsim>")
add_dependencies(acimsim_bench acimsim)
target_compile_options(acimsim_bench PRIVATE -O2)
