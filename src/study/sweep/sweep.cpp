#include "acim/study/sweep.hpp"

#include <tbb/info.h>

#include <algorithm>
#include <set>

#include "acim/base/log.hpp"
#include "acim/base/text.hpp"
#include "acim/report/table.hpp"
#include "study/sweep/constraint.hpp"
#include "study/sweep/evaluator.hpp"
#include "study/sweep/folder.hpp"
#include "study/sweep/front.hpp"
#include "study/sweep/table.hpp"
#include "study/threads.hpp"
#include "study/workers.hpp"

namespace acim::study::sweep {
namespace {

constexpr double kDefaultMargin = 0.05;
constexpr std::size_t kMostNotes = 10;

bool needs_labels(const std::string& name) {
  return name.starts_with("top1") || name.starts_with("perplexity");
}

bool is_accuracy(const std::string& name) {
  return needs_labels(name) || name.starts_with("float_error") || name.ends_with("_error");
}

Constraint::Operand operand_from(const std::string& text) {
  if (const std::optional<double> number = as_number(text)) return *number;
  return text;
}

class Sweep {
 public:
  Sweep(const Request& request, const TimedEngine& timed)
      : request_(request),
        timed_(timed),
        space_(request),
        first_(space_.request_for(0)),
        constraints_(request.constraints.begin(), request.constraints.end()),
        objectives_(request.objectives),
        rows_(space_.size()) {
    check_engines();
    with_threads(1, [&] { sources_ = std::make_unique<Sources>(request, space_); });
    check_names();
    exclude_points();
    folder_ = std::make_unique<Folder>(request, space_, *sources_, description());
  }

  Outcome finish() {
    const bool screens = request_.confirm.has_value();
    const Pass pass{first_.engine, has_inputs() && (!screens || screening_needs_accuracy())};
    const std::vector<Index> points = chosen_points();
    settle(points, pass, !screens);
    if (!is_whole()) {
      return {heading(points) + "To gather the table, repeat the command for all of the points.\n"};
    }
    if (objectives_.empty()) objectives_ = default_objectives(rows_);
    const std::vector<Index> front =
        near_front(rows_, screens ? confirm_front(points, pass) : points, objectives_, 0);
    for (const Index point : front) rows_[point].pareto = true;
    folder_->finish(description(), format_table(space_, rows_));
    log_notes();
    return {
        fmt::format("{}\n{}\nThe table is in {}\n", heading(points),
                    front_text(space_, rows_, front, objectives_), folder_->table_file().string()),
        std::ranges::all_of(rows_, [](const Row& row) { return row.metrics.empty(); })};
  }

 private:
  bool is_whole() const { return !request_.shard && !request_.only_point; }
  bool has_inputs() const { return !first_.inputs.empty(); }
  Index workers() const { return request_.jobs.value_or(tbb::info::default_concurrency()); }

  void check_engines() const {
    const Engine last = request_.confirm.value_or(first_.engine);
    require(has_inputs() || !(computes_values(first_.engine) || computes_values(last)),
            "the cycle and functional engines compute values, so they need --inputs X.npy");
    require(!request_.confirm || (last != first_.engine && !computes_values(first_.engine) &&
                                  (last == Engine::timing || last == Engine::cycle)),
            "--confirm takes timing or cycle, after a faster --engine such as estimate");
    require(request_.confirm || !request_.margin, "--margin needs --confirm");
    require(!request_.timing_samples || (has_inputs() && !computes_values(first_.engine)),
            "--timing-samples is for timing beside accuracy; here, use --samples");
    require(!(request_.shard && request_.only_point), "give --shard or --point, not both");
    require(request_.only_point.value_or(0) < space_.size(), "--point: the points are 0 to {}",
            space_.size() - 1);
    require(!first_.experiments.any() && !first_.layer_errors,
            "a sweep runs no experiments; vary the seed or the parameter instead");
    require(!first_.target && !first_.scenario, "a sweep takes no accuracy target or scenario");
  }

