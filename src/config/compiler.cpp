#include "acim/config/compiler.hpp"

namespace acim::config {

using enum Stage;

void MapperConfig::describe(Fields& fields) {
  fields.choice({"objective", compile, "",
                 "What the mapping makes least: the interval between samples, the first sample's "
                 "latency, or its energy; plain is one copy of each block, in an array of its own"},
                objective, {"throughput", "latency", "energy", "plain"});
  fields.choice({"weights_on", compile, "",
                 "What multiplies by constant weights; auto is the analog arrays, and the digital "
                 "tiles for what those cannot hold"},
                weights_on, kUnitNames);
  fields.flag({"replicate", compile, "", "Copy slow layers, so that the copies share their pixels",
               Affects::mapping},
              replicate);
  fields.number({"max_replicas", compile, "", "Most copies of a layer", Affects::mapping},
                &max_replicas, {1, 1 << 20});
  fields.flag(
      {"pack_pixels", compile, "", "Compute several output pixels in one firing", Affects::mapping},
      pack_pixels);
  fields.number(
      {"max_pixels", compile, "pixels", "Most output pixels in one firing", Affects::mapping},
      &max_pixels, {1, 1 << 20});
  fields.flag({"share_arrays", compile, "", "Let several tasks' weights lie in one array",
               Affects::mapping},
              share_arrays);
  fields.number({"max_phases", compile, "",
                 "Most phases, which take turns on the tiles and reuse their SRAM; unset, one with "
                 "your own firmware",
                 Affects::mapping},
                &max_phases, {1, 1 << 20});
  fields.number({"tolerance", compile, "",
                 "The share by which a mapping may be slower than the best, if it is smaller",
                 Affects::mapping},
                &tolerance, {0, 10});
  fields.number(
      {"placement_seed", compile, "", "Seed of the search for each task's tile", Affects::mapping},
      &placement_seed, {0, 1e15});
}

void LayerMapping::describe(Fields& fields) {
  fields.choice({"unit", compile, "", "What computes the layer, if it is a product"}, unit,
                kUnitNames);
  fields.number({"rows", compile, "", "Terms of the reduction in each of the layer's K shards"},
                &rows, {1, 1 << 30});
  fields.number({"columns", compile, "", "Output channels in each of the layer's N shards"},
                &columns, {1, 1 << 30});
  fields.number({"pixels", compile, "pixels", "Output pixels in each of the layer's steps"},
                &pixels, {1, 1 << 20});
  fields.number({"replicas", compile, "", "Copies of the layer"}, &replicas, {1, 1 << 20});
  fields.text({"tiles", compile, "", "The tiles that the layer may use, as \"tile_0_0 tile_1_0\""},
              tiles);
  fields.flag({"on_host", compile, "", "Run the layer on the host's processor"}, on_host);
}

}  // namespace acim::config
