#include "compiler/map/nodes.hpp"

#include <algorithm>
#include <cmath>

#include "acim/artifact/geometry.hpp"

namespace acim::compiler {
namespace {

using perf::Cycles;
using perf::Resource;

/// Of the target interval.
double busy_share(const Node& node, int phase) {
  double most = node.arrays.busiest(phase);
  for (int kind = 0; kind < perf::kResources; ++kind)
    most = std::max(most, node.time[phase].of[kind] * comfortable_shares().of[kind]);
  return most;
}

}  // namespace

Nodes::Nodes(Mapping& mapping)
    : dataflow_(*mapping.dataflow),
      chip_(dataflow_.chip()),
      target_(mapping.target),
      packing_(mapping.packing),
      pieces_(list_pieces(mapping)) {
  packing_.nodes.assign(pieces_.size(), kNone);
  packing_.sites.assign(pieces_.size(), {});
  Cycles weights;
  for (int kind = 0; kind < perf::kResources; ++kind)
    weights.of[kind] =
        is_shared(static_cast<Resource>(kind)) ? 0 : 1 / comfortable_shares().of[kind];
  weights[Resource::array] = 1.0 / chip_.analog.array.count;
  for (const Piece& piece : pieces_) {
    Cycles& time = times_.emplace_back();
    for (int kind = 0; kind < perf::kResources; ++kind)
      time.of[kind] =
          piece.usage.cycles.of[kind] * weights.of[kind] / target_.intervals[piece.stage->phase];
  }
  for (const int tile : chip_.digital_nodes()) at(tile).has_arrays = false;
}

double Nodes::area_of(int piece) const {
  return pieces_[piece].part->cells.area / chip_.analog.array.count;
}

bool Nodes::is_light(int piece) const {
  const Piece& light = pieces_[piece];
  return light.part->blocks.empty() && light.stage->engine != artifact::Engine::systolic &&
         times_[piece].most() < kLightShare &&
         ratio(light.usage.bytes(), chip_.sram.bytes) < kLightShare / 4;
}

Node& Nodes::at(int position) {
  const auto [entry, is_new] =
      nodes_.try_emplace(position, Node{TileArrays(chip_.analog.array, dataflow_.sharing)});
  Node& node = entry->second;
  if (!is_new) return node;
  node.capacity = artifact::sram_bytes(chip_, position);
  node.time.resize(dataflow_.phases());
  node.live_bytes.resize(dataflow_.phases());
  if (position < chip_.tiles()) open_tiles_.push_back(position);
  return node;
}

double Nodes::time_with(const Node& node, int comes, int goes) const {
  const int phase = pieces_[comes == kNone ? goes : comes].stage->phase;
  Cycles time = node.time[phase];
  if (comes != kNone) time.add(times_[comes], 1);
  if (goes != kNone) time.add(times_[goes], -1);
  return time.most();
}

void Nodes::add_live_bytes(int piece, Index sign, std::vector<Index>& phases) const {
  const Piece& held = pieces_[piece];
  phases[held.stage->phase] += sign * held.usage.local_bytes;
  for (const auto& [first, bytes] : held.usage.early_bytes) {
    for (int phase = first; phase <= held.stage->phase; ++phase) phases[phase] += sign * bytes;
  }
}

bool Nodes::has_room(const Node& node, int comes, int goes) const {
  if (comes == kNone) return true;
  const double area = node.area + area_of(comes) - (goes == kNone ? 0 : area_of(goes));
  if (area > 1 + 1e-9 || (!node.has_arrays && !pieces_[comes].part->blocks.empty())) return false;
  Index lasting = node.lasting_bytes + pieces_[comes].usage.lasting_bytes;
  live_ = node.live_bytes;
  add_live_bytes(comes, 1, live_);
  if (goes != kNone) {
    lasting -= pieces_[goes].usage.lasting_bytes;
    add_live_bytes(goes, -1, live_);
  }
  return lasting + std::ranges::max(live_) <= node.capacity;
}

void Nodes::add_tenants(int piece, std::vector<Tenant>& tenants) const {
  const Piece& owner = pieces_[piece];
  const int phase = owner.stage->phase;
  for (const Block& block : owner.part->blocks)
    tenants.push_back({&block,
                       real(owner.usage.steps * block.time.interval) / target_.intervals[phase],
                       phase, piece});
}

void Nodes::note_sites(std::span<const Tenant> tenants) {
  for (const Tenant& tenant : tenants) {
    const std::vector<Block>& blocks = pieces_[tenant.owner].part->blocks;
    packing_.sites[tenant.owner].resize(blocks.size());
    packing_.sites[tenant.owner][tenant.block - blocks.data()] = tenant.site;
  }
}

void Nodes::book(int piece, int position, Index sign) {
  Node& node = at(position);
  node.time[pieces_[piece].stage->phase].add(times_[piece], real(sign));
  node.area += real(sign) * area_of(piece);
  node.lasting_bytes += sign * pieces_[piece].usage.lasting_bytes;
  add_live_bytes(piece, sign, node.live_bytes);
  if (sign < 0) {
    std::erase(node.pieces, piece);
  } else {
    node.pieces.push_back(piece);
    packing_.nodes[piece] = position;
  }
}

bool Nodes::put(int piece, int position, Filling filling) {
  Node& node = at(position);
  if (!has_room(node, piece, kNone)) return false;
  std::vector<Tenant> tenants;
  add_tenants(piece, tenants);
  std::ranges::stable_sort(tenants, std::greater<>(),
                           [](const Tenant& tenant) { return tenant.block->cells(); });
  if (!node.arrays.add(tenants, filling)) return node.area == 0 && squeeze_in(piece, position);
  note_sites(tenants);
  book(piece, position, 1);
  return true;
}

std::optional<Arrangement> Nodes::arrange(const Node& node, int comes, int goes) const {
  Arrangement made{TileArrays(chip_.analog.array, dataflow_.sharing), {}};
  for (const int piece : node.pieces) {
    if (piece != goes) add_tenants(piece, made.tenants);
  }
  if (comes != kNone) add_tenants(comes, made.tenants);
  if (!made.arrays.arrange(made.tenants)) return std::nullopt;
  return made;
}

void Nodes::adopt(Node& node, Arrangement arrangement) {
  node.arrays = std::move(arrangement.arrays);
  note_sites(arrangement.tenants);
}

bool Nodes::squeeze_in(int piece, int position) {
  Node& node = at(position);
  std::optional<Arrangement> arrangement = arrange(node, piece, kNone);
  if (!arrangement) return false;
  adopt(node, std::move(*arrangement));
  book(piece, position, 1);
  return true;
}

void Nodes::sum_up_phase(int phase, const Cycles& all) {
  constexpr double kMuchWork = 0.05;
  constexpr int kSquarings = 5;  // a tile that is a tenth idler than the busiest hardly counts
  const auto share_of = [&](const auto& entry) { return busy_share(entry.second, phase); };
  const auto& busiest = *std::ranges::max_element(nodes_, {}, share_of);
  const double interval =
      std::max({share_of(busiest) * target_.intervals[phase], all[Resource::dram],
                all[Resource::host_link_in], all[Resource::host_link_out], 1.0});
  packing_.intervals.push_back(interval);
  double crowd = 1;
  for (const auto& entry : nodes_) {
    double share = share_of(entry) * target_.intervals[phase] / interval;
    for (int squaring = 0; squaring < kSquarings; ++squaring) share *= share;
    crowd += share;
  }
  for (int root = 0; root < kSquarings; ++root) crowd = std::sqrt(crowd);
  packing_.strain += interval * crowd;
  for (const int piece : busiest.second.pieces) {
    const Stage* stage = pieces_[piece].stage;
    if (stage->phase == phase && times_[piece].most() > kMuchWork / chip_.analog.array.count)
      packing_.busiest_stages.push_back(static_cast<int>(stage - dataflow_.stages.data()));
  }
}

void Nodes::sum_up() {
  std::vector<Cycles> shared(dataflow_.phases());
  for (const Piece& piece : pieces_) shared[piece.stage->phase].add(piece.usage.cycles, 1);
  for (int phase = 0; phase < dataflow_.phases(); ++phase) sum_up_phase(phase, shared[phase]);
  packing_.tiles =
      std::ranges::count_if(open_tiles_, [&](int tile) { return !nodes_.at(tile).pieces.empty(); });
  packing_.fixed_nodes = {chip_.noc.host_terminal(), chip_.noc.dram_terminal()};
  for (std::size_t piece = 0; piece < pieces_.size(); ++piece) {
    if (!pieces_[piece].stage->nodes.empty()) packing_.fixed_nodes.push_back(packing_.nodes[piece]);
  }
}

}  // namespace acim::compiler
