#pragma once

#include <memory>

#include "acim/artifact/job.hpp"
#include "acim/study/scoring.hpp"
#include "study/workload.hpp"

/// What a run loses of the model as written.
namespace acim::study {

/// What the float model or the ideal chip gives, kept for any number of runs to be measured
/// against. Without labels, which need every sample, only the first few are kept.
struct ReferenceOutputs {
  ReferenceOutputs(const graph::Graph& model, const Dataset& inputs, Index most_samples,
                   const Labels* labels);
  /// Of the job's ideal chip. The job's `store`, if it has one, gets them too.
  ReferenceOutputs(artifact::Job job, const Labels* labels);

  Index samples;
  std::vector<std::size_t> compared;  ///< positions among the outputs
  std::vector<Baseline> baselines;
  Score score;

 private:
  void keep(const std::vector<Tensor>& outputs);
};

/// Measures one run's outputs against a reference, which must outlive it.
class Comparison {
 public:
  explicit Comparison(const ReferenceOutputs& wanted)
      : wanted_(wanted), squares_(wanted.compared.size()) {}

  void add(Index sample, const std::vector<Tensor>& outputs);
  /// The worst output's RMS error, over its standard deviation. Absent if none varies.
  std::optional<double> error() const;
  /// For a reference that is the float model.
  void report(result::Summary& summary, Notes& notes) const;
  const ReferenceOutputs& wanted() const { return wanted_; }

 private:
  const ReferenceOutputs& wanted_;
  std::vector<double> squares_;
};

/// Tells the loss of quantisation from that of analog error, by running a job's ideal chip too.
class LossSplit {
 public:
  /// Runs the ideal chip, on as many samples as the float model. Either pointer may be null.
  LossSplit(artifact::Job job, const Labels* labels, const ReferenceOutputs* float_outputs);

  /// Takes the real chip's outputs.
  void add(Index sample, const std::vector<Tensor>& outputs) { analog_->add(sample, outputs); }
  void report(result::Summary& summary) const;

 private:
  std::unique_ptr<const ReferenceOutputs> ideal_;
  std::unique_ptr<Comparison> analog_;
  std::optional<double> quantisation_error_;
};

/// Adds a note for each input that the host's `conversions` clip badly.
void note_clipped_inputs(const std::vector<kernel::Declaration>& tensors,
                         const std::vector<int>& inputs, std::span<const kernel::Node> conversions,
                         const Dataset& data, Index samples, Notes& notes);

}  // namespace acim::study
