#include "compiler/map/plan.hpp"

#include <algorithm>
#include <cmath>

#include "acim/artifact/geometry.hpp"
#include "compiler/map/menu.hpp"
#include "compiler/map/sums.hpp"

namespace acim::compiler {
namespace {

using artifact::Engine;

/// Prices, in tiles: of having one more task, and of a resource that is far from running out.
constexpr double kTaskPrice = 0.01;
constexpr double kLeastPrice = 0.1;
/// A task with more of a tile's SRAM than this is hard to find company for.
constexpr double kBulkyShare = 0.4;
constexpr double kOffGrainFactor = 1.3;
/// Steps of partial sums that the task which adds them holds, as a rule.
constexpr Index kPartialSteps = 3;
/// The cycles of a tile that a header flit is taken to cost, in all the routers that it passes.
constexpr double kHeaderCycles = 8;
/// Short steps make a digital layer load its weights again and again. That costs latency and energy
/// even where the interval has room for it, so it has a price, which grows as the root of the time.
constexpr double kReloadPrice = 0.03;

}  // namespace

Piece Planner::make_piece(const Menu& menu, const Share& share, const Choice& choice,
                          const Draft& draft) const {
  const Menu& origin = menus_[menu.origin];
  const Index pixels = choice.option->cut.pixels;
  const auto tokens_held = [&](int tensor) {
    const auto read = std::ranges::find(origin.stage.reads, tensor, &Read::tensor);
    if (read == origin.stage.reads.end()) {  // partial sums
      const Choice& shards = draft.choices[menu.origin];
      const Index steps = origin.lean ? 1 : shards.partial_steps(draft.interval);
      return steps * shards.option->cut.pixels;
    }
    const Hold& hold = draft.holds[menu.origin][read - origin.stage.reads.begin()];
    const Index packed = (pixels - 1) * read->tokens / (choice.option->steps * pixels);
    return origin.lean ? std::min(std::max(read->tokens, hold.least), hold.least + packed)
                       : std::max(hold.sustained, read->lag.least_tokens + 2 * packed);
  };
  const Index word = chip().sram.word_bytes;
  const Index outbox =
      origin.lean ? 1
                  : std::max<Index>(2, choice.under_way(choice.own_steps(), draft.interval) + 1);
  Index bytes = round_up(outbox * share.result_bytes, word);
  for (const Kept& kept : share.kept)
    bytes += round_up(tokens_held(kept.tensor) * kept.bytes, word);

  Piece piece;
  piece.blocks = share.blocks;
  piece.bulk = share.bulk;
  piece.firings = real(choice.own_steps());
  piece.usage = share.usage.part(real(choice.own_steps()) / real(choice.option->steps));
  double expected = real(bytes + share.constant_bytes);
  for (const Correction& correction : origin.corrections) expected *= correction.at(draft.interval);
  piece.bytes = static_cast<Index>(expected);
  return piece;
}

/// The packets and credits of a sample that come with a choice's steps, whatever they carry: each
/// step sends its results, and returns a credit for each stream that it reads.
double Planner::count_messages(const Menu& menu, const Choice& choice, const Draft& draft) const {
  const Option& option = *choice.option;
  const double steps = real(option.steps * option.slices);
  const double own = steps * real(option.shards * (1 + std::ssize(option.first.kept)));
  if (option.shards == 1) return own;
  // A replica receives and buffers every token. So sums that are too much for one tile's port or
  // SRAM are split by channel, and then take one position a step.
  const Index held = menu.lean ? 1 : choice.partial_steps(draft.interval);
  const double parts =
      std::ceil(real(option.shards) *
                std::max(option.first.usage.cycles[Usage::send] / draft.interval,
                         real(held * option.first.result_bytes) / real(chip().sram.bytes)));
  const double sum_steps = parts > 1 ? parts * steps * real(option.cut.pixels) : steps;
  return own + sum_steps * real(option.shards + std::ssize(menu.stage.reads));
}

/// What a choice takes of the chip, or infinity if one of its tasks fits no node.
double Planner::price(const Menu& menu, const Choice& choice, const Draft& draft) const {
  const Option& option = *choice.option;
  Piece piece = make_piece(menu, option.first, choice, draft);
  piece.firings *= real(menu.members);
  piece.bytes *= menu.members;
  const int node = menu.typical_node();
  if (piece.bytes > artifact::sram_bytes(chip(), node) ||
      piece.usage.busiest() * real(menu.members) > draft.interval ||
      piece.firings * real(option.array_cycles) > draft.interval ||
      merge_cycles(menu.stage, option, chip().noc) > draft.interval) {
    return kForever;
  }
  Footprint size = Footprint::of(piece, chip(), draft.interval);
  const double bulk = node < chip().tiles() ? std::max(0.0, size.bytes - kBulkyShare) : 0;
  double factor = real(option.slices * option.shards * choice.replicas);
  if (size.cells > draft.grain.cells) factor *= kOffGrainFactor;
  if (piece.firings * step_time(option) > draft.grain.time * draft.interval) {
    factor *= kOffGrainFactor;
  }
  if (chip().mapper.share_arrays) size.cells *= option.fill;
  if (option.shards > 1) {
    const double result_bytes = real(option.first.result_bytes);
    size.bytes +=
        (kPartialSteps / real(choice.replicas) + 1) * result_bytes / real(chip().sram.bytes);
    size.digital_time += 2 * piece.usage.cycles[Usage::send] / draft.interval;
  }
  double each = bulk * bulk + kTaskPrice;
  if (menu.stage.engine == Engine::systolic) {
    size.digital_time += piece.usage.cycles[Usage::dram] * chip().digital_tiles() / draft.interval;
    if (draft.grain.whole_width && !menu.lean)
      each += kReloadPrice * std::sqrt(systolic_cycles(option) / menu.least_systolic_cycles);
  }
  each += size.dot(draft.prices);
  constexpr double kLastResort = 1e6;
  const double headers = real(menu.members * chip().noc.flits_for(0)) * kHeaderCycles *
                         count_messages(menu, choice, draft) / draft.interval;
  return (each * factor + headers) *
         (draft.grain.whole_width && !option.whole_width ? kLastResort : 1);
}

std::optional<Planner::Choice> Planner::choose(const Menu& menu, const Draft& draft) const {
  std::optional<Choice> best;
  double least = kForever;
  const double time = draft.interval * (menu.stage.engine == Engine::ace ? draft.grain.time : 1);
  const auto limit = draft.most_shards.find(&menu);
  for (const Option& option : menu.options) {
    if (limit != draft.most_shards.end() && option.shards > limit->second) continue;
    const auto too_many_tasks = [&](Index replicas) {
      return kTaskPrice * real(option.slices * option.shards * replicas) >= least;
    };
    if (too_many_tasks(1)) continue;
    const double own_steps =
        std::clamp(time / (step_time(option) * real(menu.members)), 1.0, real(option.steps));
    const Choice choice{&option, std::clamp(ceil_div(option.steps, static_cast<Index>(own_steps)),
                                            menu.replicas.first, menu.replicas.end - 1)};
    if (too_many_tasks(choice.replicas)) continue;
    if (const double cost = price(menu, choice, draft); cost < least) {
      least = cost;
      best = choice;
    }
  }
  return best;
}

/// Chooses for every stage, and then revises the holds and prices in the light of those choices.
bool Planner::choose_all(Draft& draft) {
  draft.choices.clear();
  std::vector<Pace>& paces = draft.plan.paces;
  paces.clear();
  for (const Menu& menu : menus_) {
    const auto choice =
        menu.leader == menu.origin ? choose(menu, draft) : draft.choices[menu.leader];
    misfit_ = choice ? nullptr : &menu.stage;
    if (!choice) return false;
    draft.choices.push_back(*choice);
    const Option& option = *choice->option;
    const double sums = option.shards > 1 ? kTransportCycles : 0;
    const Index copies = choice->replicas * (menu.stage.engine == Engine::simd ? 1 : option.slices);
    paces.push_back({option.cut.pixels, real(copies), (choice->latency() + sums) / draft.interval,
                     option.shards > 1});
  }
  draft.holds = estimate_holds(dataflow_, paces);

  Footprint total;
  for (const Menu& menu : menus_) {
    const Choice& choice = draft.choices[menu.origin];
    if (menu.leader != menu.origin || menu.stage.engine == Engine::dma) continue;
    const Piece piece = make_piece(menu, choice.option->first, choice, draft);
    total += Footprint::of(piece, chip(), draft.interval)
                 .times(real(choice.option->slices * choice.option->shards * choice.replicas));
  }
  const auto scarcity = [&](double taken) {
    const double share = taken / std::max(total.largest(), kTaskPrice);
    return kLeastPrice + share * share;
  };
  draft.prices = {scarcity(total.array_time), scarcity(total.cells), scarcity(total.bytes),
                  scarcity(total.digital_time)};
  return true;
}

Planner::Detail& Planner::detail(Menu& menu, const Choice& choice) {
  std::unique_ptr<Detail>& known = menu.details[choice.option];
  if (known) return *known;
  known = std::make_unique<Detail>();
  const Stage& stage = menu.stage;
  const Option& option = *choice.option;
  known->shares = make_shares(dataflow_, stage, option);
  if (option.shards == 1) return *known;
  for (Index shard = 0; shard < option.shards; ++shard) {
    known->partials.push_back(dataflow_.add_stream(fmt::format("{}/k{}", stage.name, shard),
                                                   DType::i32, {stage.positions(), stage.width()},
                                                   stage.width()));
  }
  for (Stage& sum : make_sums(dataflow_, stage, known->partials)) {
    std::vector<Option> options = list_options(dataflow_, sum, &option.cut);
    known->sums.push_back({std::move(sum), menu.origin, std::move(options), menu.origin});
    known->sums.back().allowed = menu.allowed;
    known->sums.back().replicas.end = menu.replicas.end;
  }
  return *known;
}

bool Planner::add_tasks(Menu& menu, const Choice& choice, Draft& draft) {
  Plan& plan = draft.plan;
  Detail& found = detail(menu, choice);
  const bool follows = menu.leader != menu.origin;
  int position = follows ? draft.first_piece[menu.leader] : static_cast<int>(plan.pieces.size());
  for (const Share& share : found.shares) {
    Piece piece = make_piece(menu, share, choice, draft);
    piece.allowed = menu.allowed;
    for (const Kept& kept : share.kept) {
      if (menu.stage.engine != Engine::simd) break;
      const bool aligned =
          dataflow_.program.flows[kept.tensor].token_elements == menu.stage.width();
      for (const auto& [writer, columns] : draft.writers[kept.tensor]) {
        if (!aligned || !overlap(columns, share.columns).empty()) piece.sources.push_back(writer);
      }
    }
    const int output = found.partials.empty() ? menu.stage.output : found.partials[share.shard];
    for (Index replica = 0; replica < choice.replicas; ++replica, ++position) {
      plan.tasks.push_back({menu.origin, &menu.stage, choice.option, &share, output, replica,
                            choice.replicas, position, piece.bytes, menus_[menu.origin].lean});
      draft.writers[output].emplace_back(position, share.columns);
      if (!follows) {
        plan.pieces.push_back(piece);
        continue;
      }
      plan.pieces[position].firings += piece.firings;
      plan.pieces[position].usage += piece.usage;
      plan.pieces[position].bytes += piece.bytes;
    }
  }
  return std::ranges::all_of(found.sums, [&](Menu& sum) {
    const std::optional<Choice> chosen = choose(sum, draft);
    return chosen && add_tasks(sum, *chosen, draft);
  });
}

/// Follows the first and the last result of each stage through the dataflow.
double Planner::estimate_latency(const Draft& draft) const {
  struct Output {
    double first = 0;
    double last = 0;
  };
  std::map<int, Output> outputs;
  double latency = 0;
  for (const Menu& menu : menus_) {
    const Choice& choice = draft.choices[menu.origin];
    const double step = choice.latency() / 2;
    const double rest = step_time(*choice.option) * real(choice.own_steps() - 1);
    Output own{step, 0};
    for (const Read& read : menu.stage.reads) {
      const Output& input = outputs[read.tensor];
      const double lead = std::clamp(read.lag.lead, 0.0, 1.0);
      own.first = std::max(own.first, input.first + lead * (input.last - input.first) + step);
      own.last = std::max(own.last, input.last + lead * rest + step);
    }
    own.last = std::max(own.last, own.first + rest);
    latency = std::max(latency, own.last);
    outputs[menu.stage.output] = own;
  }
  return latency;
}

bool Planner::settle_choices(Draft& draft) {
  constexpr Range kRevisions{2, 4};
  // Choices change what their neighbours must hold, so the last ones may no longer fit.
  const auto outgrown = [&](const Menu& menu) {
    return menu.leader == menu.origin && price(menu, draft.choices[menu.origin], draft) == kForever;
  };
  for (int revision = 0; revision < kRevisions.end; ++revision) {
    if (revision >= kRevisions.first && std::ranges::none_of(menus_, outgrown)) break;
    if (!choose_all(draft)) return false;
  }
  return true;
}

std::optional<Plan> Planner::plan(double interval, const Grain& grain) {
  Draft draft;
  // A choice's price only guesses at its partial sums. If they fit nowhere, it takes fewer shards.
  for (bool complete = false; !complete;) {
    auto most_shards = std::move(draft.most_shards);
    draft = idle_draft();
    draft.interval = interval;
    draft.grain = grain;
    draft.most_shards = std::move(most_shards);
    if (!settle_choices(draft)) return std::nullopt;
    complete = true;
    for (Menu& menu : menus_) {
      const Choice& choice = draft.choices[menu.origin];
      draft.first_piece.push_back(static_cast<int>(draft.plan.pieces.size()));
      if (add_tasks(menu, choice, draft)) continue;
      draft.most_shards[&menus_[menu.leader]] = choice.option->shards - 1;
      complete = false;
    }
  }
  for (const Piece& piece : draft.plan.pieces) {
    if (piece.allowed.empty() || piece.allowed.front() < chip().tiles()) {
      draft.plan.total += Footprint::of(piece, chip(), interval);
    }
  }
  draft.plan.latency = estimate_latency(draft);
  return std::move(draft.plan);
}

}  // namespace acim::compiler
