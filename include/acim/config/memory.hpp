#pragma once

#include "acim/config/fields.hpp"

namespace acim::config {

/// The host's processor and memory, and the link to them: by default PCIe 2 with four lanes.
struct HostConfig {
  Index buffer_bytes = 1 << 20;
  int ring_samples = 128;
  double link_bytes_per_s = 2e9;
  double link_latency_s = 250e-9;
  int packet_payload_bytes = 256;
  int packet_overhead_bytes = 24;
  int granule_bytes = 4;
  double memory_latency_s = 100e-9;
  double operations_per_s = 20e9;

  void describe(Fields& fields);
};

struct DramConfig {
  bool attached = false;
  Index bytes = Index{1} << 30;
  Index buffer_bytes = 1 << 18;
  double bytes_per_s = 51.2e9;
  int channels = 4;
  int banks = 16;
  int row_bytes = 2048;
  int granule_bytes = 64;
  double latency_s = 300e-9;
  double activate_s = 18e-9;
  double precharge_s = 18e-9;
  std::optional<double> refresh_interval_s = 7.8e-6;
  double refresh_s = 260e-9;
  int reorder_window = 32;

  /// How long one granule occupies its channel.
  double granule_s() const { return granule_bytes * channels / bytes_per_s; }
  /// Makes every round trip `latency_s`, with no time for rows or refresh.
  void fix_latency() {
    activate_s = precharge_s = 0;
    refresh_interval_s.reset();
  }

  void describe(Fields& fields);
};

/// The tensor DMA of the host node, and of the DRAM node.
struct DmaConfig {
  int burst_bytes = 256;
  int tags = 64;
  int prefetch_descriptors = 2;
  int gather_cycles = 8;

  void describe(Fields& fields);
};

struct IommuConfig {
  /// Whether there is translation, and whether pages are mapped before their first use.
  enum class Mode { off, pinned, on_demand };

  Mode mode = Mode::off;
  int tlb_entries = 32;
  Index page_bytes = 4096;
  double walk_s = 400e-9;
  double fault_s = 10e-6;

  void describe(Fields& fields);
};

/// What lies beyond the chip's edge, and the engine that reaches it.
struct MemoryConfig {
  HostConfig host;
  DramConfig dram;
  DmaConfig dma;
  IommuConfig iommu;

  void describe(Fields& fields);
  /// Throws InputError where parameters contradict each other.
  void check() const;
};

}  // namespace acim::config
