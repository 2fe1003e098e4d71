#pragma once

#include <optional>

#include "compiler/map/emit.hpp"

namespace acim::compiler {

/// Gives every buffer, outbox and constant its address, reusing what is not live in a phase. Each
/// has at least the size that it was packed with, and each node's spare SRAM deepens its buffers
/// towards those that would ride out every wait at `interval`, a share of the target's.
std::optional<Shortfall> allocate(const Mapping& mapping, Emitted& emitted, double interval);

}  // namespace acim::compiler
