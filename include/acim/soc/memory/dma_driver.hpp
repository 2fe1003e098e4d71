#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "acim/artifact/program.hpp"
#include "acim/soc/memory/descriptor.hpp"

namespace acim::soc {

/// The driver's side of the tensor DMAs: where tensors and descriptors lie, and what to write
/// there. Plain C++, for our host and for a user's own platform alike.
///
/// For each sample in turn: put its `loaded` tensors at `address_of`, `arm` it, and only then tell
/// the chip that it is available. Once the chip has finished it, its `stored` tensors are whole and
/// its slot may take the sample `ring_samples` later. A recovery needs nothing from the driver.
class DmaDriver {
 public:
  using Write = std::function<void(Address, std::span<const std::byte>)>;

  /// Lays out host memory from `base`, a multiple of 4 KiB, with `config.host.ring_samples` slots.
  DmaDriver(const artifact::Program& program, const config::MemoryConfig& config, Address base);

  Index ring_samples() const { return ring_samples_; }
  /// The host memory that the rings and descriptors take.
  Range region() const { return region_; }
  /// The host tensors that the chip reads, and those that it writes.
  const std::vector<int>& loaded() const { return loaded_; }
  const std::vector<int>& stored() const { return stored_; }

  /// The channel registers for one of the program's `dma` tasks.
  const Chain& chain(int task) const { return channels_.at(task).chain; }
  Address address_of(int tensor, Index sample) const;

  /// Writes the descriptors of a sample to host memory, owned by the engine.
  void arm(Index sample, const Write& write) const;
  /// Writes the DRAM node's standing chains to the DRAM: once, before the simulation starts.
  void write_standing_chains(const Write& write) const;

 private:
  struct Slots {
    Address first = 0;
    Index pitch = 0;
  };
  struct Channel {
    int tensor = 0;  ///< the one in external memory
    Chain chain;
    std::vector<Descriptor> pattern;  ///< one sample's, with bases from the tensor's start
  };

  void lay_out_host(const artifact::Program& program, Channel& channel);
  static void write_sample(const Channel& channel, Index sample, Address tensor_base,
                           const Write& write);

  Index ring_samples_;
  Range region_;
  std::vector<int> loaded_;
  std::vector<int> stored_;
  std::map<int, Slots> slots_;       ///< by tensor
  std::map<int, Channel> channels_;  ///< by task
};

}  // namespace acim::soc
