// Scaling drawn weights to a radius, which wiring.cpp does at once and dynamics.cpp defers.
#pragma once

#include <functional>

#include "common.hpp"
#include "echolift/models/expansions/links.hpp"

namespace echolift::bindings {

/// Takes a `RadiusScaling` of expansions/reservoir, with the GIL held. The function needs no
/// GIL. It scales the weights, and returns a view of them that lasts as long as the function does.
template <class T>
std::function<SparseRows<T>()> to_scaling(py::handle scaling);

}  // namespace echolift::bindings
