cmake_minimum_required(VERSION 3.25)
project(acimsim VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Simulator and ONNX compiler for analog compute-in-memory chips")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)  # the Python module links the parts
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(ACIM_TESTS "Build the tests and benchmarks" ON)
option(ACIM_PYTHON "Build the Python package, which needs nanobind" OFF)

find_package(CLI11 REQUIRED)
find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED
          DOC "Chart.js 3, from libjs-chart.js, which every HTML report carries")
include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)
include(cmake/Parts.cmake)

# Floor by floor: a part links only parts on the lines above it.
acim_part(base PUBLIC fmt::fmt nlohmann_json::nlohmann_json
          PRIVATE spdlog::spdlog PkgConfig::XxHash PkgConfig::Zip Eigen3::Eigen)

acim_part(config PUBLIC acim::base PRIVATE nlohmann_json::nlohmann_json)
acim_embed(acim_config chip_files configs/chips/*.json)
acim_part(kernel PUBLIC acim::base PRIVATE PkgConfig::Highway)
# Lets loops with float conditions vectorise, and lanes be read as either type. No value changes.
target_compile_options(acim_kernel PRIVATE -fno-trapping-math -fno-strict-aliasing)

acim_part(graph PUBLIC acim::kernel PRIVATE acim::onnx)
acim_part(analog PUBLIC acim::config
          PRIVATE PkgConfig::Highway Eigen3::Eigen nlohmann_json::nlohmann_json)
acim_embed(acim_analog device_files "configs/devices/*.json")
acim_part(digital PUBLIC acim::config)
acim_part(riscv PUBLIC acim::base)

acim_part(artifact PUBLIC acim::kernel acim::analog acim::digital acim::riscv
          PRIVATE nlohmann_json::nlohmann_json TBB::tbb)
acim_part(result PUBLIC acim::analog acim::digital PRIVATE nlohmann_json::nlohmann_json)

acim_part(perf PUBLIC acim::artifact)
acim_part(estimate PUBLIC acim::perf acim::result)

acim_part(compiler PUBLIC acim::graph acim::perf PRIVATE acim::estimate TBB::tbb)
acim_part(soc PUBLIC acim::perf acim::result acim::systemc)
acim_embed(acim_soc firmware_files src/firmware/*.elf)
acim_part(functional PUBLIC acim::artifact acim::result PRIVATE TBB::tbb)

acim_part(report PUBLIC acim::result acim::analog)
acim_embed(acim_report page_files src/report/html/page/*)
acim_embed(acim_report chart_library_files ${CHART_JS})

acim_part(study PUBLIC acim::compiler acim::estimate acim::functional acim::report
          PRIVATE nlohmann_json::nlohmann_json TBB::tbb)

acim_part(cli PUBLIC acim::study acim::soc PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
# CLI11 is slow to optimise. At -O0 the linker would pick this file's slow copies of std templates.
set_source_files_properties(src/cli/options.cpp PROPERTIES COMPILE_OPTIONS -O1
                            COMPILE_DEFINITIONS ACIM_VERSION="${PROJECT_VERSION}"
                            SKIP_UNITY_BUILD_INCLUSION ON)

# A timed run makes many small messages, and takes a fifth less time with this allocator. Only
# programs link it: a library leaves malloc alone.
pkg_check_modules(Jemalloc REQUIRED IMPORTED_TARGET jemalloc)
add_executable(acimsim src/cli/main.cpp)
target_link_libraries(acimsim PRIVATE acim::cli PkgConfig::Jemalloc)
add_executable(acim::acimsim ALIAS acimsim)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
endif()
if(ACIM_PYTHON)
  include(cmake/PythonPackage.cmake)
endif()

if(ACIM_TESTS)
  enable_testing()
  add_subdirectory(examples/platform)
  add_subdirectory(tests)
endif()