  void check_names() const {
    std::vector<std::string> known = metric_names();
    const auto check = [&](const std::string& name, const std::string& user) {
      require(std::ranges::count(known, name) != 0, "{}: there is no '{}'; {}", user, name,
              suggest(name, known));
      require(!needs_labels(name) || !first_.labels.empty(), "{}: {} needs --inputs and --labels",
              user, name);
      require(!name.starts_with("float_error") || (has_inputs() && !is_artifact(first_.model)),
              "{}: {} needs --inputs and an ONNX model", user, name);
      require(name != "output_error" || (has_inputs() && first_.labels.empty() && !first_.ideal),
              "{}: output_error needs --inputs, without --labels or --ideal", user);
    };
    for (const Objective& objective : objectives_) {
      check(objective.name, "objectives");
      require(std::ranges::count(objectives_, objective.name, &Objective::name) == 1,
              "objectives: {} is given twice", objective.name);
    }
    for (const Key& key : space_.keys()) known.push_back(key.name);
    for (const auto& parameter : sources_->parameters(0)) known.push_back(parameter.first);
    for (const Constraint& constraint : constraints_) {
      for (const std::string& name : constraint.names())
        check(name, fmt::format("constraint '{}'", constraint.text()));
    }
  }

  /// Screening on time alone would discard the accurate points.
  bool screening_needs_accuracy() const {
    const auto names_accuracy = [](const Constraint& constraint) {
      return std::ranges::any_of(constraint.names(), is_accuracy);
    };
    return objectives_.empty() || std::ranges::any_of(objectives_, is_accuracy, &Objective::name) ||
           std::ranges::any_of(constraints_, names_accuracy);
  }

  Constraint::Operand value_of(Index point, const std::string& name) const {
    const auto key = std::ranges::find(space_.keys(), name, &Key::name);
    if (key != space_.keys().end())
      return operand_from(space_.values(point)[key - space_.keys().begin()]);
    const auto& parameters = sources_->parameters(point);
    if (parameters.contains(name)) return operand_from(parameters.at(name));
    const Json& metrics = rows_[point].metrics;
    if (const std::optional<double> number = rows_[point].metric(name)) return *number;
    if (metrics.contains(name) && metrics[name].is_string())
      return metrics[name].get<std::string>();
    return {};
  }

  /// With `final`, a constraint that cannot be decided is not met.
  void apply_constraints(Index point, Status broken, bool final) {
    Row& row = rows_[point];
    for (const Constraint& constraint : constraints_) {
      if (row.status != Status::ok) return;
      const std::optional<bool> holds =
          constraint.holds([&](const std::string& name) { return value_of(point, name); });
      if (holds.value_or(!final)) continue;
      row.status = broken;
      row.reason = fmt::format("{} {}", holds ? "it breaks" : "it lacks a result to check",
                               constraint.text());
    }
  }

  void exclude_points() {
    for (Index point = 0; point < space_.size(); ++point) {
      rows_[point].engine = first_.engine;
      apply_constraints(point, Status::excluded, false);
    }
  }

  /// In the order that shares the most work, which a shard keeps by taking consecutive points.
  std::vector<Index> chosen_points() const {
    if (request_.only_point) return {*request_.only_point};
    std::vector<Index> order = space_.sharing_order();
    if (!request_.shard) return order;
    std::erase_if(order, [&](Index point) { return rows_[point].status == Status::excluded; });
    const auto boundary = [&](Index shards) {
      return order.begin() + std::ssize(order) * shards / request_.shard->count;
    };
    return {boundary(request_.shard->number - 1), boundary(request_.shard->number)};
  }

  /// Gives each point its row for the pass, from the folder if it can. With `final`, that row is
  /// the one for the table, so the point's result.json must match it.
  void settle(const std::vector<Index>& points, const Pass& pass, bool final) {
    const auto accept = [&](Index point, Row row) {
      row.engine = pass.engine;
      row.reason = join(split(row.reason, '\n'), "; ");
      rows_[point] = std::move(row);
      apply_constraints(point, Status::infeasible,
                        pass.engine == request_.confirm.value_or(pass.engine));
    };
    std::vector<Index> missing;
    for (const Index point : points) {
      if (rows_[point].status == Status::excluded) continue;
      if (std::optional<Row> row = folder_->find(point, pass, final)) {
        accept(point, std::move(*row));
      } else {
        folder_->require_writable(point);
        missing.push_back(point);
      }
    }
    if (!missing.empty()) compute(missing, pass, accept);
  }

  void compute(const std::vector<Index>& points, const Pass& pass,
               const std::function<void(Index, Row)>& accept) {
    Evaluator evaluator(request_, space_, files_, pass, timed_);
    Progress progress(fmt::format("{} points", name_of(pass.engine)), std::ssize(points));
    Index finished = 0;
    const auto take = [&](Index job, const Reply& reply) {
      const Status lost =
          reply.kind == Reply::Kind::timed_out ? Status::timed_out : Status::crashed;
      Answer answer = reply.kind == Reply::Kind::answered ? decode_answer(reply.text)
                                                          : Answer{{lost, reply.text}};
      folder_->store(points[job], pass, answer.row, answer.result);
      accept(points[job], std::move(answer.row));
      computed_.insert(points[job]);
      progress.update(++finished);
    };
    run_in_workers(
        std::ssize(points), workers(), request_.timeout_s,
        [&](Index job) { return evaluator.evaluate(points[job]); }, take);
  }

