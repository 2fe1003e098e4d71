#pragma once

#include <gtest/gtest.h>

#include <cmath>

#include "acim/base/tensor.hpp"

namespace acim::test {

/// The same type and shape, and values within `absolute` plus `relative` times the expected one.
inline testing::AssertionResult is_close(const Tensor& actual, const Tensor& expected,
                                         double absolute = 1e-5, double relative = 0) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return testing::AssertionFailure()
           << name_of(actual.type()) << to_string(actual.shape()) << " should be "
           << name_of(expected.type()) << to_string(expected.shape());
  }
  for (Index at = 0; at < actual.size(); ++at) {
    const double got = actual.at(at);
    const double wanted = expected.at(at);
    const bool same = got == wanted || (std::isnan(got) && std::isnan(wanted));
    if (!same && !(std::abs(got - wanted) <= absolute + relative * std::abs(wanted))) {
      return testing::AssertionFailure()
             << "element " << at << " is " << got << " and should be " << wanted;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace acim::test
