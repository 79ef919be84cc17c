// Graph files that are damaged, or that a later release wrote.
#include <catch2/catch_test_macros.hpp>
#include <cstring>
#include <map>

#include "graph_generated.h"
#include "runtime/file/header.hpp"
#include "runtime/ops/conv.hpp"
#include "runtime/ops/matmul.hpp"
#include "runtime/ops/movement.hpp"
#include "runtime/ops/registry.hpp"
#include "tests/support/session.hpp"

namespace gmill::test {
namespace {

using Bytes = std::vector<std::byte>;

Bytes small_file() {
  Function f{"main"};
  const Dim length(std::make_shared<Symbol>(Symbol{0, "length"}));
  const ValueId x = f.add_input("x", {DType::F32, {1, 2, length}});
  const ValueId weights = f.add_node(Pack{}, {add_weight(f, Dice(0).floats({1, 6, 2}))})[0];
  const Conv conv{{{3, 1, 1, 1, 1}}, false, {{Opcode::Add, DType::F32, {input_operand(0), input_operand(1)}}}};
  const ValueId y = f.add_node(conv, {x, weights, x}, {"conv"})[0];
  const ValueId tail = f.add_node(View{{0, 0, 1}, {{1}, {2, 1}, {length - 1, 2}}}, {y})[0];
  f.add_output("y", f.add_node(Concat{2}, {tail, x})[0]);
  return file_of(f);
}

gmill_status status_of_opening(std::span<const std::byte> file) {
  return failure_of([&] { open_graph(file); }).status();
}

// Lets `change` edit the file, then makes its checksums right again.
Bytes resealed(Bytes file, const std::function<void(FileHeader&, std::span<std::byte>)>& change) {
  FileHeader header;
  std::memcpy(&header, file.data(), sizeof header);
  const auto description = std::span(file).subspan(sizeof header, header.description_size);
  change(header, description);
  header.description_checksum = checksum(description);
  header.header_checksum = header.own_checksum();
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

}  // namespace

TEST_CASE("The same function gives the same file, which opens") {
  CHECK((small_file() == small_file()));
  CHECK(status_of_opening(small_file()) == GMILL_OK);
}

TEST_CASE("Every truncation of a file is refused") {
  const Bytes file = small_file();
  for (size_t size = 0; size < file.size(); ++size) {
    CAPTURE(size);
    REQUIRE(status_of_opening(std::span(file).first(size)) == GMILL_INVALID_FILE);
  }
}

TEST_CASE("A file with any one bit flipped is refused") {
  const Bytes file = small_file();
  for (size_t bit = 0; bit < 8 * file.size(); ++bit) {
    CAPTURE(bit);
    Bytes damaged = file;
    damaged[bit / 8] ^= std::byte{1} << bit % 8;
    REQUIRE(status_of_opening(damaged) == GMILL_INVALID_FILE);
  }
}

TEST_CASE("A small file that names one long text many times is refused") {
  Function f{"main"};
  const ValueId x = f.add_input("x", {DType::F32, {2}});
  f.add_output("y", f.add_node(Concat{0}, {x, x}, std::vector(2000, std::string(8000, 'a')))[0]);
  const Bytes file = file_of(f);
  CHECK(file.size() < 20'000);
  CHECK(status_of_opening(file) == GMILL_INVALID_FILE);
  CHECK(std::string_view(gmill_last_error()).ends_with("repeats itself too often"));
}

TEST_CASE("The checksum of pieces, which uses the widest vectors, is that of the whole") {
  Dice dice(0);
  Bytes whole(100'000);
  for (std::byte& byte : whole) byte = static_cast<std::byte>(dice.below(256));
  for (const size_t cut : {0, 1, 255, 1024, 77'777}) {
    const std::vector<std::span<const std::byte>> pieces{std::span(whole).first(cut), std::span(whole).subspan(cut)};
    CHECK(checksum(pieces) == checksum(whole));
  }
}

TEST_CASE("A file of a later version is refused, with both versions named") {
  const Bytes file = resealed(small_file(), [](FileHeader& header, auto) { ++header.version; });
  CHECK(status_of_opening(file) == GMILL_UNSUPPORTED);
  CHECK(std::string_view(gmill_last_error())
            .ends_with(cat("format version ", FileHeader::current_version + 1,
                           ", but this version of Graphmill reads up to ", FileHeader::current_version)));
}

TEST_CASE("What only a later release knows is refused, with that and both releases named") {
  const auto conv = [](const file::Graph& graph) {
    return graph.functions()->Get(0)->bodies()->Get(0)->nodes()->Get(1);
  };
  using Place = std::function<const void*(const file::Graph&)>;
  // Each is a byte that becomes 'x', or 120.
  const std::map<std::string, Place> novelties{
      {"the operator 'xonv' is not known", [&](auto& graph) { return conv(graph)->op()->Data(); }},
      {"Conv has no attribute 'xindows'",
       [&](auto& graph) { return conv(graph)->attributes()->Get(0)->name()->Data(); }},
      {"attribute 'epilogue' cannot hold 120",
       [&](auto& graph) { return conv(graph)->attributes()->Get(2)->numbers()->data() + 1; }},
      {"the size operation 120 is not known",
       [](auto& graph) { return graph.functions()->Get(0)->dims()->Data() + sizeof(int64_t) + sizeof(uint32_t); }},
  };
  Release later = Release::current();
  ++later.minor;
  for (const auto& novelty : novelties) {
    const auto written_by = [&](Release release) {
      return resealed(small_file(), [&](FileHeader& header, std::span<std::byte> description) {
        header.written_by = release;
        *static_cast<char*>(const_cast<void*>(novelty.second(*file::GetGraph(description.data())))) = 'x';
      });
    };
    CHECK(status_of_opening(written_by(Release::current())) == GMILL_INVALID_FILE);
    CHECK(status_of_opening(written_by(later)) == GMILL_UNSUPPORTED);
    CHECK(gmill_last_error() == cat("cannot open the graph in memory: it was written by Graphmill ", later, ", and ",
                                    gmill_version(), " cannot read it: ", novelty.first));
  }
  CHECK(status_of_opening(resealed(small_file(), [&](FileHeader& header, auto) { header.written_by = later; })) ==
        GMILL_OK);
}

TEST_CASE("An attribute that a file lacks has its default") {
  const std::vector<Attribute> all = Op(Conv{.windows = {{3}}, .depthwise = true}).attributes();
  CHECK(make_op("Conv", std::span(all).first(1)).attributes() == Op(Conv{.windows = {{3}}}).attributes());
}

TEST_CASE("A description that is wrong under right checksums is refused, or is another valid graph") {
  const Bytes file = small_file();
  size_t refused = 0;
  size_t bit = 0;
  for (size_t size = 1; bit < 8 * size; ++bit) {
    const gmill_status status = status_of_opening(resealed(file, [&](FileHeader&, std::span<std::byte> description) {
      size = description.size();
      description[bit / 8] ^= std::byte{1} << bit % 8;
    }));
    INFO("bit " << bit << ": " << gmill_last_error());
    REQUIRE((status == GMILL_OK || status == GMILL_INVALID_FILE || status == GMILL_UNSUPPORTED));
    refused += status != GMILL_OK ? 1 : 0;
  }
  CHECK(refused > bit / 3);
}

}  // namespace gmill::test
