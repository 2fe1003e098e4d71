#include "acim/config/memory.hpp"

#include <bit>

#include "acim/base/error.hpp"

namespace acim::config {
namespace {

void require_power_of_two(std::string_view path, Index value) {
  const auto bits = static_cast<std::uint64_t>(value);
  require(std::has_single_bit(bits), "{} is {}, but must be a power of two, such as {}", path,
          value, std::bit_ceil(bits));
}

void require_whole_granules(std::string_view path, Index bytes, std::string_view memory,
                            int granule) {
  require(bytes % granule == 0, "{} is {}, but must be a multiple of {}.granule_bytes, which is {}",
          path, bytes, memory, granule);
}

}  // namespace

using enum Stage;

void HostConfig::describe(Fields& fields) {
  fields.number(
      {"buffer_bytes", compile, "bytes", "Capacity of the host node's SRAM", Affects::mapping},
      &buffer_bytes, {256, 1 << 30});
  fields.number({"ring_samples", run, "samples",
                 "Slots for each tensor in the host's memory, and so the most samples in flight"},
                &ring_samples, {1, 65536});
  fields.number({"link_bytes_per_s", run, "B/s", "Bandwidth of the host link in each direction"},
                &link_bytes_per_s, {1e6, 1e13});
  fields.number({"link_latency_s", run, "s", "Flight time over the host link, one way"},
                &link_latency_s, {0, 1e-3});
  fields.number({"packet_payload_bytes", run, "bytes", "Most data in one packet on the host link"},
                &packet_payload_bytes, {1, 4096});
  fields.number({"packet_overhead_bytes", run, "bytes",
                 "Header and framing of each request, reply or data packet on the host link"},
                &packet_overhead_bytes, {0, 4096});
  fields.number({"granule_bytes", run, "bytes", "The aligned unit in which host memory is read"},
                &granule_bytes, {1, 4096});
  fields.number({"memory_latency_s", run, "s", "Access time of host memory, behind the link"},
                &memory_latency_s, {0, 1e-3});
  fields.number({"operations_per_s", run, "1/s",
                 "Rate of the host's processor on layers that run there, in SIMD lane operations"},
                &operations_per_s, {1e6, 1e15});
}

void DramConfig::describe(Fields& fields) {
  fields.flag({"attached", compile, "", "Whether the mesh has a DRAM node for large buffers"},
              attached);
  fields.number({"bytes", compile, "bytes", "Capacity of the DRAM"}, &bytes, {4096, 0x1p40});
  fields.number(
      {"buffer_bytes", compile, "bytes", "Capacity of the DRAM node's SRAM", Affects::mapping},
      &buffer_bytes, {256, 1 << 30});
  fields.number({"bytes_per_s", run, "B/s", "Peak bandwidth of all channels together"},
                &bytes_per_s, {1e6, 1e13});
  fields.number({"channels", run, "", "Independent channels, which take granules in turn"},
                &channels, {1, 256});
  fields.number({"banks", run, "", "Banks of a channel, each with one open row"}, &banks, {1, 256});
  fields.number({"row_bytes", run, "bytes", "Size of a bank's row"}, &row_bytes, {1, 1 << 20});
  fields.number({"granule_bytes", run, "bytes", "The aligned unit that every access moves whole"},
                &granule_bytes, {1, 4096});
  fields.number({"latency_s", run, "s",
                 "Round trip of one granule from an open row when idle, as the DMA sees it"},
                &latency_s, {1e-10, 1e-3});
  fields.number({"activate_s", run, "s", "Opening a row, which a row miss adds (tRCD)"},
                &activate_s, {0, 1e-3});
  fields.number({"precharge_s", run, "s", "Closing a row, which a row conflict adds too (tRP)"},
                &precharge_s, {0, 1e-3});
  fields.number({"refresh_interval_s", run, "s",
                 "From one refresh to the next (tREFI); none for a memory without refresh"},
                &refresh_interval_s, {1e-8, 1});
  fields.number({"refresh_s", run, "s", "How long a refresh stops every bank (tRFC)"}, &refresh_s,
                {0, 1e-3});
  fields.number({"reorder_window", run, "accesses",
                 "Consecutive accesses among which a channel serves row hits first; 1 keeps order"},
                &reorder_window, {1, 1024});
}

void DmaConfig::describe(Fields& fields) {
  fields.number({"burst_bytes", run, "bytes", "Largest access that a tensor DMA makes"},
                &burst_bytes, {1, 4096});
  fields.number({"tags", run, "", "Accesses that a tensor DMA can have outstanding"}, &tags,
                {1, 65536});
  fields.number({"prefetch_descriptors", run, "",
                 "Descriptors of each chain that are fetched ahead of the one at work"},
                &prefetch_descriptors, {0, 1024});
  fields.number({"gather_cycles", run, "cycles",
                 "How long a short burst waits for the next step, whose bytes would continue it"},
                &gather_cycles, {0, 100000});
}

void IommuConfig::describe(Fields& fields) {
  fields.choice({"mode", run, "",
                 "Translation of a tensor DMA's data addresses: none, with every page mapped, or "
                 "with a page fault at each page's first use"},
                mode, {"off", "pinned", "on_demand"});
  fields.number({"tlb_entries", run, "", "Translations kept; the least recently used gives way"},
                &tlb_entries, {1, 65536});
  fields.number({"page_bytes", run, "bytes", "Size of a page"}, &page_bytes, {4096, 1 << 30});
  fields.number({"walk_s", run, "s", "A page-table walk after a TLB miss"}, &walk_s, {0, 1e-3});
  fields.number({"fault_s", run, "s", "The host's time to map a page after a fault"}, &fault_s,
                {0, 1});
}

void MemoryConfig::describe(Fields& fields) {
  fields.section("host", host);
  fields.section("dram", dram);
  fields.section("dma", dma);
  fields.section("iommu", iommu);
}

void MemoryConfig::check() const {
  require_power_of_two("host.granule_bytes", host.granule_bytes);
  require_power_of_two("dram.granule_bytes", dram.granule_bytes);
  require_power_of_two("iommu.page_bytes", iommu.page_bytes);
  require_whole_granules("dma.burst_bytes", dma.burst_bytes, "host", host.granule_bytes);
  if (!dram.attached) return;
  require_whole_granules("dma.burst_bytes", dma.burst_bytes, "dram", dram.granule_bytes);
  require_whole_granules("dram.bytes", dram.bytes, "dram", dram.granule_bytes);
  require_whole_granules("dram.row_bytes", dram.row_bytes, "dram", dram.granule_bytes);
  require(dram.latency_s >= dram.granule_s(),
          "dram.latency_s is {:g}, less than the {:g} s that one granule takes on its channel: "
          "raise it or dram.bytes_per_s",
          dram.latency_s, dram.granule_s());
  const double stopped_s = dram.refresh_s + dram.activate_s;
  require(!dram.refresh_interval_s || *dram.refresh_interval_s >= 2 * stopped_s,
          "dram.refresh_interval_s leaves too little time to work: make it at least {:g}, twice "
          "dram.refresh_s and dram.activate_s together",
          2 * stopped_s);
}

}  // namespace acim::config
