#pragma once

#include <list>
#include <unordered_map>

#include "acim/config/memory.hpp"
#include "acim/soc/counter.hpp"
#include "acim/soc/memory/descriptor.hpp"

namespace acim::soc {

/// The time that address translation takes; every page maps to itself. There is one page-table
/// walker, and the host maps one page at a time. Hits pass while a miss is being served.
class Iommu {
 public:
  Iommu(Block& owner, const config::IommuConfig& config);

  /// The cycle from which an access to `address` may go ahead.
  Cycle translate(Address address, Cycle now);

 private:
  struct Entry {
    Index page = 0;
    Cycle valid_from = 0;
  };

  Cycle walk(Index page, Cycle now);

  const config::IommuConfig config_;
  const Cycle walk_cycles_;
  const Cycle fault_cycles_;
  std::list<Entry> tlb_;  ///< the most recently used first
  std::unordered_map<Index, std::list<Entry>::iterator> entry_of_page_;
  std::unordered_map<Index, Cycle> mapped_from_;
  Cycle walker_free_ = 0;
  Cycle host_free_ = 0;
  Counter misses_;
  Counter faults_;
};

}  // namespace acim::soc
