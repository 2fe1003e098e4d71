#include "acim/config/compiler.hpp"

namespace acim::config {

using enum Stage;

void MapperConfig::describe(Fields& fields) {
  fields.flag({"pack_pixels", compile, "", "Compute several output pixels in one firing"},
              pack_pixels);
}

}  // namespace acim::config
