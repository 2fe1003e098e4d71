#pragma once

#include <map>
#include <string>
#include <string_view>

#include "acim/analog/device.hpp"
#include "acim/base/formula.hpp"

namespace acim::analog {

/// The names that a device file's formulas can use, and the curves that formulas describe.
class Formulas {
 public:
  Formulas();

  Curve parse(std::string_view text);
  /// Gives a name to the curve that `make` returns.
  void define(const std::string& name, const std::function<Curve()>& make);

 private:
  struct Named {
    Curve curve;
    int terms = 1;
  };

  Curve curve_of(const Formula& formula);
  Curve look_up(const std::string& name);
  void count(int terms);

  std::map<std::string, Named, std::less<>> names_;
  int terms_ = 0;  ///< evaluated by the latest formula, with its names written out
};

}  // namespace acim::analog
