// Drawn weights, and their scaling once a run is about to begin.
#include "check.hpp"
#include "echolift/models/expansions/deferred.hpp"
#include "echolift/models/expansions/layered.hpp"
#include "echolift/models/expansions/wiring.hpp"

using namespace echolift;

namespace {

const SeedWords kSeed = {42, 0, 0, 0};

void the_first_number_is_numpys() {
  CHECK(Random(kSeed).signed_uniform() == 2 * 0.7739560485559633 - 1);
}

void links_are_distinct_and_even(Index n, Index bundle, Index total) {
  Progress silent;
  const DrawnLinks links = draw_links(kSeed, nullptr, n, bundle, total, silent);
  SparseRows<double>{const_view(links.starts), const_view(links.columns), const_view(links.values)}
      .check(n);
  const Vector<Index> counts = links.starts.tail(n) - links.starts.head(n);
  CHECK(counts.maxCoeff() - counts.minCoeff() <= 1 && (bundle > 1 || counts.sum() == total));
  for (Index i = 0; i < n; ++i) {
    const Index* first = links.columns.data() + links.starts[i];
    CHECK(std::adjacent_find(first, first + counts[i], std::greater_equal<>()) ==
          first + counts[i]);
  }
}

void each_input_reaches_its_share() {
  Progress silent;
  const Matrix<double> rows = draw_rows(kSeed, nullptr, 50, {1, 3}, 20, silent);
  CHECK(((rows.array() != 0).rowwise().count() == 20).all());
  CHECK(rows.row(0).cwiseAbs().maxCoeff() < 1 && rows.row(1).cwiseAbs().maxCoeff() > 1);
}

void a_deferred_layer_is_scaled_once_and_before_it_runs() {
  constexpr Index kUnits = 60;
  Progress silent;
  const DrawnLinks links = draw_links(kSeed, nullptr, kUnits, 1, 10 * kUnits, silent);
  Vector<double> values = links.values;
  const Vector<double> bias = Vector<double>::Zero(kUnits);
  const SparseRows<double> w{const_view(links.starts), const_view(links.columns),
                             const_view(values)};
  const auto compiled = [&] {
    return std::make_shared<Reservoir<double>>(
        Links<double>(w, {nullptr, kUnits, 0}, const_view(bias)),
        ReservoirSettings<double>{Activation::identity});
  };
  int n_made = 0;
  const auto deferred = std::make_shared<Deferred<double>>(*compiled(), [&] {
    scale_to_radius<double>({w.starts, w.columns, const_view(links.values)}, 0.8,
                            RadiusMeasure::exact, {values.data(), values.size()}, Lapack{}, silent);
    return ++n_made, compiled();
  });
  const Layered<double> whole(0, {{deferred}});
  CHECK(refuses([&] { whole.cursor(false); }));
  whole.complete(), whole.complete();
  CHECK(n_made == 1);
  CHECK(std::abs(RadiusSearch(whole, silent).run(1e9).value - 0.8) < 1e-9);
}

}  // namespace

int main() {
  the_first_number_is_numpys();
  for (const Index bundle : {1, 16}) {
    for (const Index n : {1, 5, 33, 200}) {
      const Index most = n * ceil_div(n, bundle);
      for (const Index total : {Index(0), most / 17, most / 2, most}) {
        links_are_distinct_and_even(n, bundle, total);
      }
    }
  }
  links_are_distinct_and_even(12'000, 1, 30'000);
  each_input_reaches_its_share();
  a_deferred_layer_is_scaled_once_and_before_it_runs();
}
