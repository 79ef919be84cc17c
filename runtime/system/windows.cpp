// For Windows 10 and later.
#define WIN32_LEAN_AND_MEAN
#if !defined(NOMINMAX)
#define NOMINMAX
#endif
#include <io.h>
#include <windows.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <system_error>
#include <thread>

#include "runtime/error.hpp"
#include "runtime/system.hpp"

namespace gmill {
namespace {

using Bytes = std::span<const std::byte>;
using Handle = std::unique_ptr<void, decltype(&CloseHandle)>;

std::string reason(DWORD error) { return std::system_category().message(static_cast<int>(error)); }

[[noreturn]] void fail_to(const char* action, const std::string& path, DWORD error = GetLastError()) {
  const bool lacks_memory = error == ERROR_NOT_ENOUGH_MEMORY || error == ERROR_OUTOFMEMORY;
  fail(lacks_memory ? GMILL_OUT_OF_MEMORY : GMILL_IO_ERROR, "cannot ", action, " '", path, "': ", reason(error));
}

std::wstring wide(const std::string& path) {
  std::wstring text(path.size() + 1, L'\0');
  const int size =
      MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path.c_str(), -1, text.data(), static_cast<int>(text.size()));
  if (size == 0) fail(GMILL_INVALID_ARGUMENT, "the path '", path, "' is not UTF-8");
  text.resize(size - 1);
  return text;
}

// Others may read, rename and delete it meanwhile.
Handle open(const std::wstring& name, DWORD access, DWORD disposition, const std::string& path) {
  HANDLE file = CreateFileW(name.c_str(), access, FILE_SHARE_READ | FILE_SHARE_DELETE, nullptr, disposition,
                            FILE_ATTRIBUTE_NORMAL, nullptr);
  if (file == INVALID_HANDLE_VALUE) fail_to(access == GENERIC_READ ? "open" : "write", path);
  return {file, CloseHandle};
}

HANDLE handle_of(int descriptor, const char* action, const std::string& name) {
  const std::intptr_t handle = descriptor < 0 ? -1 : _get_osfhandle(descriptor);
  if (handle < 0) fail_to(action, name, ERROR_INVALID_HANDLE);
  return std::bit_cast<HANDLE>(handle);
}

void write_all(HANDLE file, Bytes bytes, const std::string& path) {
  for (DWORD written = 0; !bytes.empty(); bytes = bytes.subspan(written)) {
    const auto size = static_cast<DWORD>(std::min<size_t>(bytes.size(), 1 << 30));
    if (!WriteFile(file, bytes.data(), size, &written, nullptr)) fail_to("write", path);
  }
}

SharedBytes map_whole(HANDLE file, const std::string& path) {
  if (GetFileType(file) != FILE_TYPE_DISK) fail(GMILL_IO_ERROR, "cannot open '", path, "': it is not a regular file");
  LARGE_INTEGER size{};
  if (!GetFileSizeEx(file, &size)) fail_to("open", path);
  if (size.QuadPart == 0) return {};
  const Handle mapping(CreateFileMappingW(file, nullptr, PAGE_READONLY, 0, 0, nullptr), CloseHandle);
  const void* data = mapping ? MapViewOfFile(mapping.get(), FILE_MAP_READ, 0, 0, 0) : nullptr;
  if (!data) fail_to("map", path);
  return {{static_cast<const std::byte*>(data), static_cast<size_t>(size.QuadPart)}, {data, UnmapViewOfFile}, true};
}

}  // namespace

SharedBytes map_file(const std::string& path) {
  return map_whole(open(wide(path), GENERIC_READ, OPEN_EXISTING, path).get(), path);
}

SharedBytes map_file(int descriptor) {
  const std::string name = cat("descriptor ", descriptor);
  return map_whole(handle_of(descriptor, "open", name), name);
}

// Windows refuses to replace a file that is mapped. The earlier one then stays whole.
void replace_file(const std::string& path, const std::function<void(const ByteSink&)>& produce,
                  const std::function<void(const std::string&)>& approve) {
  static std::atomic<int> serial = 0;
  const std::string partial = cat(path, ".", process_id(), "-", serial++, ".partial");
  const std::wstring from = wide(partial), to = wide(path);
  Handle file = open(from, GENERIC_WRITE, CREATE_ALWAYS, path);
  try {
    produce([&](Bytes bytes) { write_all(file.get(), bytes, path); });
    if (!FlushFileBuffers(file.get())) fail_to("write", path);
    file.reset();
    approve(partial);
    if (!MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING)) fail_to("write", path);
  } catch (...) {
    DeleteFileW(from.c_str());
    throw;
  }
}

void write_file(int descriptor, const std::function<void(const ByteSink&)>& produce) {
  const std::string name = cat("descriptor ", descriptor);
  HANDLE file = handle_of(descriptor, "write", name);
  if (GetFileType(file) == FILE_TYPE_DISK && !(SetFilePointerEx(file, {}, nullptr, FILE_BEGIN) && SetEndOfFile(file))) {
    fail_to("write", name);
  }
  produce([&](Bytes bytes) { write_all(file, bytes, name); });
}

size_t page_size() {
  SYSTEM_INFO system;
  GetSystemInfo(&system);
  return system.dwPageSize;
}

// They take a privilege that few processes have.
void prefer_huge_pages(Bytes /*bytes*/, bool /*prefers*/) {}

// Unlocking pages that are not locked takes them out of the working set.
void release_mapped_pages(Bytes bytes) { unlock_whole_pages(bytes); }

void lock_pages(Bytes bytes) {
  if (bytes.empty() || VirtualLock(const_cast<std::byte*>(bytes.data()), bytes.size())) return;
  fail(GMILL_OUT_OF_MEMORY, "cannot lock ", bytes.size(), " bytes into RAM (", reason(GetLastError()),
       "); see SetProcessWorkingSetSize");
}

void unlock_whole_pages(Bytes bytes) {
  if (!bytes.empty()) VirtualUnlock(const_cast<std::byte*>(bytes.data()), bytes.size());
}

std::vector<Bytes> segments_of_library(const void* address) {
  MEMORY_BASIC_INFORMATION region{};
  if (!VirtualQuery(address, &region, sizeof region)) return {};
  std::vector<Bytes> segments;
  const auto* const library = static_cast<const std::byte*>(region.AllocationBase);
  for (const std::byte* start = library;
       VirtualQuery(start, &region, sizeof region) && region.AllocationBase == library; start += region.RegionSize) {
    const bool is_readable = region.State == MEM_COMMIT && !(region.Protect & (PAGE_NOACCESS | PAGE_GUARD));
    if (is_readable) segments.emplace_back(start, region.RegionSize);
  }
  return segments;
}

// The mask is empty for a process that spans several groups of processors.
int available_cores() {
  DWORD_PTR allowed = 0, all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  return allowed ? std::popcount(allowed) : std::max<int>(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

int process_id() { return static_cast<int>(GetCurrentProcessId()); }

}  // namespace gmill
