#include <gmock/gmock.h>

#include <optional>

#include "base/bytes.hpp"
#include "clfit/kernel.hpp"
#include "device/opencl.hpp"
#include "support/findings.hpp"

namespace clfit {
namespace {

using namespace ids;

constexpr const char* structs_source = R"(
  typedef struct __attribute__((packed)) { char tag; int count; } Tally;
  typedef struct { uchar kind; float3 at; Tally tallies[2]; } Item;
  typedef struct { int seed; int room[49]; } Scratch;
  kernel void k(global Item* items, Tally step, global Scratch* scratch) {
    const size_t id = get_global_id(1) * get_global_size(0) + get_global_id(0);
    scratch[id].room[48] += scratch[id].seed++ + step.count;
    items[id].tallies[1].count = scratch[id].room[48] + items[id].at.z;
  })";

struct [[gnu::packed]] Tally {
  char tag;
  int count;
};
CLFIT_STRUCT(Tally, tag, count);

struct Item {
  std::uint8_t kind;
  cl_float3 at;
  std::array<Tally, 2> tallies;
};
CLFIT_STRUCT(Item, kind, at, tallies);

struct Scratch {
  int seed;
  std::array<int, 49> room;
};
CLFIT_STRUCT(Scratch, seed, room);

struct TightItem {
  std::uint8_t kind;
  std::array<float, 3> at;
  std::array<Tally, 2> tallies;
};
CLFIT_STRUCT(TightItem, kind, at, tallies);

struct PaddedTally {
  char tag;
  int count;
};
CLFIT_STRUCT(PaddedTally, tag, count);

struct Linked {
  Linked* next;
};
CLFIT_STRUCT(Linked, next);

TEST(Structs, ArriveWholeAndEachWorkItemGetsItsOwnCopy) {
  const Engine engine({.max_alloc_bytes = 16_KiB});
  std::vector<Item> items(300);
  for (std::size_t index = 0; index < items.size(); ++index) items[index].at.s[2] = static_cast<float>(index);
  Scratch scratch{.seed = 20};
  scratch.room[48] = 300;
  const Launch launch =
      Kernel(engine, structs_source)
          .bind({.global = {15, 20}}, inout(items, y, x), Tally{'t', 4000}, replicate(scratch));
  for (const bool verifies : {false, true}) {
    EXPECT_GT(verifies ? launch.verify().slices : launch.run().slices, 3);
    for (int index = 0; index < 300; ++index) ASSERT_EQ(int{items[index].tallies[1].count}, 4320 + index);
  }
}

TEST(Structs, AMismatchShowsBothLayouts) {
  const Kernel kernel(Engine(), structs_source);
  const auto run = [&](auto item, auto step) {
    std::vector<decltype(item)> items(4);
    kernel.run({.global = {2, 2}}, inout(items), step, replicate(Scratch{}));
  };
  struct Unnamed {
    std::array<char, 40> bytes;
  };
  test::expect_finding("layout-mismatch", {"\"items\"", "at", "cl_float3 at"},
                       [&] { run(TightItem{}, Tally{}); });
  test::expect_finding("layout-mismatch", {"\"step\"", "count", "#pragma pack"},
                       [&] { run(Item{}, PaddedTally{}); });
  test::expect_finding("layout-mismatch", {"48", "40", "cl_float3 at"}, [&] { run(Unnamed{}, Tally{}); });
  test::expect_finding("pointer-in-struct", {"next"}, [&] { run(Linked{}, Tally{}); });
}

constexpr const char* body_source = R"(
  typedef enum { still, moving } State;
  typedef struct { char tag; double mass; } Core;
  typedef struct { State state; Core cores[2]; float grid[2][3]; float4 speed; } Body;
  kernel void k(global Body* bodies, Core extra) {
    global Body* body = bodies + get_global_id(0);
    body->grid[1][2] = body->state + body->cores[1].mass + body->speed.w + extra.mass;
  })";

enum State { still, moving };

template <class Mass>
struct Core {
  char tag;
  Mass mass;
};

template <class Part, class Cell = float>
struct Body {
  State state;
  Part cores[2];
  Cell grid[2][3];
  cl_float4 speed;
};

TEST(Structs, AnAggregateIsComparedWithoutItsNames) {
  const Kernel kernel(Engine(), body_source);
  std::vector<Body<Core<double>>> bodies(5, {moving, {{}, {'b', 20}}, {}, {{0, 0, 0, 300}}});
  kernel.run({.global = {5}}, inout(bodies, x), Core<double>{'e', 4000});
  EXPECT_EQ(bodies.back().grid[1][2], 4321);

  const auto expect_refused = [&](std::initializer_list<std::string> mentions, auto body, auto extra) {
    std::vector<decltype(body)> others(5, body);
    test::expect_finding("layout-mismatch", mentions,
                         [&] { kernel.run({.global = {5}}, inout(others, x), extra); });
  };
  struct Reversed {
    double mass;
    char tag;
  };
  struct Bits {
    char tag : 4;
    char more : 4;
    double mass;
  };
  class Hidden {
    [[maybe_unused]] Core<double> core_{};
  };
  expect_refused({"\"bodies\"", "from byte 16", "long"}, Body<Core<std::int64_t>>{}, Core<double>{});
  expect_refused({"\"bodies\"", "from byte 40", "int ?[6]"}, Body<Core<double>, int>{}, Core<double>{});
  expect_refused({"\"bodies\"", "from byte 8", "CLFIT_STRUCT"}, Body<Hidden>{}, Core<double>{});
  expect_refused({"\"extra\"", "from byte 0"}, bodies[0], Reversed{});
  expect_refused({"\"extra\"", "cannot be seen", "CLFIT_STRUCT"}, bodies[0], Bits{});
  expect_refused({"\"extra\"", "cannot be seen"}, bodies[0], Hidden{});
  test::expect_finding("pointer-in-struct", {"at byte 8"},
                       [&] { kernel.run({.global = {5}}, inout(bodies, x), Core<double*>{}); });
}

TEST(Structs, OffsetsAreThoseThatTheCompilerChose) {
  struct [[gnu::packed]] Packed {
    bool flag;
    double value;
  };
  struct Derived : Core<short> {
    alignas(16) char late = 1;
    Packed packed;
  };
  const auto offsets_in = [](const ElementType& type) {
    std::vector<std::size_t> offsets;
    offsets.reserve(type.fields.size());
    for (const Field& field : type.fields) offsets.push_back(field.offset_bytes);
    return offsets;
  };
  EXPECT_THAT(offsets_in(detail::element_type_of<Packed>()), testing::ElementsAre(0, 1));
  EXPECT_THAT(offsets_in(detail::element_type_of<Derived>()), testing::ElementsAre(0, 16, 17));
  EXPECT_THAT(offsets_in(detail::element_type_of<std::pair<char, int>>()), testing::ElementsAre(0, 4));
  EXPECT_EQ(detail::element_type_of<Core<float[2047]>>().fields.at(1).shape.at(0), 2047);
  EXPECT_EQ(detail::element_type_of<Core<std::optional<int>>>().kind, TypeKind::opaque);
}

}  // namespace
}  // namespace clfit
