#pragma once

#include "acim/cli/common.hpp"
#include "acim/report/summary.hpp"
#include "acim/study/study.hpp"

namespace acim::cli {

/// From the "NAME=N" of each --dim.
std::map<std::string, Index> parse_dimensions(const std::vector<std::string>& texts);

class TargetOptions {
 public:
  explicit TargetOptions(Options& options);

  std::optional<study::AccuracyTarget> read() const;

 private:
  const std::optional<double>& top1_;
  const std::optional<double>& error_;
  const std::optional<double>& perplexity_;
};

/// The options that `compile`, `run` and `generate` share.
class ModelOptions {
 public:
  ModelOptions(Options& options, const std::string& model_help);

  void fill(study::CompileRequest& request) const;
  report::Layers layers() const { return all_layers_ ? report::Layers::all : report::Layers::fold; }

 private:
  const std::string& model_;
  ChipOptions chip_;
  const std::vector<std::string>& calib_;
  const std::vector<std::string>& inputs_;
  const std::string& labels_;
  TargetOptions target_;
  const std::string& calib_labels_;
  const Index& seed_;
  const std::vector<std::string>& dimensions_;
  const std::optional<Index>& threads_;
  const bool& quiet_;
  const bool& all_layers_;
};

}  // namespace acim::cli
