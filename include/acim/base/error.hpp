#pragma once

#include <fmt/core.h>

#include <stdexcept>

namespace acim {

/// The user's file, option or model is at fault. The message names the place and the fix.
class InputError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The simulated chip failed: a deadlock, a hazard or a fault.
class ChipFailure : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class Error, class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(fmt::format_string<const Args&...> format,
                                                 const Args&... args) {
  throw Error(fmt::vformat(format, fmt::make_format_args(args...)));
}

/// Checks the user's input.
template <class... Args>
void require(bool holds, fmt::format_string<const Args&...> format, const Args&... args) {
  if (!holds) fail<InputError>(format, args...);
}

/// Checks our own invariants, in release builds too.
template <class... Args>
void ensure(bool holds, fmt::format_string<const Args&...> format, const Args&... args) {
  if (!holds) fail<std::logic_error>(format, args...);
}

/// Runs `action`, and puts `place` in front of any InputError that it throws.
template <class Action>
decltype(auto) within(std::string_view place, Action&& action) {
  try {
    return action();
  } catch (const InputError& error) {
    fail<InputError>("{}: {}", place, error.what());
  }
}

}  // namespace acim
