#pragma once

#include <map>
#include <string>
#include <string_view>

#include "acim/analog/device.hpp"

namespace acim::analog {

/// The names that a device file's formulas can use, and the parser of those formulas.
class Formulas {
 public:
  Formulas();

  Curve parse(std::string_view text);
  /// Gives a name to the curve that `make` returns.
  void define(const std::string& name, const std::function<Curve()>& make);

 private:
  class Parser;
  struct Named {
    Curve curve;
    int terms = 1;
  };

  std::map<std::string, Named, std::less<>> names_;
  int terms_ = 0;  ///< evaluated by the latest formula, with its names written out
};

}  // namespace acim::analog
