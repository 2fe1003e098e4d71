#include "study/assignment.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "acim/base/log.hpp"
#include "acim/base/text.hpp"
#include "acim/config/io.hpp"
#include "acim/functional/engine.hpp"
#include "study/effects.hpp"
#include "study/fidelity.hpp"
#include "study/layer_patterns.hpp"
#include "study/threads.hpp"

namespace acim::study {
namespace {

using config::Unit;
using Measure = AccuracyTarget::Measure;

constexpr std::array<std::string_view, 3> kMeasureNames{"top1", "float_error", "perplexity"};
constexpr std::array<std::string_view, 3> kTargetOptions{"--target-top1", "--target-error",
                                                         "--target-perplexity"};
/// An RMS error over whole outputs ranks layers long before an accuracy would.
constexpr Index kRankingSamples = 32;

std::string_view option_of(const AccuracyTarget& target) {
  return kTargetOptions.at(static_cast<std::size_t>(target.measure));
}

/// Measures programs against the target, on the samples that the choice is made on.
class Examiner {
 public:
  Examiner(const CompileRequest& request, const Workload& workload, const Dataset& data,
           Index samples)
      : target_(*request.target),
        seed_(static_cast<std::uint64_t>(request.seed)),
        data_(data),
        samples_(samples) {
    data.check_values(samples);
    const bool on_calib = &data == workload.calib();
    if (const std::string& file = on_calib ? request.calib_labels : request.labels; !file.empty()) {
      within(on_calib ? "--calib-labels" : "--labels",
             [&] { labels_.emplace(file, workload.outputs().at(0), data, samples); });
    }
    if (target_.measure != Measure::float_error) return;
    samples_ = float_outputs_.emplace(*workload.model(), data, samples, labels()).samples;
  }

  const Dataset& data() const { return data_; }
  Index samples() const { return samples_; }
  bool meets(double figure) const {
    return target_.measure == Measure::top1 ? figure >= target_.value : figure <= target_.value;
  }

  artifact::Job job(const artifact::Program& program, const config::Chip& chip, Index most) const {
    const auto load = [this](Index sample) { return data_.load(sample); };
    return {program, chip, {seed_, false}, std::min(samples_, most), load, {}, {}};
  }

  double figure_of(const artifact::Program& program) const {
    Scorer scorer(labels(), nullptr);
    std::optional<Comparison> comparison;
    if (float_outputs_) comparison.emplace(*float_outputs_);
    artifact::Job all = job(program, program.chip, samples_);
    all.store = [&](Index sample, const std::vector<Tensor>& outputs) {
      scorer.add(sample, outputs.front());
      if (comparison) comparison->add(sample, outputs);
    };
    functional::run(all);
    if (target_.measure == Measure::top1) return scorer.score().top1.value();
    const std::optional<double> figure =
        comparison ? comparison->error() : scorer.score().perplexity;
    require(figure && std::isfinite(*figure), "{} needs {}", option_of(target_),
            comparison ? "outputs that are finite, and that vary from sample to sample"
                       : "a model that takes integer tokens and gives finite logits");
    return *figure;
  }

 private:
  const Labels* labels() const { return labels_ ? &*labels_ : nullptr; }

