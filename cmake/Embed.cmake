# acim_embed(TARGET FUNCTION PATTERN) builds the files that match PATTERN into TARGET and defines
# `std::span<const acim::EmbeddedFile> acim::FUNCTION()`, sorted by name.
function(acim_embed target function pattern)
  cmake_path(ABSOLUTE_PATH pattern BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
  file(GLOB files CONFIGURE_DEPENDS ${pattern})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(entries "")
  foreach(file IN LISTS files)
    cmake_path(GET file STEM LAST_ONLY name)
    file(SIZE ${file} size)
    file(READ ${file} hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
    string(APPEND entries "      {\"${name}\", {\"${escaped}\", ${size}}},\n")
  endforeach()
  set(source ${PROJECT_BINARY_DIR}/embedded/${function}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "acim/base/embedded.hpp"

namespace acim {
std::span<const EmbeddedFile> @function@() {
  static constexpr EmbeddedFile kFiles[] = {
@entries@  };
  return kFiles;
}
}  // namespace acim
]])
  target_sources(${target} PRIVATE ${source})
endfunction()
