#pragma once

#include "acim/artifact/product.hpp"

/// The resource model: what a program's tasks cost each resource of a chip. The mapper, the printed
/// bounds, the simulated chip and the estimate all ask here.
namespace acim::perf {

using artifact::Blocking;
using artifact::Buffer;
using artifact::BufferRef;
using artifact::Demand;
using artifact::Engine;
using artifact::Extents;
using artifact::Flow;
using artifact::Home;
using artifact::Product;
using artifact::Program;
using artifact::Region;
using artifact::Room;
using artifact::Scatter;
using artifact::Section;
using artifact::Spread;
using artifact::Stride;
using artifact::Task;
using artifact::Window;
using artifact::Wiring;

constexpr double real(Index count) { return static_cast<double>(count); }

}  // namespace acim::perf
