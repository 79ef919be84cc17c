// For Linux and macOS.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <charconv>
#include <optional>
#include <system_error>
#include <thread>
#include <vector>

#include "runtime/error.hpp"
#include "runtime/system.hpp"

#if defined(__APPLE__)
#include <dlfcn.h>
#include <mach-o/loader.h>

// From <mach-o/getsect.h>, which only Apple's own SDK has.
extern "C" uint8_t* getsegmentdata(const mach_header_64* image, const char* segment, unsigned long* size);
#else
#include <link.h>
#include <sched.h>
#endif

namespace gmill {
namespace {

using Bytes = std::span<const std::byte>;

[[noreturn]] void fail_to(const char* action, const std::string& path, int error = errno) {
  fail(error == ENOMEM ? GMILL_OUT_OF_MEMORY : GMILL_IO_ERROR, "cannot ", action, " '", path,
       "': ", std::generic_category().message(error));
}

class Descriptor {
 public:
  Descriptor(const std::string& path, int flags) : number_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number() const { return number_; }

 private:
  int number_;
};

void write_all(int descriptor, Bytes bytes, const std::string& path) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_to("write", path);
    bytes = bytes.subspan(std::max<ssize_t>(written, 0));
  }
}

SharedBytes map_whole(int descriptor, const std::string& path) {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) fail_to("open", path);
  if (S_ISDIR(status.st_mode)) fail_to("open", path, EISDIR);
  if (!S_ISREG(status.st_mode)) fail(GMILL_IO_ERROR, "cannot open '", path, "': it is not a regular file");
  const size_t size = status.st_size;
  if (size == 0) return {};
  void* data = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (data == MAP_FAILED) fail_to("map", path);
  return {{static_cast<const std::byte*>(data), size}, {data, [size](void* start) { ::munmap(start, size); }}, true};
}

#if defined(__linux__)

// The start of a file, or nothing if it cannot be read.
std::string read_start(const std::string& path) {
  std::string text(4096, '\0');
  text.resize(std::max<ssize_t>(::read(Descriptor(path, O_RDONLY).number(), text.data(), text.size()), 0));
  return text;
}

// In whole cores. The first version of control groups has two files for the two numbers, and the second has one.
int64_t quota_of(const std::string& folder) {
  std::string text = read_start(folder + "/cpu.max");
  if (text.empty()) text = read_start(folder + "/cpu.cfs_quota_us") + read_start(folder + "/cpu.cfs_period_us");
  int64_t quota = 0, period = 0;
  const char *const end = text.data() + text.size(), *const gap = std::from_chars(text.data(), end, quota).ptr;
  if (gap != end) std::from_chars(gap + 1, end, period);
  return quota > 0 && period > 0 ? quota / period : INT64_MAX;
}

// Of this process's group and all above it. A container may see only the top one, which is then its own.
int64_t least_quota(const std::string& top, std::string_view line_mark) {
  const std::string groups = read_start("/proc/self/cgroup");
  const size_t start = groups.find('/', groups.find(line_mark));
  std::string group = start == std::string::npos ? "" : groups.substr(start, groups.find('\n', start) - start);
  int64_t least = quota_of(top);
  for (; group.size() > 1; group.resize(group.rfind('/'))) least = std::min(least, quota_of(top + group));
  return least;
}

// A file in the folder of `path` that has no name, so that it goes with the process. Returns a link to it, or nothing
// if the file system has no such files.
std::string open_unnamed(std::optional<Descriptor>& file, const std::string& path) {
  file.emplace(path.substr(0, path.rfind('/') + 1) + ".", O_WRONLY | O_TMPFILE);
  const std::string link = cat("/proc/self/fd/", file->number());
  return ::access(link.c_str(), F_OK) == 0 ? link : "";
}

int count_cores() {
  cpu_set_t allowed;
  const int64_t cores =
      sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : std::thread::hardware_concurrency();
  return static_cast<int>(
      std::min({cores, least_quota("/sys/fs/cgroup", "0::"), least_quota("/sys/fs/cgroup/cpu", ":cpu,")}));
}

#else

std::string open_unnamed(std::optional<Descriptor>& /*file*/, const std::string& /*path*/) { return ""; }

int count_cores() { return static_cast<int>(std::thread::hardware_concurrency()); }

#endif

}  // namespace

SharedBytes map_file(const std::string& path) {
  const Descriptor file(path, O_RDONLY | O_NONBLOCK);
  if (file.number() < 0) fail_to("open", path);
  return map_whole(file.number(), path);
}

