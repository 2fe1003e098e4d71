#pragma once

#include "acim/artifact/job.hpp"
#include "acim/study/scoring.hpp"
#include "study/workload.hpp"

/// What a run loses of the model as written.
namespace acim::study {

/// What the float model gives, kept for any number of runs to be measured against.
struct FloatOutputs {
  /// Without labels, which need every sample, only the first few of `most_samples` are kept.
  FloatOutputs(const graph::Graph& model, const Dataset& inputs, Index most_samples,
               const Labels* labels);

  Index samples;
  std::vector<std::size_t> compared;  ///< positions among the outputs
  std::vector<Baseline> baselines;
  Score score;
};

/// Measures one run's outputs against the float model's, which must outlive it.
class FloatComparison {
 public:
  explicit FloatComparison(const FloatOutputs& wanted)
      : wanted_(wanted), squares_(wanted.compared.size()) {}

  void add(Index sample, const std::vector<Tensor>& outputs);
  /// The worst output's RMS error, over its standard deviation. Absent if none varies.
  std::optional<double> error() const;
  void report(result::Summary& summary, Notes& notes) const;
  const FloatOutputs& wanted() const { return wanted_; }

 private:
  const FloatOutputs& wanted_;
  std::vector<double> squares_;
};

/// Tells the loss of quantisation from that of analog error, by running a job's ideal chip too.
class LossSplit {
 public:
  /// Runs the ideal chip, on as many samples as the float model. Either reference may be null.
  LossSplit(artifact::Job job, const Labels* labels, const FloatOutputs* float_outputs);

  /// Takes the real chip's outputs.
  void add(Index sample, const std::vector<Tensor>& outputs);
  void report(result::Summary& summary) const;

 private:
  Index samples_;
  std::vector<std::size_t> compared_;
  std::vector<Baseline> ideal_;
  std::vector<double> squares_;
  Score score_;
  std::optional<double> quantisation_error_;
};

/// Adds a note for each input that the host's `conversions` clip badly.
void note_clipped_inputs(const std::vector<kernel::Declaration>& tensors,
                         const std::vector<int>& inputs, std::span<const kernel::Node> conversions,
                         const Dataset& data, Index samples, Notes& notes);

}  // namespace acim::study
