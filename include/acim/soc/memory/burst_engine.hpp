#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "acim/config/memory.hpp"
#include "acim/soc/memory/chain_cursor.hpp"
#include "acim/soc/memory/iommu.hpp"
#include "acim/soc/memory/ports.hpp"

namespace acim::soc {

/// Some consecutive bytes of a sample's traversal. A channel takes them in ascending order.
struct Transfer {
  Index sample = 0;
  Range bytes;
  bool ends_sample = false;
  /// What a store writes, or the room in which a load lands. Empty without values.
  std::vector<std::byte> data;
};

/// The bus side of a tensor DMA: it fetches descriptors, cuts transfers into bursts, and lands the
/// responses by tag in whatever order they come. It issues one access a cycle, for its channels in
/// turn, and never holds a tag for a channel that waits.
class BurstEngine final : tlm::tlm_mm_interface {
 public:
  /// What the engine did in a cycle; a later one outranks an earlier.
  enum class Activity { nothing, descriptor_stall, translation_stall, tag_stall, issuing };

  BurstEngine(Block& owner, tlm::tlm_initiator_socket<>& socket, const config::MemoryConfig& config,
              Index granule_bytes);

  /// Channels are numbered in the order of these calls. `name` is for messages.
  void add_channel(std::string name, const Chain& chain);
  ChainCursor& cursor(int channel) { return channels_[channel].cursor; }

  /// Whether the channel is short of work for its next bursts.
  bool has_room(int channel) const;
  void push(int index, Transfer transfer, Cycle now);
  /// Whether the channel's oldest transfer has been answered in full, and so can be popped.
  bool has_finished(int channel) const;
  std::vector<std::byte> pop(int channel);
  bool is_quiet(int index) const;

  /// Whenever it wakes, the owner calls `collect`, then pops and pushes, then calls `issue`.
  void collect(Cycle now);
  Activity issue(Cycle now);

  void check_drained() const;

 private:
  /// A row of the tag table, with its own payload.
  struct Tag : Payload {
    enum class Kind { descriptor, data, status };
    using Payload::Payload;

    Kind kind = Kind::data;
    int channel = 0;
    ChainCursor::Held descriptor;
    Range stream;    ///< the useful bytes, among all that the channel has been given
    Index skip = 0;  ///< fetched bytes in front of them
    std::vector<std::byte> buffer;
  };
  /// Transfers that continue each other, less what has been issued.
  struct Span {
    Index sample = 0;
    Range bytes;
    bool ends_sample = false;
  };
  struct Landing {
    Range stream;
    Index unanswered = 0;  ///< bytes
    std::vector<std::byte> data;
  };
  struct Channel {
    std::string name;
    ChainCursor cursor;
    std::deque<Span> spans{};
    std::deque<Landing> landings{};
    Range unissued{};  ///< of the stream
    Cycle gather_until = 0;
    std::optional<Cycle> translated_at{};
  };
  struct Burst {
    Range useful;
    Range fetched;  ///< whole granules
    bool split = false;
    bool could_grow = false;
  };

  void advance(Channel& channel);
  ChainCursor::Held checked_current(Channel& channel) const;
  void check_unchanged(const Channel& channel, const HeldDescriptor& held);
  Burst form_burst(const Channel& channel, const Descriptor& descriptor) const;
  Activity try_channel(int index, Cycle now);
  Activity try_burst(int index, Cycle now);
  bool can_issue(Cycle now) { return outstanding_ < config_.tags && port_.can_send(now); }
  Tag& take_tag(Tag::Kind kind, int channel, ChainCursor::Held descriptor, Range addresses);
  void send_burst(int index, const Burst& burst, Cycle now);
  void receive(Tag& tag);
  template <class Visit>
  static void for_each_landing(Channel& channel, Tag& tag, Visit&& visit);
  void free(Payload* payload) override;

  Block& owner_;
  tlm::tlm_initiator_socket<>& socket_;
  const config::DmaConfig config_;
  const Index granule_bytes_;
  InitiatorPort port_{owner_, socket_};
  Iommu iommu_;
  std::vector<Channel> channels_;
  int turn_ = 0;
  int outstanding_ = 0;
  std::vector<std::unique_ptr<Tag>> pool_;
  std::vector<Tag*> spare_;

  Counter descriptors_{owner_, {"descriptors", "descriptors", "Fetched, whether used or not"}};
  Counter status_writes_{owner_, {"status_writes", "descriptors", "Handed back to the driver"}};
  Counter unchecked_{owner_,
                     {"unchecked_descriptors", "descriptors",
                      "Not compared at completion, as the memory has no debug transport"}};
  Counter bursts_{owner_, {"bursts", "bursts", "Reads and writes of tensor data"}};
  Counter requested_bytes_{owner_,
                           {"requested_bytes", "bytes", "The whole granules that bursts touched"}};
  Counter useful_bytes_{owner_, {"useful_bytes", "bytes", "Tensor data in bursts"}};
  Counter splits_{owner_, {"boundary_splits", "bursts", "Cut short at a 4 KiB boundary"}};
  Counter tag_high_water_{owner_, {"tag_high_water", "tags", "Most accesses outstanding at once"}};
};

}  // namespace acim::soc
