#include <algorithm>
#include <cmath>

#include "graph/fold.hpp"
#include "graph/operators/operators.hpp"

namespace acim::graph {
namespace {

constexpr double kLargestScale = 4096;
constexpr double kMostTaps = 256;
/// What misses a half by no more than this does so by rounding error.
constexpr float kTieWidth = 1e-6F;

struct Method {
  std::string mode;
  std::string coordinates = "asymmetric";
  std::string rounding = "legacy";  ///< before opset 11: down, or up when shrinking
  double cubic_a = 0;
  bool exclude_outside = false;
  bool antialias = false;
};

/// What happens to one axis.
struct Stretch {
  Index from = 0;
  Index to = 0;
  double scale = 1;
};

/// Where in the input an output position lies.
template <class Real>
Real source_of(const Method& method, const Stretch& stretch, Index position) {
  constexpr Real kHalf = 0.5;
  const auto x = static_cast<Real>(position);
  const auto from = static_cast<Real>(stretch.from);
  const auto to = static_cast<Real>(stretch.to);
  const auto scale = static_cast<Real>(stretch.scale);
  const std::string& rule = method.coordinates;
  if (rule == "asymmetric") return x / scale;
  if (rule == "align_corners") return stretch.to == 1 ? 0 : x * (from - 1) / (to - 1);
  if (rule == "tf_half_pixel_for_nn") return (x + kHalf) / scale;
  if (rule == "pytorch_half_pixel" && stretch.to == 1) return 0;
  if (rule != "half_pixel_symmetric") return (x + kHalf) / scale - kHalf;
  return from / 2 * (1 - to / (from * scale)) + (x + kHalf) / scale - kHalf;
}

Shape nearest_sources(const Method& method, const Stretch& stretch) {
  const auto rounded = [&](float x) {
    const bool is_tie = std::abs(x - std::floor(x) - 0.5F) <= kTieWidth;
    if (method.rounding == "round_prefer_floor") return is_tie ? std::floor(x) : std::round(x);
    if (method.rounding == "round_prefer_ceil") return is_tie ? std::ceil(x) : std::round(x);
    const bool up = method.rounding == "ceil" || (method.rounding == "legacy" && stretch.scale < 1);
    return up ? std::ceil(x) : std::floor(x);
  };
  Shape sources = axes_between(0, stretch.to);
  for (Index& source : sources) {
    // In single precision, so that a position at a tie falls as it does in onnxruntime.
    const float nearest = rounded(source_of<float>(method, stretch, source));
    source = std::clamp<Index>(static_cast<Index>(nearest), 0, stretch.from - 1);
  }
  return sources;
}

View resize_nearest(Builder& builder, View x, const Method& method,
                    const std::vector<Stretch>& stretches) {
  Shape repeats(x.rank(), 1);
  for (Index axis = 0; axis < x.rank(); ++axis) {
    const Stretch& stretch = stretches[axis];
    if (stretch.scale == 1) continue;
    const Shape sources = nearest_sources(method, stretch);
    const Index count = stretch.to / stretch.from;
    bool only_repeats = stretch.to % stretch.from == 0;
    for (Index at = 0; only_repeats && at < stretch.to; ++at) {
      only_repeats = sources[at] == at / count;
    }
    if (only_repeats) {
      repeats[axis] = count;
    } else {
      x = take(builder, x, axis, builder.integers(sources));
    }
  }
  return repeat(builder, x, repeats);
}

double filter_weight(const Method& method, double distance) {
  if (method.mode != "cubic") return std::max(1 - distance, 0.0);
  const double a = method.cubic_a;
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? (((distance - 5) * distance + 8) * distance - 4) * a : 0;
}

View interpolate(Builder& builder, const View& x, Index axis, const Method& method,
                 const Stretch& stretch) {
  const double sharpness = method.antialias ? std::min(stretch.scale, 1.0) : 1;
  const double radius = (method.mode == "cubic" ? 2 : 1) / sharpness;
  require(2 * radius <= kMostTaps, "its antialiasing filter has over {} taps", kMostTaps);
  const auto taps = static_cast<Index>(std::ceil(2 * radius));
  require_foldable({stretch.to, taps});
  Tensor sources(DType::i64, {stretch.to, taps});
  Tensor weights(DType::f32, {stretch.to, taps});
  for (Index position = 0; position < stretch.to; ++position) {
    const double centre = source_of<double>(method, stretch, position);
    const std::span<float> row = weights.values<float>().subspan(position * taps, taps);
    double total = 0;
    for (Index tap = 0; tap < taps; ++tap) {
      const double at = std::floor(centre - radius) + static_cast<double>(1 + tap);
      const double inside = std::clamp(at, 0.0, static_cast<double>(stretch.from - 1));
      sources.set(position * taps + tap, inside);
      if (method.exclude_outside && inside != at) continue;
      row[tap] = static_cast<float>(filter_weight(method, std::abs(at - centre) * sharpness));
      total += row[tap];
    }
    for (float& weight : row) weight = static_cast<float>(weight / total);
  }

  const View neighbours = take(builder, x, axis, builder.constant(std::move(sources)));
  const View shares = builder.constant(std::move(weights));
  const auto share = [&](Index tap) {
    return as_real(indexed(neighbours, axis + 1, tap)) *
           along(indexed(shares, 1, tap), axis, x.rank());
  };
  Term sum = share(0);
  for (Index tap = 1; tap < taps; ++tap) sum = sum + share(tap);
  return map(builder, sum);
}

void resize(Call& call, const Method& method, const std::vector<Stretch>& stretches) {
  for (const Stretch& stretch : stretches) {
    require(stretch.from > 0 && stretch.to > 0, "its input or its output is empty");
    require_foldable({stretch.to});
  }
  // As in onnxruntime and PyTorch, scales too near 1 to add a pixel change nothing.
  const auto keeps_size = [](const Stretch& stretch) { return stretch.to == stretch.from; };
  if (std::ranges::all_of(stretches, keeps_size)) return call.output(call.input(0));
  if (method.mode == "nearest") {
    call.output(resize_nearest(call.builder, call.input(0), method, stretches));
    return;
  }
  View x = call.input(0);
  const DType type = x.type;
  for (Index axis = 0; axis < x.rank(); ++axis) {
    if (stretches[axis].scale != 1) x = interpolate(call.builder, x, axis, method, stretches[axis]);
  }
  call.output(x.type == type ? x : map(call.builder, apply(Function::round, x), type));
}

std::vector<Stretch> unchanged(const Shape& shape) {
  std::vector<Stretch> stretches;
  for (const Index extent : shape) stretches.push_back({extent, extent});
  return stretches;
}

std::vector<Stretch> by_scales(const Shape& shape, const Axes& axes, const Tensor& scales) {
  require(scales.size() == std::ssize(axes), "it has {} scales for {} axes", scales.size(),
          axes.size());
  std::vector<Stretch> stretches = unchanged(shape);
  for (Index at = 0; at < scales.size(); ++at) {
    Stretch& stretch = stretches[axes[at]];
    stretch.scale = scales.at(at);
    require(stretch.scale > 0 && stretch.scale <= kLargestScale,
            "a scale is {}, but must be above 0 and at most {}", stretch.scale, kLargestScale);
    stretch.to =
        static_cast<Index>(static_cast<float>(stretch.from) * static_cast<float>(stretch.scale));
  }
  return stretches;
}

std::vector<Stretch> by_sizes(const Shape& shape, const Axes& axes, const Shape& sizes,
                              std::string_view policy) {
  check_list("sizes", sizes, std::ssize(axes), 1);
  require(element_count(shape) > 0, "its input is empty");
  std::vector<double> scales;
  for (std::size_t at = 0; at < axes.size(); ++at) {
    scales.push_back(static_cast<double>(sizes[at]) / static_cast<double>(shape[axes[at]]));
  }
  std::vector<Stretch> stretches = unchanged(shape);
  for (std::size_t at = 0; at < axes.size(); ++at) {
    Stretch& stretch = stretches[axes[at]];
    stretch.scale = scales[at];
    if (policy == "not_larger") stretch.scale = std::ranges::min(scales);
    if (policy == "not_smaller") stretch.scale = std::ranges::max(scales);
    stretch.to = std::llround(stretch.scale * static_cast<double>(stretch.from));
  }
  return stretches;
}

void lower_upsample(Call& call) {
  const View x = call.input(0);
  const Tensor scales =
      call.has("scales")
          ? call.builder.read(call.builder.reals(call.required<std::vector<float>>("scales")))
          : call.constant(1);
  resize(call, {call.choice("mode", {"nearest", "linear", "bilinear"})},
         by_scales(x.shape, axes_between(0, x.rank()), scales));
}

void lower_resize(Call& call) {
  if (call.node.opset < 11) return lower_upsample(call);
  call.disregard("extrapolation_value");  // only for tf_crop_and_resize, as is input 1
  const Method method{
      call.choice("mode", {"nearest", "linear", "cubic"}),
      call.choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                   "asymmetric", "tf_half_pixel_for_nn"}),
      call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      call.real("cubic_coeff_a", -0.75F),
      call.flag("exclude_outside"),
      call.flag("antialias")};
  const std::string policy =
      call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const View x = call.input(0);
  const Axes axes = resolve_axes(call.optional("axes", axes_between(0, x.rank())), x.rank());
  const bool has_sizes = call.has_input(3) && call.input(3).size() > 0;
  resize(call, method,
         has_sizes ? by_sizes(x.shape, axes, call.constant_integers(3), policy)
                   : by_scales(x.shape, axes, call.constant(2)));
}

}  // namespace

Operators resize_operators() { return {{"Resize", lower_resize}, {"Upsample", lower_upsample}}; }

}  // namespace acim::graph
