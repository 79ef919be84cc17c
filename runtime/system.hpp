// Every call that the libraries make to the operating system. runtime/system has one file for each kind of system.
// Paths are UTF-8 on Windows, and descriptors are those of its C library.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace gmill {

// Bytes, and whatever keeps them alive.
struct SharedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
  bool is_mapped = false;  // From a file, which has every page that is released.
};

// Read-only. Errors name the path.
SharedBytes map_file(const std::string& path);
SharedBytes map_file(int descriptor);

using ByteSink = std::function<void(std::span<const std::byte>)>;

// Writes beside `path` and then renames, so that readers see the earlier file or the whole new one. Before that,
// `approve` is given the path of what was written, and keeps the earlier file by throwing.
void replace_file(const std::string& path, const std::function<void(const ByteSink&)>& produce,
                  const std::function<void(const std::string&)>& approve);
// Replaces the contents of a regular file, or writes on to anything else.
void write_file(int descriptor, const std::function<void(const ByteSink&)>& produce);

size_t page_size();

// These are hints, for bytes that start on a page. Pages that are huge already stay so when the preference is
// withdrawn.
void prefer_huge_pages(std::span<const std::byte> bytes, bool prefers = true);
// For a read-only mapping of a file.
void release_mapped_pages(std::span<const std::byte> bytes);

// Throws if the system refuses.
void lock_pages(std::span<const std::byte> bytes);
void unlock_whole_pages(std::span<const std::byte> bytes);

// What is loaded of the library that holds an address: at least its code and its tables.
std::vector<std::span<const std::byte>> segments_of_library(const void* address);

// The cores that this process may keep busy, given its affinity and its container's quota.
int available_cores();

// Changes in the child of a fork.
int process_id();

}  // namespace gmill
