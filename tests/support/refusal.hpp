#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>

#include "acim/base/error.hpp"

namespace acim::test {

/// The message of the InputError that `action` throws.
inline std::string refusal_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

}  // namespace acim::test

#define EXPECT_REFUSAL(statement, words) \
  EXPECT_THAT(acim::test::refusal_of([&] { statement; }), testing::HasSubstr(words))
