// graphmill stream: plays a sound through a stream, chunk by chunk.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "tools/cli/call.hpp"
#include "tools/cli/frames.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/sound.hpp"
#include "tools/cli/source.hpp"
#include "tools/cli/syntax.hpp"
#include "tools/cli/text.hpp"
#include "tools/common/streamer.hpp"

namespace gmill::tools {
namespace {

constexpr int64_t usual_chunk = 256;

void expect_sound(const gmill_tensor& tensor) {
  if (tensor.type == GMILL_FLOAT32) return;
  throw Failure(GMILL_INVALID_ARGUMENT, std::string("'") + tensor.name + "' is " +
                                            type_text(tensor.type, shape_of(tensor)) + ", but sound is float32");
}

GraphHandle open_for_streaming(const SourceOptions& source) {
  GraphHandle graph = open_source(source);
  bool can_stream = false;
  check(gmill_graph_can_stream(graph.get(), name_or_null(source.function), &can_stream));
  if (can_stream) return graph;
  throw Failure(GMILL_INVALID_ARGUMENT,
                "the graph cannot stream as it is: give its model --stream INPUT=AXIS to name the time axis, or the "
                "--state options that `graphmill inspect` suggests");
}

class Player {
 public:
  Player(const SourceOptions& source, const CallOptions& call, const StreamOptions& options)
      : options_(options),
        streamer_(open_for_streaming(source).get(), source.function, call.threads, options.fixed_latency, call.device),
        input_(Sound::open(options.input, call.media.rate)) {
    if (streamer_.signature().outputs.empty())
      throw Failure(GMILL_INVALID_ARGUMENT, "the stream has no output but its states");
    expect_sound(streamer_.signature().outputs[0]);
    read_settings(call.inputs);
    shape_sound();
    streamer_.prepare(tensors_);
    if (options.settle) check(gmill_stream_settle(streamer_.handle(), tensors_.size(), tensors_.data(), 0));
  }

  void play() {
    const int64_t overlap = options_.overlap, channels = input_.channels();
    std::vector<float> samples(chunk_ * channels);
    const std::span fresh = std::span(samples).subspan(overlap * channels);
    Progress progress("Streaming");
    // An empty sound is pushed too, so that the output learns its form.
    for (int64_t frames = 0; (frames = input_.read(fresh)) > 0 || calls_ == 0; frames_ += frames) {
      std::ranges::fill(fresh.subspan(frames * channels), 0);
      // An automatic stream takes any length. Any other gets whole chunks, and the end of its output is dropped.
      if (is_automatic()) tensors_[sound_].shape[axis_] = frames;
      fill_frames(tensors_[sound_], axis_, samples, channels);
      timed(frames, [&](const Streamer::Sink& sink) { streamer_.push(tensors_, sink); });
      std::shift_left(samples.begin(), samples.end(), std::ssize(fresh));
      if (const auto length = input_.length())
        progress.set(static_cast<double>(frames_) / static_cast<double>(*length));
    }
    if (is_automatic()) timed(0, [&](const Streamer::Sink& sink) { streamer_.flush(sink); });
  }

  Json report() const {
    const double duration = static_cast<double>(frames_) / input_.rate();
    const double budget = static_cast<double>(chunk_ - options_.overlap) / input_.rate();
    std::fprintf(stderr, "Streamed %s of sound in %lld calls: real-time factor %.4f, worst call %s of %s\n",
                 quantity_text(duration, "s").c_str(), static_cast<long long>(calls_),
                 duration > 0 ? seconds_ / duration : 0, quantity_text(worst_, "s").c_str(),
                 quantity_text(budget, "s").c_str());
    Json json{{"sound_seconds", duration},
              {"calls", calls_},
              {"seconds", seconds_},
              {"worst_call_seconds", worst_},
              {"chunk_seconds", budget},
              {"output", {{"name", streamer_.signature().outputs[0].name}, {"rate", rate_}, {"channels", channels_}}}};
    if (keeps_output()) json["output"]["values"] = kept_;
    return json;
  }

 private:
  bool keeps_output() const { return is_json() && options_.output.empty(); }
  bool is_automatic() const { return !streamer_.timings().empty(); }

