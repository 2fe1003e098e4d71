#pragma once

#include "acim/graph/decoder.hpp"
#include "acim/study/generate.hpp"
#include "study/generate/text.hpp"
#include "study/workload.hpp"

namespace acim::study::generation {

/// A request with its files read and checked and its defaults filled in, before any slow work.
struct Setup {
  Setup(const GenerateRequest& asked, Notes& told);

  bool has_values() const { return computes_values(request.engine); }
  const graph::Graph& model() const { return *workload.model(); }
  DType id_type() const { return workload.inputs().front().type; }
  analog::Instance instance() const {
    return {static_cast<std::uint64_t>(request.seed), request.ideal};
  }

  const GenerateRequest& request;
  Notes& notes;
  std::optional<graph::DecoderShape> shape;  ///< of a model that is no more than that
  Index prompt_length;
  std::string model_digest;
  Workload workload;
  Index sequence;
  Index vocabulary;
  Index batch = 1;
  Index context = 1;
  Text prompts;  ///< one for each sequence, in a run with values
  std::optional<Dataset> inputs;
  Text windows;  ///< those of `inputs` that are scored
  Text labels;   ///< for each window, the right token after each position that is scored

 private:
  void open_windows();
  void choose_context();
  void open_prompts();
  void open_labels();
};

}  // namespace acim::study::generation
