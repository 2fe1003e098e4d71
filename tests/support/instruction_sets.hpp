#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

namespace acim::test {

/// Runs `action` with each instruction set that this processor has as its best.
template <class Action>
void on_each_instruction_set(Action&& action) {
  for (std::int64_t left = hwy::SupportedTargets(); left != 0; left &= left - 1) {
    const std::int64_t best = left & -left;
    if (best == HWY_SSE4 || best == HWY_SSSE3) continue;  // not built
    SCOPED_TRACE(hwy::TargetName(best));
    hwy::SetSupportedTargetsForTest(left);
    action();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace acim::test
