#include "acim/config/memory.hpp"

namespace acim::config {

using enum Stage;

void HostConfig::describe(Fields& fields) {
  fields.number({"link_bytes_per_s", run, "B/s", "Bandwidth of the host link in each direction"},
                &link_bytes_per_s, {1e6, 1e13});
}

void MemoryConfig::describe(Fields& fields) { fields.section("host", host); }

}  // namespace acim::config
