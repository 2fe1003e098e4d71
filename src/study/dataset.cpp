#include "acim/study/dataset.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "acim/base/text.hpp"

namespace acim::study {
namespace {

std::string likely_cause(const Shape& stored, const Shape& wanted) {
  // A single sample may come without the axis of samples.
  const Shape row = stored.size() < wanted.size() ? stored : row_shape(stored);
  const std::size_t channels = stored.size() - row.size();
  Shape moved = row;
  if (row.size() > 1 && row.size() + 1 == wanted.size()) {
    std::rotate(moved.begin(), moved.end() - 1, moved.end());
    if (moved == row_shape(wanted)) {
      return fmt::format(
          "the data are channels-last (NHWC) and the model channels-first (NCHW); use "
          "numpy.moveaxis(x, -1, {})",
          channels);
    }
    moved = row;
    std::rotate(moved.begin(), moved.begin() + 1, moved.end());
    if (moved == row_shape(wanted)) {
      return fmt::format(
          "the data are channels-first (NCHW) and the model channels-last (NHWC); use "
          "numpy.moveaxis(x, {}, -1)",
          channels);
    }
  }
  if (element_count(row_shape(stored)) == element_count(row_shape(wanted))) {
    return "the sizes agree, so reshape or transpose the data to the model's layout";
  }
  return "stack samples of that shape along axis 0";
}

/// The position of the first value that the chip cannot hold for a `type`, or the tensor's size.
Index find_misfit(const Tensor& tensor, DType type) {
  return with_type(tensor.type(), [&]<class From>(From) {
    return with_type(type, [&]<class To>(To) -> Index {
      const auto values = tensor.values<From>();
      const auto fits = [](From value) {
        const auto real = static_cast<double>(value);
        // Minus infinity is how a mask hides an element.
        if constexpr (std::is_floating_point_v<To>) return real < HUGE_VAL;
        using Held = std::conditional_t<sizeof(To) == 8, std::int32_t, To>;
        return real == std::floor(real) &&
               real >= static_cast<double>(std::numeric_limits<Held>::lowest()) &&
               real <= static_cast<double>(std::numeric_limits<Held>::max());
      };
      return std::ranges::find_if_not(values, fits) - values.begin();
    });
  });
}

}  // namespace

std::vector<std::string> match_files(const std::vector<std::string>& files,
                                     const std::vector<std::string>& names,
                                     std::string_view option) {
  require(files.size() == names.size() && !names.empty(),
          "the model has {} input(s), {}, and {} was given {} time(s); give {} NAME=FILE for each",
          names.size(), join(names), option, files.size(), option);
  std::vector<std::string> matched(names.size());
  std::vector<std::string> unnamed;
  for (const std::string& file : files) {
    const std::size_t equals = file.find('=');
    const std::string name = file.substr(0, equals);
    const auto found = std::ranges::find(names, name);
    std::error_code unreadable;
    if (equals == std::string::npos || std::filesystem::exists(file, unreadable)) {
      unnamed.push_back(file);
      continue;
    }
    require(found != names.end(), "{} {}: there is no such file, and no input '{}'; {}", option,
            file, name, suggest(name, names));
    std::string& slot = matched[found - names.begin()];
    require(slot.empty(), "{} names the input '{}' twice", option, name);
    slot = file.substr(equals + 1);
    require(!slot.empty(), "{} {}: the file is missing", option, file);
  }
  for (const std::string& file : unnamed) *std::ranges::find(matched, std::string()) = file;
  return matched;
}

Ports ports_of(std::span<const kernel::Declaration> tensors, std::span<const int> positions) {
  Ports ports;
  for (const int position : positions) ports.push_back(tensors[position]);
  return ports;
}

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

Shape row_shape(const Shape& shape) {
  return shape.empty() ? shape : Shape(shape.begin() + 1, shape.end());
}

Dataset::Feed Dataset::open(const std::string& file, const kernel::Declaration& input) {
  Feed feed{NpyReader(file), input};
  const Shape& stored = feed.file.shape();
  const Shape row = squeezed(row_shape(stored));
  if (row == squeezed(input.shape)) {
    feed.batch = 1;
  } else if (row == squeezed(row_shape(input.shape))) {
    feed.batch = input.shape.front();
  } else {
    require(squeezed(stored) == squeezed(input.shape),
            "{} has the shape {}, but the model's input '{}' takes {}: {}", file, to_string(stored),
            input.name, to_string(input.shape), likely_cause(stored, input.shape));
    feed.batch = feed.file.rows();
  }
  require(element_count(stored) > 0, "{} holds no samples", file);
  require(feed.file.rows() % feed.batch == 0,
          "{} has {} rows, but the model's input '{}' has a fixed batch of {}; give a multiple of "
          "that, or export the model with a dynamic batch",
          file, feed.file.rows(), input.name, feed.batch);
  feed.samples = feed.file.rows() / feed.batch;
  return feed;
}

Dataset::Dataset(const std::vector<std::string>& files, const Ports& inputs,
                 std::string_view option) {
  std::vector<std::string> names;
  for (const kernel::Declaration& input : inputs) names.push_back(input.name);
  for (const std::string& file : match_files(files, names, option)) {
    feeds_.push_back(within(option, [&] { return open(file, inputs[feeds_.size()]); }));
    require(feeds_.back().samples == feeds_.front().samples,
            "{}: {} has {} samples but {} has {}; every input needs as many", option, file,
            feeds_.back().samples, feeds_.front().file.name(), feeds_.front().samples);
  }
  samples_ = feeds_.front().samples;
}

Index Dataset::first_samples(std::optional<Index> asked) const {
  const Index samples = asked.value_or(samples_);
  require(samples <= samples_, "--samples is {}, but the inputs hold only {}", samples, samples_);
  return samples;
}

std::vector<Tensor> Dataset::load(Index sample) const {
  std::vector<Tensor> tensors;
  for (const Feed& feed : feeds_) {
    Tensor tensor = feed.file.read({sample * feed.batch, (sample + 1) * feed.batch});
    if (const Index misfit = find_misfit(tensor, feed.input.type); misfit < tensor.size()) {
      const double value = tensor.at(misfit);
      require(feed.input.type != DType::i64 || !(std::abs(value) > INT32_MAX),
              "{}: sample {} has {:.0f} at element {}, which does not fit the chip's 32-bit "
              "integers; number the values of the input '{}' from 0",
              feed.file.name(), sample, value, misfit, feed.input.name);
      fail<InputError>("{}: sample {} has {} at element {}, but the input '{}' takes {} numbers",
                       feed.file.name(), sample,
                       std::isnan(value) ? "NaN" : fmt::format("{}", value), misfit,
                       feed.input.name, std::isfinite(value) ? name_of(feed.input.type) : "finite");
    }
    if (tensor.type() != feed.input.type) tensor = tensor.converted_to(feed.input.type);
    tensor.reshape(feed.input.shape);
    tensors.push_back(std::move(tensor));
  }
  return tensors;
}

bool Dataset::is_all_zero(std::size_t input, Index samples) const {
  const Feed& feed = feeds_[input];
  for (Index sample = 0; sample < samples; ++sample) {
    const Tensor tensor = feed.file.read({sample * feed.batch, (sample + 1) * feed.batch});
    for (Index i = 0; i < tensor.size(); ++i) {
      if (tensor.at(i) != 0) return false;
    }
  }
  return true;
}

void Dataset::check_values(Index samples) const {
  for (Index sample = 0; sample < samples; ++sample) load(sample);
}

}  // namespace acim::study
