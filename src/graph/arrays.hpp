#pragma once

#include "graph/builder.hpp"

/// The array functions in which operators are written. Each orders its loops by how its main
/// input is stored, so layouts carry through a network and nodes read their inputs as they arrive.
namespace acim::graph {

/// What becomes of an accumulator before it is stored.
using Epilogue = std::function<Term(const Term& accumulator)>;

/// Evaluates a term over the broadcast shape of its views.
View map(Builder& builder, const Term& term, DType type = DType::f32);

/// The reduced axes stay, with extent 1.
View reduce(Builder& builder, kernel::Reducer reducer, const View& view, const Axes& axes,
            const Epilogue& epilogue = {});
/// `epilogue` is applied to the mean.
View mean(Builder& builder, const View& view, const Axes& axes, const Epilogue& epilogue = {});
View softmax(Builder& builder, const View& view, const Axes& axes);

/// NumPy's matmul, for ranks of two and more.
View matmul(Builder& builder, const View& a, const View& b, const Epilogue& epilogue = {});

/// Copies only if no view can express the result.
View reshape(Builder& builder, const View& view, const Shape& shape);
View concatenate(Builder& builder, std::vector<View> views, Index axis);
/// A negative amount crops.
View pad(Builder& builder, const View& view, const Shape& before, const Shape& after,
         double fill = 0);
/// NumPy's take: the axes of `indices` replace `axis`.
View take(Builder& builder, const View& view, Index axis, const View& indices);
/// Repeats each element, by a count for each axis.
View repeat(Builder& builder, const View& view, const Shape& counts);
/// 0, 1, ... count - 1, as int64.
View iota(Builder& builder, Index count);

/// Throws InputError unless constant indices lie in [-extent, extent).
void check_indices(const Builder& builder, const View& indices, Index extent);
/// Holds where `first` <= the position on `axis` < `first` + `extent`.
kernel::Guard guard_on(Index axis, Index rank, Index first, Index extent);

}  // namespace acim::graph
