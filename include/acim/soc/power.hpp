#pragma once

#include <deque>
#include <vector>

#include "acim/result/prices.hpp"
#include "acim/result/timeline.hpp"
#include "acim/soc/counter.hpp"
#include "acim/soc/filled_links.hpp"
#include "acim/soc/tile/outgoing.hpp"

namespace acim::soc {

/// Records power over time, and changes nothing. The ADC banks add each firing to the timeline;
/// all other priced counters are read as each window ends.
class PowerMeter {
 public:
  result::Timeline timeline;

  PowerMeter(Context& context, const config::Chip& chip);
  PowerMeter(const PowerMeter&) = delete;
  PowerMeter& operator=(const PowerMeter&) = delete;

  /// The timeline up to `end`, with the window that is still open.
  result::Timeline read(Cycle end) const;

 private:
  struct Tap {
    const Counter* counter;
    double femtojoules;
  };

  Cycle sample(Cycle now);
  void attach_taps();
  double digital_fj() const;

  const Context& context_;
  const config::Chip& chip_;
  std::vector<Tap> taps_;
  Cycle sampled_at_ = 0;
  double sampled_fj_ = 0;
};

/// Asks for power before a firing or, if negative, gives it back.
struct PowerClaim {
  Index nanowatts = 0;
};
struct PowerGrant {};

/// An array's end of the links to the governor.
class PowerPort {
 public:
  Outgoing<PowerClaim> claims;
  LinkIn<PowerGrant> grants;

  explicit PowerPort(Block& owner) : claims(owner, "power_claims"), grants(owner, "power_grants") {}

  /// Whether a firing that draws `watts` may start now. If not, the owner is woken when it may.
  bool acquire(double watts, Cycle now);
  void release(Cycle now) { claims.post({-std::exchange(claimed_, 0)}, now); }

 private:
  Index claimed_ = 0;
};

/// Keeps the firings under way within the power cap. Claims are granted in the order of their
/// arrival, and within a cycle in the order in which the arrays were attached.
class PowerGovernor final : public Block {
 public:
  PowerGovernor(const sc_core::sc_module_name& name, Context& context, double cap_w, Index arrays);

  void attach(PowerPort& port);

 private:
  struct Client {
    LinkIn<PowerClaim> claims;
    LinkOut<PowerGrant> grants;

    Client(PowerGovernor& owner, const std::string& name);
  };
  struct Waiting {
    Client* client = nullptr;
    Index nanowatts = 0;
  };

  void step(Cycle now) override;
  void take_claims(Client& client, Cycle now);
  void check_drained() const override;

  const Index cap_;
  Index drawn_ = 0;
  std::deque<Client> clients_;
  std::size_t attached_ = 0;
  FilledLinks claiming_;
  Fifo<Waiting> waiting_;

  Counter high_water_{*this,
                      {"granted_high_water", "nW", "The most power that firings held at once"}};
};

}  // namespace acim::soc
