#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "acim/base/integers.hpp"

/// Reading what people type, and wording what they read.
namespace acim {

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);
/// The trimmed pieces between separators.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(std::span<const std::string> pieces, std::string_view separator = ", ");

/// Whether `pattern` covers all of `text`, where `*` is any run of characters and `?` any one.
bool matches_glob(std::string_view pattern, std::string_view text);

/// "did you mean 'x'?" if one of `known` is close to `name`, else a short list of them.
std::string suggest(std::string_view name, std::span<const std::string> known);

/// Nothing unless all of `text` is one finite number.
std::optional<double> as_number(std::string_view text);

// These accept any letter case, and 1e3 for 1000. They throw InputError with what is allowed.
double parse_number(std::string_view text, double least, double most);
Index parse_integer(std::string_view text, Index least, Index most);
bool parse_flag(std::string_view text);
int parse_choice(std::string_view text, std::span<const std::string_view> names);

}  // namespace acim