  /// Screening cannot tell how near the front such a point is.
  bool lacks_an_objective(const Row& row) const {
    const auto lacks = [&](const Objective& objective) { return !row.metric(objective.name); };
    return row.status == Status::ok && std::ranges::any_of(objectives_, lacks);
  }

  /// Returns the points that ran again. One that then fails no longer hides those that it beat, so
  /// this repeats until the screened front holds nothing new.
  std::vector<Index> confirm_front(const std::vector<Index>& points, const Pass& screening) {
    const Pass pass{request_.confirm.value_or(screening.engine), has_inputs()};
    std::vector<Row> screened = rows_;
    std::vector<Index> confirmed;
    for (std::vector<Index> next;; next.clear()) {
      const std::vector<Index> near =
          near_front(screened, points, objectives_, request_.margin.value_or(kDefaultMargin));
      const std::set<Index> wanted(near.begin(), near.end());
      for (const Index point : points) {
        if (rows_[point].engine == pass.engine) continue;
        if (wanted.contains(point) || lacks_an_objective(rows_[point])) next.push_back(point);
      }
      if (next.empty()) break;
      settle(next, pass, true);
      for (const Index point : next) screened[point].status = rows_[point].status;
      confirmed.insert(confirmed.end(), next.begin(), next.end());
    }
    // An earlier sweep may have left its confirmed result at a point that is now only screened.
    std::vector<Index> others = points;
    std::erase_if(others, [&](Index point) {
      const Row& row = rows_[point];
      return row.engine == pass.engine || row.metrics.empty();
    });
    settle(others, screening, true);
    return confirmed;
  }

  Json description() const {
    Json json{{"points", space_.size()},
              {"engine", std::string(name_of(first_.engine))},
              {"sampling", std::string(kSamplingNames.at(static_cast<int>(request_.sampling)))},
              {"varied", Json::array()},
              {"constraints", request_.constraints},
              {"objectives", Json::array()}};
    if (request_.confirm) json["confirm"] = std::string(name_of(*request_.confirm));
    for (const Key& key : space_.keys()) json["varied"].push_back(key.name);
    for (const Objective& objective : objectives_) {
      json["objectives"].push_back(
          Json{{"name", objective.name}, {"goal", objective.maximise ? "max" : "min"}});
    }
    return json;
  }

  std::string heading(const std::vector<Index>& points) const {
    const auto reused = std::ranges::count_if(points, [&](Index point) {
      return rows_[point].status != Status::excluded && !computed_.contains(point);
    });
    std::string engines = fmt::format("{} engine", name_of(first_.engine));
    if (request_.confirm && is_whole()) {
      engines += fmt::format(", {} confirmed by {}",
                             std::ranges::count(rows_, *request_.confirm, &Row::engine),
                             name_of(*request_.confirm));
    }
    return fmt::format("{}, {}; {} run now, {} reused\n{}",
                       report::counted(std::ssize(points), "point"), engines, computed_.size(),
                       reused, status_text(rows_, points));
  }

  void log_notes() const {
    std::set<std::string> notes;
    for (const Row& row : rows_) {
      for (const std::string& note : row.notes) {
        if (notes.size() < kMostNotes && notes.insert(note).second) log_note(note);
      }
    }
    for (const Objective& objective : objectives_) {
      const auto lacking = std::ranges::count_if(rows_, [&](const Row& row) {
        return row.status == Status::ok && !row.metric(objective.name);
      });
      if (lacking == 0) continue;
      log_note(fmt::format("{} gave no {}, and cannot be on the front",
                           report::counted(lacking, "point"), objective.name));
    }
  }

  const Request& request_;
  const TimedEngine& timed_;
  JobFiles files_;
  Space space_;
  RunRequest first_;  ///< all points have the same kinds of data as this one
  std::vector<Constraint> constraints_;
  std::vector<Objective> objectives_;
  std::vector<Row> rows_;
  std::unique_ptr<Sources> sources_;
  std::unique_ptr<Folder> folder_;
  std::set<Index> computed_;
};

}  // namespace

Outcome run(const Request& request, const TimedEngine& timed) {
  return Sweep(request, timed).finish();
}

}  // namespace acim::study::sweep
