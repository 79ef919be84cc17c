#include "tools/cli/sound.hpp"

#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <filesystem>
#include <sstream>

#include "tools/cli/syntax.hpp"

namespace gmill::tools {
namespace {

// libsndfile writes no WAV to a pipe, where it could not go back to fill in the lengths. Readers take these as unknown.
bool write_endless_header(uint32_t rate, uint32_t channels) {
  constexpr uint32_t unknown = 0xFFFFFFFF, ieee_float = 3;
  const auto tag = [](const char* text) {
    return static_cast<uint32_t>(text[0] | text[1] << 8 | text[2] << 16 | text[3] << 24);
  };
  const uint32_t frame = 4 * channels;
  const uint32_t words[] = {
      tag("RIFF"), unknown,      tag("WAVE"),      tag("fmt "), 16,     ieee_float | channels << 16,
      rate,        rate * frame, frame | 32 << 16, tag("data"), unknown};
  return ::write(STDOUT_FILENO, words, sizeof words) == sizeof words;
}

bool put(const void* bytes, size_t size) {
  return std::fwrite(bytes, 1, size, stdout) == size && std::fflush(stdout) == 0;
}

std::optional<int64_t> number_after(std::string_view label, std::string_view line) {
  const size_t at = line.find(label);
  if (at == std::string_view::npos) return std::nullopt;
  line.remove_prefix(at + label.size());
  int64_t number = 0;
  if (std::from_chars(line.data(), line.data() + line.size(), number).ec != std::errc()) return std::nullopt;
  return number;
}

// libsndfile reads what there is of a file that was cut short, and says so only in its log.
bool is_truncated(SNDFILE* file) {
  // Programs that write to a pipe give a length from here up, for one that they do not know.
  constexpr int64_t unknown = 0x7F000000;
  struct Remark {
    const char *before_declared, *before_found;
    int64_t padding = 1;  // Some writers count a byte that they leave out.
  };
  // For WAV, AIFF, AU and Wave64 in bytes, and for RF64 in frames.
  constexpr Remark remarks[] = {{"data : ", "(should be "},
                                {"SSND : ", "(should be "},
                                {"Data Size   : ", "(should be "},
                                {"riff : ", "(should be "},
                                {"'ds64' chunk of ", "frame count ", 0}};
  std::string log(1 << 14, '\0');
  log.resize(sf_command(file, SFC_GET_LOG_INFO, log.data(), static_cast<int>(log.size())));
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    for (const auto& [before_declared, before_found, padding] : remarks) {
      const int64_t declared = number_after(before_declared, line).value_or(unknown);
      if (declared < unknown && number_after(before_found, line).value_or(declared) < declared - padding) return true;
    }
  }
  return false;
}

}  // namespace

void Sound::check(bool is_fine, const char* action) const {
  if (!is_fine)
    throw Failure(GMILL_IO_ERROR, std::string("cannot ") + action + " " + name_ + ": " + sf_strerror(file_.get()));
}

Sound Sound::open(const std::string& path, int rate) {
  if (path == "-" && isatty(STDIN_FILENO) != 0) throw UsageError("name a sound file, or pipe one in");
  Sound sound;
  sound.name_ = path == "-" ? "sound from standard input" : "sound from '" + path + "'";
  sound.file_.reset(sf_open(path.c_str(), SFM_READ, &sound.info_));
  sound.check(sound.file_ != nullptr, "read");
  // libsndfile would skip the first eight bytes of the samples, which turns 24-bit sound into noise.
  if ((sound.info_.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_RF64 && sound.info_.seekable == 0)
    throw Failure(GMILL_IO_ERROR, "cannot read " + sound.name_ + ": RF64 cannot come through a pipe, so name the file");
  if (sound.info_.seekable != 0 && is_truncated(sound.file_.get()))
    throw Failure(GMILL_IO_ERROR,
                  "cannot read " + sound.name_ + ": it is truncated, and has fewer samples than its header gives");
  // The samples of a recording that was never closed must not vanish in silence.
  constexpr std::uintmax_t longest_header = 1024;
  if (sound.info_.frames == 0 && std::filesystem::is_regular_file(path) &&
      std::filesystem::file_size(path) > longest_header)
    throw Failure(GMILL_IO_ERROR, "cannot read " + sound.name_ + ": it is not empty, but its header gives no samples");
  if (rate != 0 && rate != sound.rate()) {
    throw Failure(GMILL_INVALID_DATA, "the sound has " + std::to_string(sound.rate()) +
                                          " samples a second, but --rate asks for " + std::to_string(rate));
  }
  return sound;
}

Sound Sound::create(const std::string& path, int rate, int64_t channels) {
  if (path == "-" && isatty(STDOUT_FILENO) != 0) throw UsageError("name a WAV file with -o, or pipe the output on");
  Sound sound;
  sound.name_ = path == "-" ? "sound to standard output" : "sound to '" + path + "'";
  sound.info_ = {.samplerate = rate, .channels = static_cast<int>(channels), .format = SF_FORMAT_WAV | SF_FORMAT_FLOAT};
  if (sf_format_check(&sound.info_) == 0)
    throw Failure(GMILL_INVALID_SHAPE,
                  "the output has " + std::to_string(channels) + " channels, too many for a WAV file");
  if (path != "-") sound.file_.reset(sf_open(path.c_str(), SFM_WRITE, &sound.info_));
  sound.check(path == "-" ? write_endless_header(rate, channels) : sound.file_ != nullptr, "write");
  return sound;
}

int64_t Sound::read(std::span<float> samples) {
  const int64_t frames = sf_readf_float(file_.get(), samples.data(), std::ssize(samples) / channels());
  check(sf_error(file_.get()) == SF_ERR_NO_ERROR, "read");
  return frames;
}

void Sound::write(std::span<const float> samples) {
  check(file_ ? sf_write_float(file_.get(), samples.data(), std::ssize(samples)) == std::ssize(samples)
              : put(samples.data(), samples.size_bytes()),
        "write");
}

}  // namespace gmill::tools
