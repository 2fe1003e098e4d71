#include "acim/soc/memory/chain_cursor.hpp"

#include <algorithm>

namespace acim::soc {

using Stage = HeldDescriptor::Stage;

ChainCursor::ChainCursor(const Chain& chain, int prefetch)
    : chain_(chain), prefetch_(prefetch), next_address_(chain.head) {}

void ChainCursor::seek(Index sample) {
  ahead_.clear();
  next_address_ = chain_.start_of(sample);
  current_ = sample * chain_.per_sample;
  offset_ = 0;
  armed_ = sample;
  followed_ = false;
}

bool ChainCursor::wants_fetch() const {
  const Index held = std::ssize(ahead_);
  return held <= prefetch_ && (chain_.standing || current_ + held < armed_ * chain_.per_sample);
}

ChainCursor::Held ChainCursor::begin_fetch() {
  ahead_.push_back(std::make_shared<HeldDescriptor>());
  ahead_.back()->address = next_address_;
  ahead_.back()->number = current_ + std::ssize(ahead_) - 1;
  next_address_ = chain_.after(next_address_);
  return ahead_.back();
}

ChainCursor::Held ChainCursor::current() {
  if (ahead_.empty() || ahead_[0]->stage == Stage::fetching) return nullptr;
  const Address next = ahead_[0]->copy.next;
  if (!followed_ && (ahead_.size() == 1 || ahead_[1]->address != next)) {
    ahead_.resize(1);
    next_address_ = next;
  }
  followed_ = true;
  return ahead_[0];
}

bool ChainCursor::may_use(const HeldDescriptor& held) const {
  return held.copy.status == Descriptor::Status::owned ||
         (held.copy.status == Descriptor::Status::done && held.number < furthest_);
}

void ChainCursor::pass() {
  ++current_;
  offset_ = current_ % chain_.per_sample == 0 ? 0 : offset_ + ahead_[0]->copy.bytes();
  furthest_ = std::max(furthest_, current_);
  followed_ = false;
  passed_.push_back(std::move(ahead_[0]));
  ahead_.pop_front();
}

ChainCursor::Held ChainCursor::completed() const {
  const auto oldest =
      std::ranges::find_if(passed_, [](const Held& held) { return held->stage == Stage::working; });
  return oldest != passed_.end() && (*oldest)->unanswered == 0 ? *oldest : nullptr;
}

void ChainCursor::prune() {
  while (!passed_.empty() && passed_[0]->stage == Stage::retired) passed_.pop_front();
}

bool ChainCursor::sample_retired(Index sample) const {
  const Index oldest = passed_.empty() ? current_ : passed_[0]->number;
  return oldest >= (sample + 1) * chain_.per_sample;
}

}  // namespace acim::soc
