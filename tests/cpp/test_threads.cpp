#include <thread>

#include "check.hpp"
#include "echolift/core/threads.hpp"

using namespace echolift;
using namespace std::chrono_literals;

bool busy() { return true; }
bool idle() { return false; }

int main() {
  // Only short work avoids a crowd.
  CHECK(Crowding().advises_working_alone(true, busy));
  CHECK(!Crowding().advises_working_alone(false, busy));
  CHECK(!Crowding().advises_working_alone(true, idle));

  // A long wait counts against helpers only if they did nothing, and is forgotten in time.
  for (const bool helped : {false, true}) {
    Crowding crowding;
    crowding.begin_wait();
    std::this_thread::sleep_for(20ms);
    crowding.end_wait(helped);
    CHECK(crowding.advises_working_alone(false, idle) == !helped);
    std::this_thread::sleep_for(100ms);
    CHECK(!crowding.advises_working_alone(false, idle));
  }

  // Alone or not, every part runs once.
  for (const double work : {1.0, 1e9}) {
    std::vector<std::atomic<int>> counts(37);
    parallel_for({size_of(counts), work}, [&](Index part) { ++counts[part]; });
    for (const auto& count : counts) CHECK(count == 1);
  }
}
