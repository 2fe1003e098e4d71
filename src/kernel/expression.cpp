#include "acim/kernel/expression.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "acim/base/error.hpp"
#include "acim/base/text.hpp"
#include "kernel/table.hpp"

namespace acim::kernel {
namespace {

template <class Arithmetic>
constexpr std::optional<int> note(FunctionInfo& info, const table::On<Arithmetic>& on,
                                  bool on_floats) {
  info.arguments = table::Signature<Arithmetic>::kArguments;
  info.converts = table::Signature<Arithmetic>::kGivesFloat != on_floats;
  return on.passes;
}
constexpr std::optional<int> note(FunctionInfo& /*info*/, table::Absent /*on*/,
                                  bool /*on_floats*/) {
  return {};
}

constexpr auto kInfo = [] {
  std::array<FunctionInfo, kFunctions> all{};
  table::for_each_row([&](Function function, std::string_view name, auto integers, auto floats) {
    FunctionInfo& info = all[static_cast<int>(function)];
    info.name = name;
    info.integer_passes = note(info, integers, false);
    info.float_passes = note(info, floats, true);
  });
  return all;
}();
static_assert(std::ranges::none_of(kInfo, &std::string_view::empty, &FunctionInfo::name));

Function parse_function(std::string_view name) {
  const auto* found = std::ranges::find(kInfo, name, &FunctionInfo::name);
  if (found != kInfo.end()) return static_cast<Function>(found - kInfo.begin());
  std::vector<std::string> names;
  names.reserve(kInfo.size());
  for (const FunctionInfo& known : kInfo) names.emplace_back(known.name);
  fail<InputError>("'{}' is not a function; use one of {}", name, join(names));
}

template <class Number>
Number parse_number(std::string_view digits, std::string_view argument) {
  Number number{};
  const char* end = digits.data() + digits.size();
  const auto parsed = std::from_chars(digits.data(), end, number);
  require(parsed.ec == std::errc{} && parsed.ptr == end,
          "'{}' is not an argument; write acc, $operand, %line, a 32-bit integer such as 3 or a "
          "float such as 3.0",
          argument);
  return number;
}

Value parse_value(std::string_view text) {
  if (text == "acc") return {};
  if (text.starts_with('$')) return Value::operand(parse_number<int>(text.substr(1), text));
  if (text.starts_with('%')) return Value::line(parse_number<int>(text.substr(1), text));
  if (text.find_first_not_of("-0123456789") == std::string_view::npos) {
    return Value::integer(parse_number<int>(text, text));
  }
  return Value::real(parse_number<double>(text, text));
}

std::string to_string(const Value& value) {
  switch (value.kind) {
    case Value::Kind::accumulator: return "acc";
    case Value::Kind::operand: return fmt::format("${}", value.index);
    case Value::Kind::line: return fmt::format("%{}", value.index);
    case Value::Kind::integer: return fmt::format("{:.0f}", value.literal);
    default: {
      const std::string text = fmt::format("{}", value.literal);
      return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
    }
  }
}

}  // namespace

const FunctionInfo& info(Function function) { return kInfo.at(static_cast<std::size_t>(function)); }

std::string to_string(const Line& line) {
  std::vector<std::string> arguments;
  for (const Value& argument : line.arguments) arguments.push_back(to_string(argument));
  return fmt::format("{}({})", info(line.function).name, join(arguments));
}

Line parse_line(std::string_view text) {
  text = trimmed(text);
  const std::size_t open = text.find('(');
  require(open != std::string_view::npos && text.ends_with(')'),
          "'{}' is not a line; write a call such as add(acc, $0)", text);
  Line line{parse_function(trimmed(text.substr(0, open))), {}};
  for (std::size_t first = open + 1; first < text.size();) {
    const std::size_t end = std::min(text.find(',', first), text.size() - 1);
    line.arguments.push_back(parse_value(trimmed(text.substr(first, end - first))));
    first = end + 1;
  }
  const FunctionInfo& function = info(line.function);
  require(std::ssize(line.arguments) == function.arguments, "'{}': {} takes {} arguments", text,
          function.name, function.arguments);
  return line;
}

}  // namespace acim::kernel
