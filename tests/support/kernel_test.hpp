#pragma once

#include <gtest/gtest.h>

#include <systemc>
#include <vector>

namespace acim::test {

/// A SystemC kernel elaborates once, so each simulation in a test needs a new one.
inline void fresh_kernel() {
  static auto& kept = *new std::vector<sc_core::sc_simcontext*>;  // reachable, so no leak report
  kept.push_back(new sc_core::sc_simcontext);
  sc_core::sc_curr_simcontext = sc_core::sc_default_global_context = kept.back();
}

class KernelTest : public testing::Test {
 protected:
  KernelTest() { fresh_kernel(); }
};

}  // namespace acim::test