SharedBytes map_file(int descriptor) { return map_whole(descriptor, cat("descriptor ", descriptor)); }

void replace_file(const std::string& path, const std::function<void(const ByteSink&)>& produce,
                  const std::function<void(const std::string&)>& approve) {
  struct stat status{};
  const bool exists = ::stat(path.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    fail(GMILL_IO_ERROR, "cannot write '", path, "': it is not a regular file");
  }
  static std::atomic<int> serial = 0;
  const std::string partial = cat(path, ".", process_id(), "-", serial++, ".partial");
  std::optional<Descriptor> file;
  const std::string unnamed = open_unnamed(file, path);
  if (unnamed.empty()) file.emplace(partial, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  if (file->number() < 0) fail_to("write", path);
  try {
    // A private file stays private.
    if (exists && ::fchmod(file->number(), status.st_mode & 0777) != 0) fail_to("write", path);
    produce([&](Bytes bytes) { write_all(file->number(), bytes, path); });
    approve(unnamed.empty() ? partial : unnamed);
    if (::fsync(file->number()) != 0) fail_to("write", path);
    // A link cannot replace a file, so the new one has the other name for an instant.
    if (!unnamed.empty()) {
      ::unlink(partial.c_str());
      if (::linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, partial.c_str(), AT_SYMLINK_FOLLOW) != 0)
        fail_to("write", path);
    }
    if (::rename(partial.c_str(), path.c_str()) != 0) fail_to("write", path);
  } catch (...) {
    ::unlink(partial.c_str());
    throw;
  }
}

void write_file(int descriptor, const std::function<void(const ByteSink&)>& produce) {
  const std::string name = cat("descriptor ", descriptor);
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) fail_to("write", name);
  if (S_ISREG(status.st_mode) && (::ftruncate(descriptor, 0) != 0 || ::lseek(descriptor, 0, SEEK_SET) != 0)) {
    fail_to("write", name, errno == EINVAL ? EBADF : errno);
  }
  produce([&](Bytes bytes) { write_all(descriptor, bytes, name); });
}

size_t page_size() { return ::sysconf(_SC_PAGESIZE); }

void prefer_huge_pages([[maybe_unused]] Bytes bytes, [[maybe_unused]] bool prefers) {
#if defined(MADV_HUGEPAGE)
  ::madvise(const_cast<std::byte*>(bytes.data()), bytes.size(), prefers ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
#endif
}

void release_mapped_pages(Bytes bytes) { ::madvise(const_cast<std::byte*>(bytes.data()), bytes.size(), MADV_DONTNEED); }

void lock_pages(Bytes bytes) {
  if (bytes.empty() || ::mlock(bytes.data(), bytes.size()) == 0) return;
  const std::string reason = std::generic_category().message(errno);
  fail(GMILL_OUT_OF_MEMORY, "cannot lock ", bytes.size(), " bytes into RAM (", reason, "); see `ulimit -l`");
}

void unlock_whole_pages(Bytes bytes) { ::munlock(bytes.data(), bytes.size()); }

#if defined(__APPLE__)

std::vector<Bytes> segments_of_library(const void* address) {
  Dl_info library{};
  unsigned long size = 0;
  dladdr(address, &library);
  const std::uint8_t* text = getsegmentdata(static_cast<const mach_header_64*>(library.dli_fbase), "__TEXT", &size);
  return {std::as_bytes(std::span(text, size))};
}

#else

std::vector<Bytes> segments_of_library(const void* address) {
  struct Search {
    const void* address;
    std::array<Bytes, 16> segments;  // Nothing may throw while the loader's lock is held.
  } search{address};
  const auto visit = [](dl_phdr_info* library, size_t /*size*/, void* state) {
    auto& [wanted, segments] = *static_cast<Search*>(state);
    segments = {};
    size_t count = 0;
    for (const auto& header : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      if (header.p_type != PT_LOAD || !(header.p_flags & PF_R) || count == segments.size()) continue;
      segments[count++] = {std::bit_cast<const std::byte*>(library->dlpi_addr + header.p_vaddr), header.p_memsz};
    }
    const auto has_it = [&](Bytes bytes) { return bytes.data() <= wanted && wanted < bytes.data() + bytes.size(); };
    return std::ranges::any_of(segments, has_it) ? 1 : 0;
  };
  if (dl_iterate_phdr(visit, &search) == 0) return {};
  return {search.segments.begin(), search.segments.end()};
}

#endif

int available_cores() { return std::max(count_cores(), 1); }

int process_id() { return ::getpid(); }

}  // namespace gmill
