#include "graphmill/onednn.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <filesystem>

#include "runtime/backends/interface.hpp"
#include "tests/support/products.hpp"

namespace gmill::test {
namespace {

constexpr gmill_backend_policy forced = GMILL_BACKEND_WHERE_SUPPORTED;

bool uses_onednn(const Session& session) { return std::ranges::count(session.kernels(), "onednn") > 0; }

// Returns 1 if oneDNN took the product, and otherwise 0.
int check_forced(Dice& dice, auto&& add, const auto& size) {
  Trial trial(dice);
  add(trial, size);
  Session alone(trial.function, 1), shared(trial.function, 3);
  for (Session* session : {&alone, &shared})
    check(gmill_context_set_backend(session->context(), gmill_onednn_backend(), forced));
  const bool threads_agree = trial.check(alone) == trial.check(shared);
  REQUIRE(threads_agree);
  return uses_onednn(alone) ? 1 : 0;
}

// With constant weights.
Trial large_trial(Dice& dice) {
  for (;;) {
    Trial trial(dice);
    add_conv(trial, large_convs()[0]);
    const auto packs = [](const Node& node) { return node.op.name() == "Pack"; };
    if (std::ranges::none_of(trial.function.nodes, packs)) return trial;
  }
}

int64_t thread_count() {
  return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"), std::default_sentinel);
}

}  // namespace

// It leaves weights that are not constant, as a fifth of these are, and products of several matrices.
TEST_CASE("oneDNN, forced, computes convolutions") {
  int taken = 0;
  for_seeds(300, [&](Dice& dice) { taken += check_forced(dice, add_conv, random_conv(dice, dice.one_in(4))); });
  CHECK(taken > 200);
}

TEST_CASE("oneDNN, forced, computes matrix products") {
  int taken = 0;
  for_seeds(150, [&](Dice& dice) { taken += check_forced(dice, add_matmul, random_matmul(dice)); });
  CHECK(taken > 75);
}

TEST_CASE("oneDNN, forced, computes products of many tiles") {
  std::vector<ConvSize> convs = large_convs();
  convs.insert(convs.end(), {{{2, 3, 70, 61}, 40, 1, {{3, 1, 2, 2, 3}, {3, 2, 1, 1, 0}}},
                             {{1, 2, 4, 50, 41}, 48, 2, {{2, 1, 1, 1, 1}, {3, 1, 1, 1, 1}, {1}}},
                             {{1, 2, 9000}, 24, 1, {{3, 2, 2000, 4000, 4000}}},
                             {{1, 2, 100}, 64, 1, {{1, 1, 1, 3000}}},
                             {{1, 500, 3, 3}, 200, 1, std::vector<Window>(2, {3, 1, 1, 1, 1})}});
  std::vector matmuls = large_matmuls();
  matmuls.insert(matmuls.end(), {{{3, 700, 5}, {5, 70}}, {{4, 2100}, {2100, 500}}});
  int taken = 0;
  for_seeds(2, [&](Dice& dice) {
    for (const ConvSize& size : convs) taken += check_forced(dice, add_conv, size);
    for (const auto& shapes : matmuls) taken += check_forced(dice, add_matmul, shapes);
  });
  CHECK(taken > std::ssize(convs) + std::ssize(matmuls));
}

TEST_CASE("A back end starts no threads, can be taken away again, and must be of this version") {
  Dice dice(0);
  Trial trial = large_trial(dice);
  Session session(trial.function, 1);
  const int64_t threads = thread_count();
  check(gmill_context_set_backend(session.context(), gmill_onednn_backend(), forced));
  trial.check(session);
  CHECK(uses_onednn(session));
  CHECK(thread_count() <= threads);

  gmill_backend other = *gmill_onednn_backend();
  other.version = "0.0.0";
  CHECK(gmill_context_set_backend(session.context(), &other, forced) == GMILL_UNSUPPORTED);
  CHECK(uses_onednn(session));

  check(gmill_context_set_backend(session.context(), nullptr, forced));
  trial.check(session);
  CHECK_FALSE(uses_onednn(session));
  CHECK(session.allocations_in_executing == 0);
}

TEST_CASE("A back end that declines leaves the step to our kernels, and one that fails fails the call") {
  Dice dice(0);
  Trial trial = large_trial(dice);
  gmill_backend mock = *gmill_onednn_backend();
  Session session(trial.function, 3);
  SECTION("declining") {
    mock.add_plan = [](void*, const backend::Extent*, const void**, int64_t*) { return GMILL_UNSUPPORTED; };
    check(gmill_context_set_backend(session.context(), &mock, forced));
    trial.check(session);
    CHECK_FALSE(uses_onednn(session));
  }
  SECTION("failing") {
    mock.run = [](const void*, const float*, float*, void*) { return GMILL_OUT_OF_MEMORY; };
    check(gmill_context_set_backend(session.context(), &mock, forced));
    CHECK(failure_of([&] { trial.check(session); }).status() == GMILL_OUT_OF_MEMORY);
  }
}

TEST_CASE("A back end never runs under the real-time guarantee") {
  Dice dice(0);
  Trial trial = large_trial(dice);
  Session session(open_graph(file_of(trial.function, true)));
  trial.check(session);
  check(gmill_context_prepare(session.context(), nullptr, 0, nullptr, 0));
  for (const gmill_backend_policy policy : {forced, GMILL_BACKEND_WHERE_FASTER}) {
    bool holds = false;
    check(gmill_context_set_backend(session.context(), gmill_onednn_backend(), policy));
    check(gmill_context_get_real_time_guarantee(session.context(), nullptr, &holds, nullptr));
    CHECK(holds == (policy != forced));
    CHECK(uses_onednn(session) == !holds);
  }
}

}  // namespace gmill::test
