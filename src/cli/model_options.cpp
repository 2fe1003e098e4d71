#include "acim/cli/model_options.hpp"

#include <array>

#include "acim/base/log.hpp"
#include "acim/base/text.hpp"

namespace acim::cli {

std::map<std::string, Index> parse_dimensions(const std::vector<std::string>& texts) {
  std::map<std::string, Index> sizes;
  for (const std::string& text : texts) {
    within(fmt::format("--dim {}", text), [&] {
      const std::size_t equals = text.rfind('=');
      require(equals != std::string::npos, "write it as NAME=N");
      const Index size = parse_integer(text.substr(equals + 1), 0, INT32_MAX);
      require(sizes.emplace(text.substr(0, equals), size).second, "it already has a size");
    });
  }
  return sizes;
}

TargetOptions::TargetOptions(Options& options)
    : top1_(options.optional_number(
          "--target-top1", "FRACTION", 0, 1,
          "Move noise-sensitive layers to digital tiles until top-1 is this")),
      error_(options.optional_number("--target-error", "FRACTION", 0, 1,
                                     "The same, until the error against the float model is this")),
      perplexity_(options.optional_number("--target-perplexity", "X", 1, 1e9,
                                          "The same, for a language model")) {}

std::optional<study::AccuracyTarget> TargetOptions::read() const {
  const std::array values{top1_, error_, perplexity_};
  std::optional<study::AccuracyTarget> target;
  for (int measure = 0; const std::optional<double>& value : values) {
    require(!value || !target,
            "give only one of --target-top1, --target-error and --target-perplexity");
    if (value) target = {static_cast<study::AccuracyTarget::Measure>(measure), *value};
    ++measure;
  }
  return target;
}

ModelOptions::ModelOptions(Options& options, const std::string& model_help)
    : model_(options.required("MODEL", "FILE", model_help)),
      chip_(options),
      calib_(options.repeated("--calib", "[NAME=]C.npy",
                              "Samples that set activation and ADC ranges, for each input")),
      inputs_(options.repeated("--inputs", "[NAME=]X.npy", "Samples along axis 0, for each input")),
      labels_(options.text("--labels", "Y.npy", "Classes, as integers or one-hot")),
      target_(options),
      calib_labels_(options.text("--calib-labels", "Y.npy",
                                 "Reach a target on --calib with these, not on --inputs")),
      seed_(seed_option(options)),
      dimensions_(options.repeated("--dim", "NAME=N",
                                   "The size of a dynamic dimension; by default, the data's")),
      threads_(options.optional_integer("--threads", 1, 1024, "By default, one for each core")),
      quiet_(options.flag("--quiet", "No notes or progress on standard error")),
      all_layers_(options.flag("--all-layers", "Never fold the table of layers")) {}

void ModelOptions::fill(study::CompileRequest& request) const {
  set_quiet(quiet_);
  request = {model_, chip_.name(), chip_.settings(), calib_, threads_};
  request.dimensions = parse_dimensions(dimensions_);
  request.inputs = inputs_;
  request.labels = labels_;
  request.target = target_.read();
  request.calib_labels = calib_labels_;
  request.seed = seed_;
}

}  // namespace acim::cli
