#pragma once

#include <array>
#include <span>
#include <unordered_map>

#include "acim/soc/counter.hpp"
#include "acim/soc/memory/descriptor.hpp"
#include "acim/soc/memory/ports.hpp"

namespace acim::soc {

/// A target that stores bytes. They start as zeros, and only pages that were written take room.
class Memory : public Target {
 public:
  /// The back door: no time passes and nothing is counted.
  void read(Address address, std::span<std::byte> bytes) const;
  void write(Address address, std::span<const std::byte> bytes);

 protected:
  /// `idle_latency` is what `b_transport` takes.
  Memory(const sc_core::sc_module_name& name, Context& context, Index bytes, Cycle idle_latency);

  /// Decides when a valid request is answered. Its bytes have moved already, in the order of
  /// arrival, so no reordering in time can change a value.
  virtual void schedule(Payload& request, Cycle now) = 0;
  void serve(Cycle now) override;

 private:
  static constexpr Index kPageBytes = 4096;

  bool holds(const Payload& payload) const;
  void move_bytes(Payload& payload);
  /// Sets the response status, and moves the bytes if that is good.
  void execute(Payload& payload);
  void b_transport(Payload& payload, sc_core::sc_time& delay) final;
  unsigned transport_dbg(Payload& payload) final;

  const Index bytes_;
  const Cycle idle_latency_;
  std::unordered_map<Index, std::array<std::byte, kPageBytes>> pages_;
  Counter read_bytes_{*this, {"read_bytes", "bytes", "Asked for by reads"}};
  Counter written_bytes_{*this, {"written_bytes", "bytes", "Carried by writes"}};
};

}  // namespace acim::soc
