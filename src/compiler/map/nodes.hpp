#pragma once

#include <map>

#include "compiler/map/pieces.hpp"

namespace acim::compiler {

/// In place of a piece or a node.
inline constexpr int kNone = -1;

/// What lies on one node.
struct Node {
  TileArrays arrays;
  Index capacity = 0;
  bool has_arrays = true;
  std::vector<int> pieces{};
  std::vector<perf::Cycles> time{};  ///< for each phase, in shares of its interval
  std::vector<Index> live_bytes{};   ///< for each phase
  Index lasting_bytes = 0;
  double area = 0;

  double load(int phase) const { return std::max(time[phase].most(), arrays.busiest(phase)); }
};

/// A node's blocks laid out afresh.
struct Arrangement {
  TileArrays arrays;
  std::vector<Tenant> tenants;
};

/// The books of a packing: which pieces lie on each node, and what they take of it.
class Nodes {
 public:
  explicit Nodes(Mapping& mapping);

  const std::vector<Piece>& pieces() const { return pieces_; }
  /// In shares of what a node is comfortable with.
  const perf::Cycles& time_of(int piece) const { return times_[piece]; }
  double area_of(int piece) const;
  /// Light work on the lanes belongs beside the tasks that feed it.
  bool is_light(int piece) const;

  /// Opens the node, if it is not open yet.
  Node& at(int position);
  const std::map<int, Node>& open() const { return nodes_; }
  const std::vector<int>& open_tiles() const { return open_tiles_; }

  // These three are about a node if one piece came and another went. Either may be none.
  /// The busiest resource's share, with the arrays evened out.
  double time_with(const Node& node, int comes, int goes) const;
  /// All that can be told without fitting the rectangles.
  bool has_room(const Node& node, int comes, int goes) const;
  std::optional<Arrangement> arrange(const Node& node, int comes, int goes) const;

  /// Adds a piece's blocks to those that lie there, if they fit.
  bool put(int piece, int position, Filling filling);
  /// The same, but the others may move.
  bool squeeze_in(int piece, int position);
  void adopt(Node& node, Arrangement arrangement);
  /// Counts a piece in, or with a sign of -1 out.
  void book(int piece, int position, Index sign);

  /// Writes the intervals and the other totals into the mapping.
  void sum_up();

 private:
  void add_live_bytes(int piece, Index sign, std::vector<Index>& phases) const;
  void add_tenants(int piece, std::vector<Tenant>& tenants) const;
  void note_sites(std::span<const Tenant> tenants);
  void sum_up_phase(int phase, const perf::Cycles& all);

  const Dataflow& dataflow_;
  const config::Chip& chip_;
  const Target& target_;
  Packing& packing_;
  std::vector<Piece> pieces_;
  std::vector<perf::Cycles> times_;
  std::map<int, Node> nodes_;
  std::vector<int> open_tiles_;
  mutable std::vector<Index> live_;
};

/// The share of a tile below which work on the lanes is light.
inline constexpr double kLightShare = 0.3;

}  // namespace acim::compiler
