#include <algorithm>

#include "graph/operators/operators.hpp"

namespace acim::graph {
namespace {

void lower_matmul(Call& call) {
  const View a = call.real_input(0, 1);
  const View b = call.real_input(1, 1);
  View y = matmul(call.builder, a.rank() == 1 ? unsqueezed(a, 0) : a,
                  b.rank() == 1 ? unsqueezed(b, 1) : b);
  if (a.rank() == 1) y = indexed(y, y.rank() - 2, 0);
  if (b.rank() == 1) y = indexed(y, y.rank() - 1, 0);
  call.output(y);
}

void lower_gemm(Call& call) {
  const auto matrix = [&](std::size_t position, std::string_view transpose) {
    const View view = call.real_input(position, 1);
    // From opset 29 on, the first factor may be a vector or a stack of matrices.
    require(view.rank() == 2 || (position == 0 && call.node.opset >= 29),
            "input {} must have rank 2, not {}", position, view.rank());
    const bool turns = call.flag(transpose);
    if (view.rank() == 1) return unsqueezed(view, 0);
    return turns ? swapped(view, view.rank() - 2, view.rank() - 1) : view;
  };
  const double alpha = call.real("alpha", 1);
  const double beta = call.real("beta", 1);
  const auto finish = [&](const Term& product) {
    Term scaled = alpha == 1 ? product : product * alpha;
    if (!call.has_input(2) || beta == 0) return scaled;
    const View bias = call.real_input(2);
    return scaled + (beta == 1 ? bias : map(call.builder, bias * beta));
  };
  const View a = matrix(0, "transA");
  const View y = matmul(call.builder, a, matrix(1, "transB"), finish);
  call.output(call.input(0).rank() == 1 ? indexed(y, 0, 0) : y);
}

/// A view with one of Einsum's letters for each axis.
struct Labelled {
  View view;
  std::string labels;

  bool has(char label) const { return labels.find(label) != std::string::npos; }
  Axes axes(const std::string& wanted) const {
    Axes found;
    for (const char label : wanted) found.push_back(static_cast<Index>(labels.find(label)));
    return found;
  }
  Shape extents(const std::string& wanted) const { return picked(view.shape, axes(wanted)); }
};

/// Stands for the axes of an ellipsis, of which it takes the last few.
constexpr std::string_view kSpareLabels = "0123456789";

std::string without_ellipsis(std::string labels, Index axes) {
  const std::size_t at = labels.find("...");
  if (at == std::string::npos) return labels;
  require(axes >= 0 && axes <= std::ssize(kSpareLabels), "its '...' cannot span {} axes", axes);
  return labels.replace(at, 3, kSpareLabels.substr(kSpareLabels.size() - axes));
}

Labelled labelled(const View& view, const std::string& term) {
  Labelled result{view, without_ellipsis(term, view.rank() + 3 - std::ssize(term))};
  require(std::ssize(result.labels) == view.rank(), "'{}' does not fit an input of rank {}", term,
          view.rank());
  require(std::ssize(std::set(result.labels.begin(), result.labels.end())) == view.rank(),
          "'{}' takes a diagonal, which is not supported", term);
  return result;
}

/// Sums over the axes whose labels are not among `needed`.
Labelled summed(Builder& builder, Labelled x, const std::string& needed) {
  std::string spare = x.labels;
  std::erase_if(spare, [&](char label) { return needed.find(label) != std::string::npos; });
  if (spare.empty()) return x;
  const Axes axes = x.axes(spare);
  std::erase_if(x.labels, [&](char label) { return spare.find(label) != std::string::npos; });
  return {squeezed(reduce(builder, kernel::Reducer::sum, x.view, axes), axes), x.labels};
}

/// Drops the axes of extent 1 that repeat along a longer one of `other`.
Labelled without_broadcast_axes(Labelled x, const Labelled& other) {
  for (Index axis = x.view.rank() - 1; axis >= 0; --axis) {
    const char label = x.labels[axis];
    if (x.view.shape[axis] != 1 || !other.has(label) || other.extents({label})[0] == 1) continue;
    x.view = indexed(x.view, axis, 0);
    x.labels.erase(axis, 1);
  }
  return x;
}

/// Multiplies two factors, and sums over the labels that are not `needed` later.
Labelled multiplied(Builder& builder, Labelled a, Labelled b, const std::string& needed) {
  a = without_broadcast_axes(a, b);
  b = without_broadcast_axes(b, a);
  a = summed(builder, a, needed + b.labels);
  b = summed(builder, b, needed + a.labels);
  std::string batch;
  std::string rows;
  std::string inner;
  for (const char label : a.labels) {
    const bool stays = needed.find(label) != std::string::npos;
    std::string& shared = stays ? batch : inner;
    (b.has(label) ? shared : rows) += label;
  }
  std::string columns = b.labels;
  std::erase_if(columns, [&](char label) { return a.has(label); });
  const auto matrices = [&](const Labelled& x, const std::string& down, const std::string& across) {
    return reshape(builder, transposed(x.view, x.axes(batch + down + across)),
                   joined(x.extents(batch),
                          {element_count(x.extents(down)), element_count(x.extents(across))}));
  };
  const View left = matrices(a, rows, inner);
  const View y = matmul(builder, left, matrices(b, inner, columns));
  const Shape shape =
      joined(joined(part(y.shape, 0, y.rank() - 2), a.extents(rows)), b.extents(columns));
  return {reshape(builder, y, shape), batch + rows + columns};
}

/// With no arrow, the result has the ellipsis and then the letters that appear once, sorted.
std::string result_labels(const std::string& equation, const std::vector<Labelled>& factors) {
  std::string all;
  for (const Labelled& factor : factors) all += factor.labels;
  const auto is_used = [&](char label) { return all.find(label) != std::string::npos; };
  std::string labels = "...";
  if (const std::size_t arrow = equation.find("->"); arrow != std::string::npos) {
    labels = equation.substr(arrow + 2);
  } else {
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (std::ranges::count(all, letter) == 1) labels += letter;
    }
  }
  labels = without_ellipsis(labels, std::ranges::count_if(kSpareLabels, is_used));
  require(std::ranges::all_of(labels, is_used) &&
              std::set(labels.begin(), labels.end()).size() == labels.size(),
          "the result of '{}' repeats a letter, or has one that no input has", equation);
  return labels;
}

void lower_einsum(Call& call) {
  auto equation = call.required<std::string>("equation");
  std::erase(equation, ' ');
  const std::string terms = equation.substr(0, equation.find("->")) + ",";
  std::vector<Labelled> factors;
  for (std::size_t first = 0; first < terms.size(); first = terms.find(',', first) + 1) {
    factors.push_back(labelled(call.real_input(factors.size()),
                               terms.substr(first, terms.find(',', first) - first)));
  }
  require(factors.size() == call.node.inputs.size(), "'{}' does not name every input", equation);
  const std::string result = result_labels(equation, factors);
  Labelled y = factors.front();
  for (std::size_t next = 1; next < factors.size(); ++next) {
    std::string needed = result;
    for (std::size_t later = next + 1; later < factors.size(); ++later) {
      needed += factors[later].labels;
    }
    y = multiplied(call.builder, y, factors[next], needed);
  }
  y = summed(call.builder, y, result);
  call.output(transposed(y.view, y.axes(result)));
}

}  // namespace

Operators product_operators() {
  return {
      {"Einsum", lower_einsum},
      {"Gemm", lower_gemm},
      {"MatMul", lower_matmul},
  };
}

}  // namespace acim::graph
