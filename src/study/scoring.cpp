#include "acim/study/scoring.hpp"

#include <algorithm>
#include <cmath>

#include "acim/base/digest.hpp"
#include "kernel/math.hpp"

namespace acim::study {

Labels::Labels(const std::string& file, const kernel::Declaration& output, const Dataset& inputs,
               Index samples)
    : file_(file), batch_(file_.rows() == inputs.samples() ? 1 : inputs.batch()) {
  const Index rows = output.shape.empty() ? 1 : output.shape.front();
  if (file_.rows() == inputs.samples() * rows) batch_ = rows;
  require(file_.rows() == inputs.samples() * batch_,
          "{} has {} labels, but the inputs have {} rows; give one label for each", file,
          file_.rows(), inputs.samples() * inputs.batch());
  Shape labelled = row_shape(file_.shape());
  labelled.insert(labelled.begin(), batch_);
  output_is_classes_ = fit_class_numbers(output, squeezed(labelled));
  if (!output_is_classes_) find_class_axis(output, squeezed(labelled));
  Digest digest;
  for (Index sample = 0; sample < samples; ++sample) {
    const std::vector<Index> classes = load(sample);
    digest.add(std::as_bytes(std::span(classes)));
  }
  digest_ = digest.text();
  if (output.type != DType::f32 || inner_ > 1 || outer_ <= inputs.batch()) return;
  const DType fed = inputs.load(0).front().type();
  predicts_tokens_ = fed == DType::i64 || fed == DType::i32;
}

bool Labels::fit_class_numbers(const kernel::Declaration& output, const Shape& labelled) {
  if (output.type != DType::i64 && output.type != DType::i32) return false;
  const Shape positions = squeezed(output.shape);
  one_hot_ = !labelled.empty() && Shape(labelled.begin(), labelled.end() - 1) == positions;
  if (!one_hot_ && labelled != positions) return false;
  outer_ = element_count(positions);
  classes_ = one_hot_ ? labelled.back() : INT32_MAX;
  return true;
}

void Labels::find_class_axis(const kernel::Declaration& output, const Shape& labelled) {
  const Shape scores = squeezed(output.shape);
  one_hot_ = labelled == scores;
  for (Index axis = std::ssize(scores) - 1; axis >= 0; --axis) {
    Shape positions = scores;
    positions.erase(positions.begin() + axis);
    if (!one_hot_ && positions != labelled) continue;
    classes_ = scores[axis];
    inner_ = dense_strides(scores)[axis];
    outer_ = element_count(positions) / inner_;
    return;
  }
  fail<InputError>(
      "{} has the shape {}, which does not label the output '{}' of shape {}; give a class number "
      "or a one-hot row for each row of scores",
      file_.name(), to_string(file_.shape()), output.name, to_string(output.shape));
}

std::vector<Index> Labels::best_classes(const Tensor& scores) const {
  std::vector<Index> best(per_sample());
  with_type(scores.type(), [&]<class T>(T) {
    for (Index position = 0; position < per_sample(); ++position) {
      const T* first =
          &scores.values<T>()[position / inner_ * classes_ * inner_ + position % inner_];
      for (Index other = 1; other < classes_; ++other) {
        if (first[other * inner_] > first[best[position] * inner_]) best[position] = other;
      }
    }
  });
  return best;
}

std::vector<Index> Labels::load(Index sample) const {
  const Tensor stored = file_.read({sample * batch_, (sample + 1) * batch_});
  std::vector<Index> numbers;
  for (Index i = 0; i < stored.size(); ++i) {
    const double value = stored.at(i);
    const Index most = one_hot_ ? 1 : classes_ - 1;
    require(value >= 0 && value <= static_cast<double>(most) && value == std::floor(value),
            "{}: sample {} has the label {}, but {} are whole numbers from 0 to {}", file_.name(),
            sample, value, one_hot_ ? "one-hot labels" : "the model's classes", most);
    numbers.push_back(static_cast<Index>(value));
  }
  if (!one_hot_) return numbers;
  std::vector<Index> hot = best_classes(stored);
  for (Index position = 0; position < per_sample(); ++position) {
    const auto row = numbers.begin() + position * classes_;
    require(std::count(row, row + classes_, 1) == 1,
            "{}: sample {} is not one-hot: a row needs exactly one 1", file_.name(), sample);
  }
  return hot;
}

Index Labels::count_right(Index sample, const Tensor& output) const {
  const std::vector<Index> wanted = load(sample);
  std::vector<Index> predicted;
  if (output_is_classes_) {
    for (Index i = 0; i < output.size(); ++i) predicted.push_back(std::llround(output.at(i)));
  } else {
    predicted = best_classes(output);
  }
  Index right = 0;
  for (Index i = 0; i < per_sample(); ++i) right += wanted[i] == predicted[i] ? 1 : 0;
  return right;
}

double surprise_at(Index label, std::span<const float> logits) {
  const double most = std::ranges::max(logits);
  double sum = 0;
  for (const float logit : logits) sum += kernel::math::exp(logit - most);
  return kernel::math::log(sum) + most - logits[label];
}

std::optional<double> Labels::surprise(Index sample, const Tensor& output) const {
  if (!predicts_tokens_) return std::nullopt;
  const std::span<const float> scores = output.values<float>();
  const auto is_probability = [](float score) { return score >= 0 && score < 1.01F; };
  if (std::ranges::all_of(scores, is_probability)) return std::nullopt;
  double nats = 0;
  for (Index position = 0; const Index label : load(sample)) {
    nats += surprise_at(label, scores.subspan(position++ * classes_, classes_));
  }
  return std::isfinite(nats) ? std::optional(nats) : std::nullopt;
}

Baseline::Baseline()
    : spool_(std::filesystem::temp_directory_path() / "acimsim.baseline"),
      reader_(spool_.draft(), Reading::output) {
  std::filesystem::remove(spool_.draft());  // it lives on, nameless, even if we are killed
}

void Baseline::add(const Tensor& output) {
  spool_.append(output.bytes());
  for (Index i = 0; i < output.size(); ++i) {
    const double value = output.at(i);
    if (!std::isfinite(value)) continue;
    const double step = value - mean_;
    mean_ += step / ++count_;
    spread_ += step * (value - mean_);
  }
}

double Baseline::squared_distance(Index sample, const Tensor& output) const {
  Tensor kept(output.type(), output.shape());
  reader_.read_at(sample * std::ssize(kept.bytes()), kept.bytes());
  double squares = 0;
  for (Index i = 0; i < output.size(); ++i) {
    const double value = kept.at(i);
    const double difference = std::isfinite(value) ? output.at(i) - value : 0;
    squares += difference * difference;
  }
  return squares;
}

void Scorer::add(Index sample, const Tensor& output) {
  if (labels_ != nullptr) {
    right_ += labels_->count_right(sample, output);
    predictions_ += labels_->per_sample();
    const std::optional<double> nats = surprise_ ? labels_->surprise(sample, output) : std::nullopt;
    surprise_ = nats ? std::optional(*surprise_ + *nats) : std::nullopt;
  }
  if (baseline_ != nullptr) squares_ += baseline_->squared_distance(sample, output);
}

Score Scorer::score() const {
  Score score;
  if (predictions_ > 0) {
    const auto predictions = static_cast<double>(predictions_);
    score.top1 = static_cast<double>(right_) / predictions;
    if (surprise_) score.perplexity = kernel::math::exp(*surprise_ / predictions);
  }
  if (baseline_ != nullptr) score.output_error = std::sqrt(squares_ / baseline_->spread());
  return score;
}

}  // namespace acim::study
