#include "acim/cli/options.hpp"

#include <CLI/CLI.hpp>
#include <map>
#include <memory>

#include "acim/base/error.hpp"
#include "acim/base/text.hpp"

namespace acim::cli {
namespace {

using Kind = Options::Declaration::Kind;

std::string with_default(const std::string& help, const auto& fallback) {
  return fmt::format("{} (default {})", help, fallback);
}

std::string with_bars(std::span<const std::string_view> names) {
  return join(std::vector<std::string>(names.begin(), names.end()), "|");
}

void add_option(CLI::App& app, const Options::Declaration& declared) {
  if (declared.kind == Kind::flag) {
    app.add_flag_callback(
        declared.name, [&declared] { declared.take(""); }, declared.help);
    return;
  }
  const auto take_all = [&declared](const CLI::results_t& texts) {
    for (const std::string& text : texts) {
      within(declared.name, [&] {
        require(!text.empty() && !text.starts_with("--"), "its value is missing");
        declared.take(text);
      });
    }
    return true;
  };
  CLI::Option* option = app.add_option(declared.name, take_all, declared.help);
  option->type_name(declared.placeholder)->required(declared.kind == Kind::required);
  if (declared.kind == Kind::repeated) option->take_all();
}

/// CLI11 would only say that the words were not expected.
void refuse_unknown_words(CLI::App& app, const std::string& usage) {
  const std::vector<std::string> words = app.remaining();
  std::vector<std::string> known;
  for (const CLI::App* inner : app.get_subcommands({})) known.push_back(inner->get_name());
  require(known.empty() || !words.empty(), "`{}` needs a command: {}", usage, join(known));
  if (words.empty()) return;
  if (!known.empty()) {
    fail<InputError>("unknown command '{}'; {}", words.front(), suggest(words.front(), known));
  }
  require(words.front().starts_with('-'), "'{}' is one argument too many; see `{} --help`",
          words.front(), usage);
  for (const CLI::Option* option : app.get_options()) {
    if (option->nonpositional()) known.push_back(option->get_name());
  }
  fail<InputError>("`{}` has no option '{}'; {}", usage, words.front(),
                   suggest(words.front(), known));
}

}  // namespace

template <class T, class Parse>
const T& Options::declare(Declaration declaration, T fallback, Parse parse) {
  const auto value = std::make_shared<T>(std::move(fallback));
  declaration.take = [value, parse](const std::string& text) { parse(*value, text); };
  declarations_.push_back(std::move(declaration));
  return *value;
}

const bool& Options::flag(const std::string& name, const std::string& help) {
  return declare({name, Kind::flag, "", help, {}}, false,
                 [](bool& value, const std::string& /*text*/) { value = true; });
}

const std::string& Options::required(const std::string& name, const std::string& placeholder,
                                     const std::string& help) {
  const std::string& value = text(name, placeholder, help);
  declarations_.back().kind = Kind::required;
  return value;
}

const std::string& Options::text(const std::string& name, const std::string& placeholder,
                                 const std::string& help) {
  return declare({name, Kind::optional, placeholder, help, {}}, std::string(),
                 [](std::string& value, const std::string& text) { value = text; });
}

const std::vector<std::string>& Options::repeated(const std::string& name,
                                                  const std::string& placeholder,
                                                  const std::string& help) {
  return declare({name, Kind::repeated, placeholder, help + " (can be repeated)", {}},
                 std::vector<std::string>(),
                 [](auto& values, const std::string& text) { values.push_back(text); });
}

const Index& Options::integer(const std::string& name, Index fallback, Index least, Index most,
                              const std::string& help) {
  return declare(
      {name, Kind::optional, "N", with_default(help, fallback), {}}, fallback,
      [=](Index& value, const std::string& text) { value = parse_integer(text, least, most); });
}

const std::optional<Index>& Options::optional_integer(const std::string& name, Index least,
                                                      Index most, const std::string& help) {
  return declare(
      {name, Kind::optional, "N", help, {}}, std::optional<Index>(),
      [=](auto& value, const std::string& text) { value = parse_integer(text, least, most); });
}

const double& Options::number(const std::string& name, double fallback, double least, double most,
                              const std::string& help) {
  return declare(
      {name, Kind::optional, "X", with_default(help, fallback), {}}, fallback,
      [=](double& value, const std::string& text) { value = parse_number(text, least, most); });
}

const std::optional<double>& Options::optional_number(const std::string& name,
                                                      const std::string& placeholder, double least,
                                                      double most, const std::string& help) {
  return declare(
      {name, Kind::optional, placeholder, help, {}}, std::optional<double>(),
      [=](auto& value, const std::string& text) { value = parse_number(text, least, most); });
}

const int& Options::choice(const std::string& name, std::vector<std::string_view> names,
                           const std::string& help) {
  return declare({name, Kind::optional, with_bars(names), with_default(help, names.front()), {}}, 0,
                 [=](int& value, const std::string& text) { value = parse_choice(text, names); });
}

const std::optional<int>& Options::optional_choice(const std::string& name,
                                                   std::span<const std::string_view> names,
                                                   const std::string& help) {
  return declare({name, Kind::optional, with_bars(names), help, {}}, std::optional<int>(),
                 [own = std::vector(names.begin(), names.end())](
                     auto& value, const std::string& text) { value = parse_choice(text, own); });
}

int dispatch(std::span<const Command> commands, int argc, const char* const* argv) {
  CLI::App app("A simulator and compiler for analog compute-in-memory chips", "acimsim");
  app.set_version_flag("--version", "acimsim " ACIM_VERSION);
  app.allow_extras()->require_subcommand(0, 1);
  std::map<const CLI::App*, Options> options;
  std::map<const CLI::App*, Action> actions;
  for (const Command& command : commands) {
    const std::vector<std::string> words = split(command.name, ' ');
    CLI::App& parent = words.size() == 1 ? app : *app.get_subcommand(words.front());
    CLI::App* added = parent.add_subcommand(words.back(), std::string(command.summary));
    if (command.declare == nullptr) continue;
    actions[added] = command.declare(options[added]);
    for (const auto& declared : options[added].declarations()) add_option(*added, declared);
  }
  try {
    if (argc == 1) throw CLI::CallForHelp();
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    fail<InputError>("{}; see --help", error.what());
  }
  CLI::App* chosen = &app;
  std::string usage = app.get_name();
  while (!chosen->get_subcommands().empty() && chosen->remaining().empty()) {
    chosen = chosen->get_subcommands().front();
    usage += " " + chosen->get_name();
  }
  refuse_unknown_words(*chosen, usage);
  return actions.at(chosen)();
}

}  // namespace acim::cli
