// The scaling of drawn weights, for the topics that may be left to do it.
#pragma once

#include <functional>

#include "common.hpp"
#include "echolift/models/expansions/links.hpp"

namespace echolift::bindings {

/// Takes a `Scaling` of expansions/reservoir/radius.py, with the GIL held. The function needs no
/// GIL. It scales the weights, and returns a view of them that lasts as long as the function does.
template <class T>
std::function<SparseRows<T>()> to_scaling(py::handle scaling);

}  // namespace echolift::bindings
