#include "runtime/system.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <optional>
#include <system_error>
#include <thread>
#include <vector>

#include "runtime/error.hpp"
#include "runtime/memory.hpp"
#include "runtime/pages.hpp"

#if defined(__linux__)
#include <sched.h>
#endif

namespace gmill {
namespace {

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

void write_all(int descriptor, std::span<const std::byte> bytes, const std::string& path) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_to("write", path);
    bytes = bytes.subspan(std::max<ssize_t>(written, 0));
  }
}

// The system caches a file in pieces as large as its writes. Huge pages take a fraction of the time to map.
void write_in_huge_pages(int descriptor, const std::function<void(const ByteSink&)>& produce, const std::string& path) {
  std::vector<std::byte> page;
  produce([&](std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      const auto part = bytes.first(std::min<uint64_t>(bytes.size(), huge_page - page.size()));
      page.insert(page.end(), part.begin(), part.end());
      bytes = bytes.subspan(part.size());
      if (std::ssize(page) < huge_page) return;
      write_all(descriptor, page, path);
      page.clear();
    }
  });
  write_all(descriptor, page, path);
}

size_t size_of_file(int descriptor, const std::string& path) {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) fail_to("open", path);
  if (S_ISDIR(status.st_mode)) fail_to("open", path, EISDIR);
  if (!S_ISREG(status.st_mode)) fail(GMILL_IO_ERROR, "cannot open '", path, "': it is not a regular file");
  return status.st_size;
}

SharedBytes map_part(int descriptor, size_t offset, size_t size, const std::string& path) {
  if (size == 0) return {};
  const size_t before = offset % ::sysconf(_SC_PAGESIZE), length = before + size;
  void* data = ::mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor, static_cast<off_t>(offset - before));
  if (data == MAP_FAILED) fail_to("map", path);
  return {{static_cast<const std::byte*>(data) + before, size},
          {data, [length](void* start) { ::munmap(start, length); }},
          true};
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
  return map_part(file.number(), 0, size_of_file(file.number(), path), path);
}

SharedBytes map_file(int descriptor, std::uint64_t offset, std::uint64_t size) {
  const std::string name = cat("descriptor ", descriptor);
  if (const size_t whole = size_of_file(descriptor, name); offset > whole || size > whole - offset) {
    fail(GMILL_INVALID_FILE, "cannot open '", name, "': it is truncated: it has ", whole, " bytes, but must hold ",
         size, " from offset ", offset);
  }
  SharedBytes part = map_part(descriptor, offset, size, name);
  if (offset % alignment == 0) return part;
  const auto copy = std::make_shared<Block>(size);
  std::ranges::copy(part.bytes, copy->data());
  return {copy->bytes(), copy};
}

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
    write_in_huge_pages(file->number(), produce, path);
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
  write_in_huge_pages(descriptor, produce, name);
}

int available_cores() { return std::max(count_cores(), 1); }

int process_id() { return ::getpid(); }

}  // namespace gmill
