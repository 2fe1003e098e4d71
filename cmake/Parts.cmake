# Values must not depend on the instruction set, so the compiler may never fuse a multiply and add.
add_library(acim_options INTERFACE)
target_compile_options(acim_options INTERFACE -ffp-contract=off -fno-math-errno -Wall -Wextra)

# acim_part(NAME link-arguments...) makes acim::NAME from src/NAME/ and include/acim/NAME/.
function(acim_part name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  if(NOT sources)
    set(sources ${PROJECT_BINARY_DIR}/empty.cpp)
    file(CONFIGURE OUTPUT ${sources} CONTENT "")
  endif()
  add_library(acim_${name} STATIC ${sources})
  add_library(acim::${name} ALIAS acim_${name})
  target_include_directories(acim_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include
                             PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(acim_${name} PUBLIC acim_options ${ARGN})
endfunction()
