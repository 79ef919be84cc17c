// The input is a graph file. Its checksums are made right, so that a change reaches the validator and what lies behind.
#include <vector>

#include "tests/fuzz/graph_file.hpp"

using namespace gmill;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FileHeader header;
  if (size < sizeof header) return -1;
  std::memcpy(&header.description_size, data + offsetof(FileHeader, description_size), sizeof header.description_size);
  header.description_size = std::min<uint64_t>(header.description_size, size - sizeof header);
  header.weights_size = size - sizeof header - header.description_size;
  header.description_checksum = checksum(std::as_bytes(std::span(data + sizeof header, header.description_size)));
  header.header_checksum = header.own_checksum();

  std::vector<uint8_t> file(data, data + size);
  std::memcpy(file.data(), &header, sizeof header);
  fuzz::set_limits();
  return fuzz::exercise(fuzz::open_copy(file));
}
