#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "acim/base/integers.hpp"

namespace acim::cli {

/// Declares a command's options. Each call returns a reference to the value, which is filled in
/// before the command's action runs, so the action captures it by reference.
///
/// A name is "--samples" or "-o,--output" for an option, or "MODEL" for an argument.
class Options {
 public:
  struct Declaration {
    enum class Kind { flag, optional, required, repeated };

    std::string name;
    Kind kind;
    std::string placeholder;
    std::string help;
    std::function<void(const std::string&)> take;
  };

  const bool& flag(const std::string& name, const std::string& help);
  const std::string& required(const std::string& name, const std::string& placeholder,
                              const std::string& help);
  /// Empty unless it is given.
  const std::string& text(const std::string& name, const std::string& placeholder,
                          const std::string& help);
  const std::vector<std::string>& repeated(const std::string& name, const std::string& placeholder,
                                           const std::string& help);

  const Index& integer(const std::string& name, Index fallback, Index least, Index most,
                       const std::string& help);
  const std::optional<Index>& optional_integer(const std::string& name, Index least, Index most,
                                               const std::string& help);
  const double& number(const std::string& name, double fallback, double least, double most,
                       const std::string& help);
  const std::optional<double>& optional_number(const std::string& name,
                                               const std::string& placeholder, double least,
                                               double most, const std::string& help);
  /// The position among `names`, of which the first is the default.
  const int& choice(const std::string& name, std::vector<std::string_view> names,
                    const std::string& help);
  const std::optional<int>& optional_choice(const std::string& name,
                                            std::span<const std::string_view> names,
                                            const std::string& help);

  const std::vector<Declaration>& declarations() const { return declarations_; }

 private:
  template <class T, class Parse>
  const T& declare(Declaration declaration, T fallback, Parse parse);

  std::vector<Declaration> declarations_;
};

/// Does a command's work, and returns the exit code.
using Action = std::function<int()>;

struct Command {
  std::string_view name;  ///< "run", or "probe noc"
  std::string_view summary;
  Action (*declare)(Options&);  ///< null for a group of commands, which comes before its members
};

/// Parses the command line and runs the command that it names. Throws InputError.
int dispatch(std::span<const Command> commands, int argc, const char* const* argv);

}  // namespace acim::cli
