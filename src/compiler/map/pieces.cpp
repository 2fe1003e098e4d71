#include "compiler/map/pieces.hpp"

#include <algorithm>

namespace acim::compiler {
namespace {

void merge(const Usage& more, Usage& usage) {
  usage.cycles.add(more.cycles, 1);
  usage.steps += more.steps;
  usage.lasting_bytes += more.lasting_bytes;
  usage.local_bytes += more.local_bytes;
  usage.early_bytes.insert(usage.early_bytes.end(), more.early_bytes.begin(),
                           more.early_bytes.end());
}

/// A sum's shards, or else the tasks in the same place among each writer's.
std::vector<int> sources_of(const Mapping& mapping, int position, const Part& part, Index replica) {
  const std::vector<int>& first_piece = mapping.packing.first_piece;
  const Choice& choice = mapping.choices[position];
  const auto piece_of = [&](int stage, Index slice, Index number, Index copy) {
    const Choice& its = mapping.choices[stage];
    const Index each_slice = its.option->tasks / its.option->slices;
    return static_cast<int>(first_piece[stage] + (slice * each_slice + number) * its.replicas +
                            copy);
  };
  std::vector<int> sources;
  for (Index term = part.role.terms.first; term < part.role.terms.end; ++term)
    sources.push_back(piece_of(position, part.role.slice, term, replica));
  if (part.role.is_sum()) return sources;
  for (const Input& input : part.inputs) {
    const int stage = mapping.dataflow->stages[position].reads[input.read].writer;
    const Choice& writer = mapping.choices[stage];
    const Option& written = *writer.option;
    sources.push_back(piece_of(stage, part.role.slice * written.slices / choice.option->slices,
                               written.tasks / written.slices - 1,
                               replica * writer.replicas / choice.replicas));
  }
  return sources;
}

/// Cuts the pieces into runs that each take an equal part of what is scarcest.
void deal_to_chips(const Mapping& mapping, std::vector<Piece>& pieces) {
  const config::Chip& chip = mapping.dataflow->chip();
  const auto size = [&](const Piece& piece) {
    const double time =
        piece.usage.cycles[perf::Resource::array] / mapping.target.intervals[piece.stage->phase];
    return std::max(std::max(time, piece.part->cells.area) / chip.analog.array.count,
                    ratio(piece.usage.bytes(), chip.sram.bytes));
  };
  double all = 0;
  for (const Piece& piece : pieces) all += size(piece);
  for (double before = 0; Piece & piece : pieces) {
    piece.chip =
        std::min(static_cast<int>(before / all * chip.noc.system.chips), chip.noc.system.chips - 1);
    before += size(piece);
  }
}

}  // namespace

std::vector<Piece> list_pieces(Mapping& mapping) {
  const Dataflow& dataflow = *mapping.dataflow;
  std::vector<int>& first_piece = mapping.packing.first_piece;
  first_piece.clear();
  std::vector<Piece> pieces;
  for (int position = 0; position < std::ssize(dataflow.stages); ++position) {
    const Stage& stage = dataflow.stages[position];
    const Choice& choice = mapping.choices[position];
    int piece = stage.leader ? first_piece[*stage.leader] : static_cast<int>(pieces.size());
    first_piece.push_back(piece);
    for (const Part& part : parts_of(dataflow, stage, *choice.option)) {
      for (Index replica = 0; replica < choice.replicas; ++replica, ++piece) {
        Usage usage =
            usage_of(dataflow, mapping.choices, stage, choice, part, choice.turns(replica));
        if (stage.leader) {
          merge(usage, pieces[piece].usage);
        } else {
          pieces.push_back(
              {&stage, &part, std::move(usage), sources_of(mapping, position, part, replica)});
        }
      }
    }
  }
  if (mapping.target.by_chip) deal_to_chips(mapping, pieces);
  return pieces;
}

}  // namespace acim::compiler
