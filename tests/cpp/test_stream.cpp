// Eigen allocates with malloc, and asserts if this forbids it. The rest goes through operator new.
#define EIGEN_RUNTIME_NO_MALLOC

// GCC mistakes the replaced operators below for a mismatched pair once it has inlined one.
#pragma GCC diagnostic ignored "-Wmismatched-new-delete"

#include "check.hpp"
#include "echolift/models/expansions/reservoir.hpp"
#include "echolift/models/readouts/rls.hpp"
#include "echolift/models/temporal/stream.hpp"

using namespace echolift;

namespace {

std::atomic<long> allocations{0};

void* counted(std::size_t size, std::size_t alignment) {
  ++allocations;
  return std::aligned_alloc(alignment, round_up(size + 1, alignment));
}

/// Returns the outputs of a stream that learns `step` rows at a time.
Matrix<double> learn(Index step, Index delay, bool feedback) {
  constexpr Index kUnits = 130, kRows = 80;
  std::srand(1);
  const Matrix<double> W = 0.1 * Matrix<double>::Random(kUnits, kUnits),
                       W_in = Matrix<double>::Random(kUnits, 1 + feedback),
                       X = Matrix<double>::Random(kRows, 1), y = Matrix<double>::Random(kRows, 1);
  const Vector<double> bias = Vector<double>::Random(kUnits);
  const Reservoir<double> reservoir(const_view(W), const_view(W_in), const_view(bias),
                                    {Activation::tanh, 0.5, 0});
  const FeatureLayout layout{kUnits, false, 1};
  RlsStorage storage(layout.width(), 1, 1);
  Rls learner({1, 0.9, true}, storage.state());
  Matrix<double> history = Matrix<double>::Zero(delay + 33, layout.width() + 1), out(kRows, 1);
  double state[kUnits] = {}, fed_back = 0;
  Index clock[kClockSize] = {};
  const Watch watch({1, 1});
  Vector<double> watched = Vector<double>::Zero(watch.size());
  Stream<double> stream(reservoir, learner, {layout, Activation::identity, feedback, delay, &watch},
                        {{state, kUnits},
                         {&fed_back, 1},
                         view(history),
                         {clock, kClockSize},
                         {watched.data(), watch.size()}});

  Progress silent;
  const long before = allocations;
  Eigen::internal::set_is_malloc_allowed(false);
  for (Index row = 0; row < kRows; row += step) {
    CHECK(stream.run(row_of(X, row), row_of(y, row), step, row_of(out, row), silent).fault ==
          StreamFault::none);
  }
  CHECK(stream.teach(y.data(), delay) == StreamFault::none);
  Eigen::internal::set_is_malloc_allowed(true);
  CHECK(before > 0 && allocations == before && clock[0] == kRows);
  CHECK(refuses([&] { stream.teach(y.data(), delay + 1); }));
  return out;
}

}  // namespace

void* operator new(std::size_t size) { return counted(size, alignof(std::max_align_t)); }
void* operator new(std::size_t size, std::align_val_t at) { return counted(size, std::size_t(at)); }
void operator delete(void* p) noexcept { std::free(p); }
void operator delete(void* p, std::size_t) noexcept { std::free(p); }
void operator delete(void* p, std::align_val_t) noexcept { std::free(p); }

int main() {
  for (const Index delay : {0, 3}) {
    for (const bool feedback : {false, true}) {
      CHECK((learn(1, delay, feedback) - learn(40, delay, feedback)).norm() < 1e-9);
    }
  }
}
