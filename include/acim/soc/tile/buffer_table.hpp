#pragma once

#include <optional>
#include <vector>

#include "acim/artifact/deadlock.hpp"
#include "acim/soc/tile/messages.hpp"
#include "acim/soc/tile/node_plan.hpp"

namespace acim::soc {

/// The state of a node's circular buffers, with no notion of time. A step *waits* for its inputs
/// and *reserves* its outputs; landing bytes *publish* tokens, and readers *release* them.
///
/// Each rule that a program can break is checked here, and throws ChipFailure.
class BufferTable {
 public:
  explicit BufferTable(const NodePlan& plan);

  /// Empties every buffer, and expects `sample` next.
  void reset(Index sample);
  /// Refuses every claim, now and until the next reset.
  void cancel();

  /// Once the outboxes are empty, opens a phase's buffers and tasks for so many more samples.
  void enter(int phase, Index samples);

  void claim(const Step& step);
  void apply(const Effect& effect);
  /// The part of a write that a ring still wants. Tokens can be released before they arrive, as by
  /// a replica that has no use for them; their slots may then hold later ones.
  Range wanted(int ring, Range positions) const;
  /// Answers the claims that the changes since the last call allow.
  void answer_claims();

  /// For the owner to send and clear.
  std::vector<Grant> grants;
  std::vector<Dispatch> dispatches;

  Index bytes_held() const { return bytes_held_; }
  std::vector<artifact::Wait> waits() const;
  /// Throws unless every buffer is empty and has all its credits home.
  void check_drained() const;

 private:
  /// Counts bytes in each slot of a ring, to know how many tokens are whole.
  struct Tally {
    std::vector<Index> bytes;
    Index whole = 0;
    std::size_t slot = 0;  ///< of token `whole`

    /// Positions before `whole` count for nothing.
    void add(Range positions, Index token_bytes);
    /// Stops waiting for the tokens before `token`, and returns the bytes that they had.
    Index give_up(Index token, Index token_bytes);
    void pass_whole_tokens(Index token_bytes);
  };

  struct Ring {
    Tally landed;
    Tally announced;
    Index released = 0;
    Index opened = 0;         ///< the tokens of all the samples that it has been opened for
    std::optional<int> room;  ///< if a task of this node writes into it
  };

  /// A step may start once each level has reached its mark.
  struct Condition {
    const Index* level = nullptr;
    Index mark = 0;
    std::optional<artifact::Wait> wait;  ///< absent for what always clears by itself
  };

  struct Task {
    std::optional<Step> claim;
    std::vector<Condition> conditions;  ///< on inputs, then on room
    std::size_t input_conditions = 0;
    std::size_t met = 0;
    bool told_waiting = false;
    Index next_step = 0;
    Index retired = 0;
    Index opened = 0;  ///< the samples that its phase has been entered for
  };

  struct Turn {
    int phase = 0;
    Index samples = 0;
  };

  void add_room_conditions(const Step& step, Task& task);
  void land(int position, Range positions);
  void announce(int position, Range positions);
  void release(int position, Index tokens);
  void enter_if_sent();
  /// The tokens that a ring has had room for.
  Index room_in(int position) const;
  void return_credits(int position, Index tokens);
  std::string describe(int position) const;

  const NodePlan& plan_;
  std::vector<Ring> rings_;
  std::vector<Index> rooms_;  ///< the tokens that each buffer has had room for
  std::vector<Task> tasks_;
  std::optional<Turn> next_turn_;
  Index bytes_held_ = 0;
  bool cancelled_ = false;
  bool changed_ = false;
};

}  // namespace acim::soc