  AccuracyTarget target_;
  std::uint64_t seed_;
  const Dataset& data_;
  Index samples_;
  std::optional<Labels> labels_;
  std::optional<ReferenceOutputs> float_outputs_;
};

/// Adds to each layer's error that of its few bits, which a digital tile would remove as well.
void add_rounding_errors(std::vector<result::Candidate>& candidates,
                         const artifact::Program& program, Workload& workload,
                         const Examiner& examiner) {
  const std::vector<std::string> layers = analog_layers(program);
  const auto run_with_narrow = [&](const std::string& narrow, const auto& store) {
    const config::Chip chip =
        narrowed_only(program.chip, layers, {true, true},
                      [&](const std::string& layer) { return layer == narrow; });
    run_reference(compiler::quantise(*workload.model(), chip, workload.calibration()).graph,
                  examiner.data(), std::min(examiner.samples(), kRankingSamples), store);
  };
  std::optional<Baseline> wide;
  for (result::Candidate& layer : candidates) {
    const Narrowing narrowing = narrowing_in(program.chip, {&layer.name, 1});
    if (!narrowing.weights && !narrowing.inputs) continue;
    if (!wide) {
      wide.emplace();
      run_with_narrow("",
                      [&](Index /*sample*/, const auto& outputs) { wide->add(outputs.front()); });
    }
    Scorer scorer(nullptr, &*wide);
    run_with_narrow(layer.name, [&](Index sample, const auto& outputs) {
      scorer.add(sample, outputs.front());
    });
    const double rounding = scorer.score().output_error.value_or(0);
    layer.output_error = std::sqrt(layer.output_error * layer.output_error + rounding * rounding);
  }
}

/// By the error that each causes alone in the first output. What that cannot tell apart, such as
/// the wires, goes by the error in the layer's own results.
std::vector<result::Candidate> rank_layers(const artifact::Program& program, Workload& workload,
                                           const Examiner& examiner) {
  const auto job_on = [&](const config::Chip& chip) {
    return examiner.job(program, chip, kRankingSamples);
  };
  Baseline exact;
  artifact::Job ideal = job_on(program.chip);
  ideal.instance.ideal = true;
  ideal.store = [&](Index /*sample*/, const auto& outputs) { exact.add(outputs.front()); };
  functional::run(ideal);
  require(exact.spread() > 0,
          "the ideal chip's outputs are all the same, so layers cannot be ranked by their error; "
          "use more varied samples");

  const std::vector<Variant> variants = each_layer_alone(program.chip, analog_layers(program));
  Progress progress("layers' sensitivities", std::ssize(variants));
  std::vector<result::Candidate> ranked;
  for (Index tried = 0; const Variant& variant : variants) {
    progress.update(tried++);
    if (program.chip.for_layer(variant.name).mapping.unit == Unit::analog) continue;
    Scorer scorer(nullptr, &exact);
    artifact::Job noisy = job_on(variant.chip);
    noisy.store = [&](Index sample, const auto& outputs) { scorer.add(sample, outputs.front()); };
    functional::run(noisy);
    ranked.push_back({variant.name, scorer.score().output_error.value(), false, std::nullopt});
  }
  add_rounding_errors(ranked, program, workload, examiner);

  std::map<std::string, double> own;
  const std::vector<functional::LayerError> errors = functional::layer_errors(job_on(program.chip));
  for (std::size_t layer = 0; layer < errors.size(); ++layer) {
    if (errors[layer].signal > 0)
      own[program.layers[layer].name] = errors[layer].own / errors[layer].signal;
  }
  std::ranges::stable_sort(ranked, std::greater<>(), [&](const result::Candidate& layer) {
    return std::pair(layer.output_error, own[layer.name]);
  });
  return ranked;
}

/// The chip with some layers moved.
struct Move {
  config::Chip chip;
  std::vector<std::string> settings;
  std::vector<std::string> dropped;  ///< analog settings of layers that have all moved
};

class LayerMover {
 public:
  LayerMover(config::Chip chip, const compiler::QuantisedGraph& network)
      : chip_(std::move(chip)), units_(network.units) {
    for (const kernel::Node& node : network.graph.nodes) {
      const auto unit = units_.find(node.name);
      if (unit == units_.end()) continue;
      products_.push_back(node.name);
      // What overflowed must not take the arrays that others leave.
      const int weights = node.operation.inputs.at(1).tensor;
      if (unit->second == Unit::digital && network.graph.tensors[weights].constant)
        overflow_.insert(pattern_for(node.name));
    }
    products_ = widest_pattern_first(std::move(products_));
  }

  Move moving(std::span<const result::Candidate> layers) const {
    std::set<std::string> digital = overflow_;
    for (const result::Candidate& layer : layers) digital.insert(pattern_for(layer.name));
    Move move{chip_, {}, {}};
    std::vector<std::string> on_arrays;
    for (const std::string& layer : products_) {
      const std::string pattern = pattern_for(layer);
      const bool moves = digital.contains(pattern);
      if (!moves && units_.at(layer) == Unit::analog) on_arrays.push_back(layer);
      const Unit unit = moves ? Unit::digital : chip_.for_layer(layer).mapping.unit;
      if (move.chip.for_layer(layer).mapping.unit == unit) continue;
      move.settings.push_back(fmt::format("{}{}.mapping.unit={}", config::kLayersPrefix, pattern,
                                          config::kUnitNames.at(static_cast<std::size_t>(unit))));
      move.chip = config::with_settings(std::move(move.chip), {move.settings.back()});
    }
    drop_idle_settings(move, on_arrays);
    return move;
  }

 private:
  static void drop_idle_settings(Move& move, std::span<const std::string> on_arrays) {
    const auto is_idle = [&](const config::LayerSetting& setting) {
      const auto matches = [&](const auto& layer) { return matches_glob(setting.pattern, layer); };
      return config::is_analog_key(setting.parameter.key) &&
             std::ranges::none_of(on_arrays, matches);
    };
    for (const config::LayerSetting& setting : move.chip.layers) {
      if (is_idle(setting)) move.dropped.push_back(setting.key());
    }
    std::erase_if(move.chip.layers, is_idle);
  }

  config::Chip chip_;
  std::map<std::string, Unit> units_;
  std::vector<std::string> products_;
  std::set<std::string> overflow_;  ///< patterns
};

class TargetSearch {
 public:
  TargetSearch(Workload& workload, const Examiner& examiner, Notes& notes)
      : workload_(workload), examiner_(examiner), notes_(notes) {}