  // The sound goes to the one input that is left.
  void read_settings(const std::vector<std::string>& settings) {
    const Signature& signature = streamer_.signature();
    arrays_.resize(signature.inputs.size());
    tensors_ = signature.inputs;
    for (const std::string& text : settings) {
      const Assignment given = parse_assignment(text, "--input NAME=NUMBERS or NAME=FILE");
      const size_t index = signature.find_input(given.name);
      const gmill_tensor& wanted = signature.inputs[index];
      Array& array =
          arrays_[index].emplace(fit_type(parse_arrays(text, signature.inputs, "input").at(0).array, signature, index));
      tensors_[index] = array.tensor(wanted.name);
      if (tensors_[index].rank != wanted.rank)
        signature.reject_input(index, GMILL_INVALID_SHAPE, "has shape " + shape_text(array.shape()));
    }
    const auto is_open = [](const std::optional<Array>& array) { return !array; };
    sound_ = std::ranges::find_if(arrays_, is_open) - arrays_.begin();
    for (size_t i = arrays_.size(); i-- > 0;)
      if (!arrays_[i] && streamer_.time_axis(i) >= 0) sound_ = i;
    if (sound_ == arrays_.size()) throw UsageError("every input is given, so none is left for the sound");
    for (size_t i = 0; i < arrays_.size(); ++i)
      if (i != sound_ && !arrays_[i]) signature.report_missing(i);
  }

  void shape_sound() {
    gmill_tensor tensor = tensors_[sound_];
    expect_sound(tensor);
    if (tensor.rank == 0) streamer_.signature().reject_input(sound_, GMILL_INVALID_SHAPE, "would take the sound");
    axis_ = streamer_.time_axis(sound_) >= 0 ? streamer_.time_axis(sound_) : likely_time_axis(tensor);
    int64_t& length = tensor.shape[axis_];
    if (options_.overlap > 0 && is_automatic()) throw UsageError("--overlap does not apply to an automatic stream");
    if (length == GMILL_DYNAMIC) length = (options_.chunk > 0 ? options_.chunk : usual_chunk) + options_.overlap;
    if (options_.overlap >= length || (options_.chunk > 0 && options_.chunk + options_.overlap != length))
      throw UsageError("--chunk and --overlap must add up to the " + std::to_string(length) +
                       " frames that the model takes");
    chunk_ = length;
    fit_channels(tensor, axis_, input_.channels());
    tensors_[sound_] = arrays_[sound_].emplace(GMILL_FLOAT32, shape_of(tensor)).tensor(tensor.name);
  }

  void timed(int64_t frames, const std::function<void(const Streamer::Sink&)>& call) {
    const auto start = std::chrono::steady_clock::now();
    call([&](std::span<const gmill_tensor> outputs) {
      const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      seconds_ += seconds;
      worst_ = std::max(worst_, seconds);
      ++calls_;
      write(outputs[0], frames);
    });
  }

  void write(const gmill_tensor& tensor, int64_t frames_in) {
    const int64_t hop = chunk_ - options_.overlap;
    const auto& timings = streamer_.timings();
    const Frames frames(tensor, is_automatic() ? timings[0].axis : likely_time_axis(streamer_.signature().outputs[0]));
    if (calls_ == 1) {
      const double rate = is_automatic()
                              ? static_cast<double>(timings[0].frames_out) / static_cast<double>(timings[0].frames_in)
                              : static_cast<double>(frames.count) / static_cast<double>(hop);
      rate_ = rate * input_.rate();
      channels_ = frames.channels;
      const std::string path = options_.output.empty() ? "-" : options_.output;
      if (!keeps_output()) output_ = Sound::create(path, std::max(static_cast<int>(std::lround(rate_)), 1), channels_);
    }
    std::vector<float> samples;
    const int64_t kept = is_automatic() ? frames.count : (frames.count * frames_in + hop - 1) / hop;
    for (int64_t frame = 0; frame < kept; ++frame) {
      for (int64_t channel = 0; channel < frames.channels; ++channel)
        samples.push_back(static_cast<const float*>(tensor.data)[frames.index(frame, channel)]);
    }
    if (output_) return output_->write(samples);
    kept_.insert(kept_.end(), samples.begin(), samples.end());
  }

  const StreamOptions& options_;
  Streamer streamer_;
  Sound input_;
  std::optional<Sound> output_;
  std::vector<float> kept_;  // The output, if it goes into the report.
  std::vector<std::optional<Array>> arrays_;
  std::vector<gmill_tensor> tensors_;
  size_t sound_ = 0, axis_ = 0;
  int64_t chunk_ = 0, frames_ = 0, calls_ = 0, channels_ = 0;
  double seconds_ = 0, worst_ = 0, rate_ = 0;
};

}  // namespace

Json stream_command(const SourceOptions& source, const CallOptions& call, const StreamOptions& options) {
  if (is_json() && options.output == "-") throw UsageError("--json takes standard output, so the sound cannot");
  for (const std::string& path : {options.input == "-" ? "/dev/stdin" : options.input, source.path}) {
    if (std::error_code absent; std::filesystem::equivalent(path, options.output, absent))
      throw Failure(GMILL_INVALID_ARGUMENT, "the output would replace '" + options.output + "'; give it another name");
  }
  Player player(source, call, options);
  player.play();
  return player.report();
}

}  // namespace gmill::tools
