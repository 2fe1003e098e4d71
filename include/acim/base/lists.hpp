#pragma once

#include <algorithm>
#include <vector>

namespace acim {

/// For short lists that must keep the order in which their values first came.
template <class T>
void add_once(std::vector<T>& values, const T& value) {
  if (std::ranges::find(values, value) == values.end()) values.push_back(value);
}

}  // namespace acim
