#pragma once

#include <tlm_utils/simple_initiator_socket.h>

#include <deque>
#include <exception>

#include "acim/artifact/host_side.hpp"
#include "acim/artifact/job.hpp"
#include "acim/soc/control/host_interface.hpp"
#include "acim/soc/memory/dma_driver.hpp"

namespace acim::soc {

/// The host's runtime: it keeps a ring of samples in the host's memory, starts the chip, and hands
/// each sample's outputs to the job as the chip's interrupt reports them.
class Driver : public sc_core::sc_module {
 public:
  /// The host's own access to its memory, which takes no simulated time.
  struct BackDoor {
    std::function<void(Address, std::span<std::byte>)> read;
    DmaDriver::Write write;
  };

  tlm_utils::simple_initiator_socket<Driver> registers{"registers"};
  sc_core::sc_in<bool> interrupt{"interrupt"};

  Driver(const sc_core::sc_module_name& name, const artifact::Job& job, const DmaDriver& layout,
         BackDoor memory);

  /// Throws what stopped the driver, such as a sample that could not be read.
  void rethrow_failure() const;

 private:
  void run();
  void serve_chip();
  void feed();
  void collect(Index finished);
  std::uint32_t access(tlm::tlm_command command, HostRegister target, std::uint32_t value = 0);

  const artifact::Job& job_;
  const DmaDriver& layout_;
  BackDoor memory_;
  std::optional<artifact::HostSide> conversions_;
  std::deque<std::vector<Tensor>> in_flight_;  ///< each sample's host tensors
  Index fed_ = 0;
  Index collected_ = 0;
  std::exception_ptr failure_;
};

}  // namespace acim::soc
