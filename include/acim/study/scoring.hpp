#pragma once

#include <optional>
#include <string>

#include "acim/study/dataset.hpp"

/// How good a model's first output is.
namespace acim::study {

/// A label's negative log-likelihood, in nats.
double surprise_at(Index label, std::span<const float> logits);

/// The right classes, as integers or one-hot rows: one for a sample, or one for each of its
/// positions. They are streamed. The output holds scores or, like an ArgMax, class numbers.
class Labels {
 public:
  /// Checks the first `samples`.
  Labels(const std::string& file, const kernel::Declaration& output, const Dataset& inputs,
         Index samples);

  Index per_sample() const { return outer_ * inner_; }
  /// Of the classes of those samples, however the file stores them.
  const std::string& digest() const { return digest_; }
  Index count_right(Index sample, const Tensor& output) const;
  /// The labels' negative log-likelihood in nats, summed over the positions. Absent unless the
  /// model takes integer tokens and gives logits for several positions.
  std::optional<double> surprise(Index sample, const Tensor& output) const;

 private:
  void find_class_axis(const kernel::Declaration& output, const Shape& labelled);
  /// Whether the output is class numbers that such labels fit.
  bool fit_class_numbers(const kernel::Declaration& output, const Shape& labelled);
  std::vector<Index> load(Index sample) const;
  /// The first of the largest, for each position.
  std::vector<Index> best_classes(const Tensor& scores) const;

  NpyReader file_;
  std::string digest_;
  Index batch_ = 1;
  bool one_hot_ = false;
  bool output_is_classes_ = false;
  bool predicts_tokens_ = false;
  // The scores as [outer, classes, inner].
  Index outer_ = 1;
  Index classes_ = 1;
  Index inner_ = 1;
};

/// One run's outputs, kept on disk for later runs to be measured against. Those that are not
/// finite, such as masked logits, are left out.
class Baseline {
 public:
  Baseline();

  /// In the order of the samples.
  void add(const Tensor& output);
  double squared_distance(Index sample, const Tensor& output) const;
  /// The sum of squares about the mean, which a zero point does not change.
  double spread() const { return spread_; }

 private:
  OutputFile spool_;
  InputFile reader_;
  double count_ = 0;
  double mean_ = 0;
  double spread_ = 0;
};

struct Score {
  std::optional<double> top1;
  std::optional<double> output_error;  ///< RMS, as a share of the baseline's standard deviation
  std::optional<double> perplexity;
};

/// Scores one run. Either reference may be null.
class Scorer {
 public:
  Scorer(const Labels* labels, const Baseline* baseline) : labels_(labels), baseline_(baseline) {}

  void add(Index sample, const Tensor& output);
  Score score() const;

 private:
  const Labels* labels_;
  const Baseline* baseline_;
  Index predictions_ = 0;
  Index right_ = 0;
  std::optional<double> surprise_ = 0;  ///< absent once a sample has none
  double squares_ = 0;
};

}  // namespace acim::study
