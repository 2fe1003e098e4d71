#pragma once

#include <cstdint>
#include <memory>
#include <span>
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
  /// The column sum at the ADC's full scale, in units of one weight step times one input step.
  double adc_range = 0;
  const config::AnalogConfig* config = nullptr;  ///< the layer's; needed only while programming
};

/// Names firings for the random numbers: `count` steps of one sample of the data set.
struct Firings {
  Index sample = 0;
  Index first_step = 0;
  Index count = 1;
  Index step_stride = 1;
};

/// What firings did that depends on their values.
struct Activity {
  Index saturations = 0;
  Index retry_rounds = 0;  ///< ADC rounds beyond those of firing_time

  Activity& operator+=(const Activity& other);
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

  struct State;
  explicit ProgrammedRegion(std::shared_ptr<const State> state) : state_(std::move(state)) {}

 private:
  std::shared_ptr<const State> state_;
};

/// Programs all regions of one array. `array` is the mapper's number for it.
std::vector<ProgrammedRegion> program_array(int array, std::span<const RegionLayout> regions,
                                            const Instance& instance);

/// Watches the column sums that calibration inputs give a region, and picks its ADC range.
class RangeFinder {
 public:
  explicit RangeFinder(const RegionLayout& layout);
  RangeFinder(RangeFinder&&) noexcept;
  ~RangeFinder();

  /// Safe to call from several threads; the order of calls does not matter.
  void observe(Index firings, const std::uint8_t* inputs, Index pitch);
  /// The range for regions that are to share one, such as a layer's replicas.
  static double choose(std::span<const RangeFinder* const> finders);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace acim::analog
