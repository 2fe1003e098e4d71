#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "acim/base/integers.hpp"
#include "acim/config/analog.hpp"

namespace acim::analog {

/// Which chip this is: the seed picks its device errors, and an ideal one has none.
struct Instance {
  std::uint64_t seed = 0;
  bool ideal = false;
};

/// A rectangle of an array that holds one block of weights.
struct RegionLayout {
  int first_row = 0;
  int first_column = 0;  ///< columns count weights, not cells
  int rows = 0;
  int columns = 0;
  std::span<const std::int8_t> weights;  ///< [rows][columns]
  /// [rows][columns], zero where the mapping leaves a cell empty; no mask means that it leaves
  /// none.
  std::span<const std::uint8_t> used;
  int input_zero_point = 0;
  /// The column sum at the ADC's full scale, in cell levels times input levels: one weight step
  /// times one input step, unless they are sliced. An ideal chip needs none.
  double adc_range = 0;
  const config::AnalogConfig* config = nullptr;  ///< the layer's; needed only while programming
  /// Whether weights and codes are levels within the layer's precision, as the compiler makes them.
  /// Otherwise they span 8 bits, and a real chip's region scales and rounds them to its own.
  bool levels_fit = true;
};

/// The codes that a region's rows can carry.
Range input_codes(const RegionLayout& layout);

/// Names firings for the random numbers: `count` steps of one sample of the data set.
struct Firings {
  Index sample = 0;
  Index first_step = 0;
  Index count = 1;
  Index step_stride = 1;

  Index step(Index firing) const { return first_step + firing * step_stride; }
};

/// What firings did that depends on their values.
struct Activity {
  Index saturations = 0;
  Index retry_rounds = 0;  ///< ADC rounds beyond those of firing_time
  Index retry_conversions = 0;
  /// Over all phases and cells, the row's share of full drive times the cell's conductance. Times
  /// the read voltage squared and a phase's length, it is the energy that the cells take.
  Index driven_us = 0;
  /// The largest sum that reached an ADC, over the ADC's range; the greater of two when added.
  /// Zero on an ideal chip, which forms no such sums.
  double range_used = 0;

  Activity& operator+=(const Activity& other);
  bool operator==(const Activity&) const = default;
};

/// What writing the weights took.
struct ProgrammingCost {
  Index cells = 0;
  Index pulses = 0;   ///< over all cells; a verifying read follows each
  double time_s = 0;  ///< the regions of an array are written in turn
  double energy_j = 0;

  ProgrammingCost& operator+=(const ProgrammingCost& other);
};

/// The faults that remain in use once spare columns have replaced the worst.
struct Health {
  Index stuck_off_cells = 0;
  Index stuck_on_cells = 0;
  Index dead_rows = 0;
  Index dead_columns = 0;
  Index remapped_columns = 0;
  Index unverified_cells = 0;  ///< still beyond write.tolerance after write.max_attempts

  Health& operator+=(const Health& other);
};

/// What an array presents to its ADCs: each column's sum in each phase of some firings.
class ColumnSums {
 public:
  ColumnSums();
  ColumnSums(ColumnSums&&) noexcept;
  ColumnSums& operator=(ColumnSums&&) noexcept;
  ~ColumnSums();

  struct Storage;
  Storage& storage() const { return *storage_; }

 private:
  std::unique_ptr<Storage> storage_;
};

/// A region's conductances and converters. Cheap to copy, and safe to share among threads. Results
/// do not depend on how firings are grouped into calls, nor on the instruction set.
class ProgrammedRegion {
 public:
  /// The array's part. Each firing has `rows` input codes; firings start `pitch` codes apart.
  void sense(const Firings& firings, const std::uint8_t* inputs, Index pitch,
             ColumnSums& sums) const;
  /// The ADCs' part, with the shift and add: each column's estimate of the sum over rows of
  /// (input - zero point) * weight is added to `totals`, where firings start `pitch` apart.
  void convert(const ColumnSums& sums, std::int32_t* totals, Index pitch, Activity& activity) const;
  /// Both, in blocks that stay in cache.
  void fire(const Firings& firings, const std::uint8_t* inputs, Index input_pitch,
            std::int32_t* totals, Index total_pitch, Activity& activity) const;

  const ProgrammingCost& programming_cost() const;
  const Health& health() const;

  struct State;
  explicit ProgrammedRegion(std::shared_ptr<const State> state) : state_(std::move(state)) {}

 private:
  std::shared_ptr<const State> state_;
};

/// Programs all regions of one array. `array` is the mapper's number for it.
std::vector<ProgrammedRegion> program_array(int array, std::span<const RegionLayout> regions,
                                            const Instance& instance);

/// One phase of one firing as a circuit.
struct Netlist {
  std::string spice;               ///< prints each column's current as i(vsense_CROSSBAR_COLUMN)
  std::vector<double> currents_a;  ///< what we solve those to be, in the same order
};

/// The array as programmed, while region `fired` is driven with `inputs`. Needs linear cells.
Netlist export_netlist(int array, std::span<const RegionLayout> regions, const Instance& instance,
                       int fired, std::span<const std::uint8_t> inputs, int phase);

/// Watches the column sums that calibration inputs give a region, and picks its ADC range.
class RangeFinder {
 public:
  explicit RangeFinder(const RegionLayout& layout);
  RangeFinder(RangeFinder&&) noexcept;
  ~RangeFinder();

  /// Safe to call from several threads; the order of calls does not matter.
  void observe(Index firings, const std::uint8_t* inputs, Index pitch);
  /// The full scale if it has observed nothing.
  double range() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace acim::analog