  Assigned run() {
    const compiler::QuantisedGraph network = workload_.quantise();
    const LayerMover mover(workload_.chip(), network);
    program_ = calibrated(network);
    record_.before = record_.after = examiner_.figure_of(program_);
    if (!examiner_.meets(record_.before) && !analog_layers(program_).empty()) {
      record_.layers = rank_layers(program_, workload_, examiner_);
      find_fewest(mover);
    }
    workload_.change_chip(program_.chip);
    const std::vector<std::string> on_arrays = analog_layers(program_);
    for (result::Candidate& layer : record_.layers)
      layer.moved = std::ranges::count(on_arrays, layer.name) == 0;
    if (!dropped_.empty()) {
      notes_.add(fmt::format("{} no longer applies, as its layers moved to the digital tiles",
                             join(dropped_)));
    }
    record_.met = examiner_.meets(record_.after);
    return {std::move(program_), std::move(record_)};
  }

 private:
  artifact::Program calibrated(const compiler::QuantisedGraph& network) {
    ++record_.compilations;
    artifact::Program program = workload_.map(network);
    workload_.calibrate_converters(program);
    return program;
  }

  /// Doubles the number moved until that is enough or no longer fits, and then bisects.
  void find_fewest(const LayerMover& mover) {
    const Index all = std::ssize(record_.layers);
    Progress progress("layers tried", all);
    Index too_few = 0;
    std::optional<Index> enough;
    while (enough ? *enough - too_few > 1 : too_few < all) {
      const Index count =
          enough ? std::midpoint(too_few, *enough) : std::clamp<Index>(2 * too_few, 1, all);
      if (is_too_few(mover, count)) {
        too_few = count;
      } else {
        enough = count;
      }
      progress.update(too_few);
    }
    require(examiner_.meets(record_.after) || !enough,
            "the target is missed with {} layers on the digital tiles, and one more fails: {}",
            too_few, refusal_);
  }

  /// Keeps the program if it meets the target, or if none has yet.
  bool is_too_few(const LayerMover& mover, Index count) {
    Move move = mover.moving(std::span(record_.layers).first(count));
    workload_.change_chip(std::move(move.chip));
    artifact::Program program;
    try {
      program = calibrated(workload_.quantise());
    } catch (const InputError& error) {
      refusal_ = error.what();
      return false;
    }
    const double figure = examiner_.figure_of(program);
    record_.layers[count - 1].figure = figure;
    if (examiner_.meets(figure) || !examiner_.meets(record_.after)) {
      program_ = std::move(program);
      record_.after = figure;
      record_.settings = std::move(move.settings);
      dropped_ = std::move(move.dropped);
    }
    return !examiner_.meets(figure);
  }

  Workload& workload_;
  const Examiner& examiner_;
  Notes& notes_;
  artifact::Program program_;
  result::Assignment record_;
  std::vector<std::string> dropped_;
  std::string refusal_;
};

}  // namespace

void check_target(const CompileRequest& request) {
  const bool labelled = request.target && request.target->measure != Measure::float_error;
  require(request.calib_labels.empty() || labelled,
          "--calib-labels needs --target-top1 or --target-perplexity");
  require(request.calib_labels.empty() || !request.calib.empty(), "--calib-labels needs --calib");
  require(request.labels.empty() || !request.inputs.empty(), "--labels needs --inputs");
  if (!request.target) return;
  const std::string_view option = option_of(*request.target);
  require(!request.program && !is_artifact(request.model),
          "{} compiles the model several times, so it needs the ONNX file, not an artifact",
          option);
  require(!labelled || !request.calib_labels.empty() || !request.labels.empty(),
          "{} needs labelled samples: --calib with --calib-labels, or --inputs with --labels",
          option);
  require(!request.calib.empty() || !request.inputs.empty(), "{} needs --calib or --inputs",
          option);
}

bool can_choose_on_calib(const CompileRequest& request) {
  return request.target.value().measure == Measure::float_error ? !request.calib.empty()
                                                                : !request.calib_labels.empty();
}

Assigned reach_target(const CompileRequest& request, Workload& workload, const Dataset* inputs,
                      Index samples, Notes& notes) {
  const AccuracyTarget& target = request.target.value();
  require(workload.chip().digital_tiles() > 0,
          "{} moves layers to digital tiles, but {} has none: set digital.tiles, or use --chip "
          "hybrid",
          option_of(target), workload.chip().name);
  const bool on_calib = inputs == nullptr;
  const Dataset& data = on_calib ? *workload.calib() : *inputs;
  const Examiner examiner(request, workload, data,
                          on_calib ? data.samples() : std::min(samples, data.samples()));
  Assigned assigned = TargetSearch(workload, examiner, notes).run();
  result::Assignment& record = assigned.record;
  record.measure = kMeasureNames.at(static_cast<std::size_t>(target.measure));
  record.target = target.value;
  record.chosen_on = on_calib ? "calib" : "inputs";
  record.samples = examiner.samples();
  if (!on_calib && !record.settings.empty()) {
    notes.add(fmt::format(
        "the digital layers were chosen on the inputs, which flatters accuracy on them; choose on "
        "other samples with {}",
        target.measure == Measure::float_error ? "--calib" : "--calib and --calib-labels"));
  }
  if (!record.met) {
    notes.add(fmt::format("{} {} is missed even with every layer that may move on digital tiles",
                          option_of(target), target.value));
  }
  return assigned;
}

}  // namespace acim::study
