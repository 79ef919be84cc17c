// The graphmill command: its options, its help and its exit codes.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "runtime/spelling.hpp"
#include "tools/cli/array_files.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/files.hpp"
#include "tools/cli/syntax.hpp"

namespace gmill::tools {
namespace {

enum ExitCode { kFailed = 1, kBadUsage = 2, kBadFile = 3, kUnsupported = 4, kBadInput = 5, kDiffers = 6 };

ExitCode exit_code_for(gmill_status status) {
  switch (status) {
    case GMILL_INVALID_FILE:
    case GMILL_IO_ERROR: return kBadFile;
    case GMILL_UNSUPPORTED: return kUnsupported;
    case GMILL_INVALID_ARGUMENT:
    case GMILL_INVALID_SHAPE:
    case GMILL_INVALID_DATA: return kBadInput;
    default: return kFailed;
  }
}

int report(const std::string& message, ExitCode code) {
  std::fprintf(stderr, "graphmill: %s\n", message.c_str());
  if (is_json()) std::puts(json_text({{"error", message}, {"exit_code", static_cast<int>(code)}}).c_str());
  return code;
}

// A word that was not understood is the likely cause of any other complaint.
std::string complaint(const CLI::App& app, const CLI::ParseError& error) {
  const CLI::App& command = app.get_subcommands().empty() ? app : *app.get_subcommands()[0];
  const std::string help =
      "\nFor help, run: graphmill " + (&command == &app ? "" : command.get_name() + " ") + "--help";
  const std::vector<std::string> unknown = app.remaining(true);
  if (unknown.empty()) return error.what() + help;
  std::vector<std::string> known;
  for (const CLI::App* each : command.get_subcommands({})) known.push_back(each->get_name());
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  return "'" + unknown[0] + "' was not expected" + suggestion(unknown[0].substr(0, unknown[0].find('=')), known) + help;
}

// Each use of the option takes one value, so that it cannot swallow the file's name.
void add_repeated(CLI::App& command, const char* name, std::vector<std::string>& values, const char* form,
                  const char* help) {
  command.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
}

CLI::App& add_command(CLI::App& app, const char* name, const char* help, const char* examples, SourceOptions& source) {
  CLI::App& command = *app.add_subcommand(name, help)->footer(std::string("Examples:\n") + examples);
  if (std::string_view(name) == "compile") {
    command.add_option("MODEL", source.path, "An ONNX or Core ML model")->required()->type_name("");
  } else {
    command.add_option("GRAPH", source.path, "A graph file, or a model to compile first")->required()->type_name("");
    command.add_option("--function", source.function, "One of the graph's several functions")->type_name("NAME");
  }
  add_repeated(command, "--shape", source.shapes, "NAME=SHAPE",
               "An input's sizes: 1x3x224x224, or 1x1..512 for a range");
  add_repeated(command, "--pin", source.pins, "NAME=VALUE", "Make an input a constant: 16000, 1,2,3 or a file");
  add_repeated(command, "--output", source.outputs, "TENSOR", "Compute this tensor, in place of the model's outputs");
  add_repeated(command, "--state", source.states, "OUT=IN", "For streams: an output feeds an input on the next call");
  add_repeated(command, "--stream", source.stream_axes, "NAME=AXIS", "For streams: an input's time axis");
  add_repeated(command, "--export", source.exports, "TENSOR", "Give this tensor too, after the outputs");
  add_repeated(command, "--reloadable", source.reloadable, "WEIGHT", "Let a host replace this weight in the graph");
  command.add_option("--intermediates", source.intermediates, "How large tensors wait for a later step")
      ->check(CLI::IsMember({"float32", "float16", "bfloat16"}).description(""))
      ->type_name("float32|float16|bfloat16");
  command.add_option("--target", source.target, "The widest instructions to use; the graph still runs on every CPU")
      ->check(CLI::IsMember({"generic", "sse4.2", "avx2", "avx512", "neon"}).description(""))
      ->type_name("generic|sse4.2|avx2|avx512|neon");
  command.add_flag("--strip", source.strip, "Leave out the names of the model's nodes");
  command.add_option("--precision", source.precision, "half does products in 16 bits; the default is f32")
      ->check(CLI::IsMember({"f32", "half"}).description(""))
      ->type_name("f32|half");
  add_repeated(command, "--keep-float32", source.keep_float32, "LAYER", "Exempt one of the model's nodes from half");
  command.add_option("--optimize", source.optimize, "What to optimize for; the default is speed")
      ->check(CLI::IsMember({"speed", "size", "none"}).description(""))
      ->type_name("speed|size|none");
  command.add_flag("--single-thread", source.single_thread, "Compile a graph that never uses a second thread");
  return command;
}

void add_device_options(CLI::App& command, DeviceChoice& device) {
  command
      .add_option("--device", device.name, "cpu (the default), gpu, gpu:software, or a name from `graphmill devices`")
      ->type_name("NAME");
  command.add_option("--storage", device.storage, "How a GPU holds the results of layers; the default is float32")
      ->check(CLI::IsMember({"float32", "float16"}).description(""))
      ->type_name("float32|float16");
}

void add_input_options(CLI::App& command, CallOptions& call) {
  add_device_options(command, call.device);
  add_repeated(command, "-i,--input", call.inputs, "NAME=VALUE",
               "An input: .npy, .npz, .pb, an image, a sound, or numbers such as 1,2,3; with no name, a file or folder "
               "of several");
  command.add_option("--rate", call.media.rate, "Refuse a sound with any other sample rate")
      ->check(CLI::Range(0, 1 << 24).description(""))
      ->type_name("HZ");
  command.add_option("--threads", call.threads, "The most threads to use; the default, 0, is all")
      ->check(CLI::Range(0, 4096).description(""))
      ->type_name("N");
}

void add_stream_options(CLI::App& command, CallOptions& call, StreamOptions& sound) {
  const auto count = CLI::Range(0, 1 << 24).description("");
  command.add_option("SOUND", sound.input, "A sound file; the default, -, is standard input")->type_name("");
  command.add_option("-o", sound.output, "The WAV file to write; the default, -, is standard output")->type_name("WAV");
  add_input_options(command, call);
  command.add_option("--chunk", sound.chunk, "New frames in a call; the default is the model's, or 256")
      ->check(count)
      ->type_name("N");
  command.add_option("--overlap", sound.overlap, "Earlier frames that a model with states takes again")
      ->check(count)
      ->type_name("N");
  command.add_flag("--settle", sound.settle, "Start as if after a long silence");
  command.add_flag("--fixed-latency", sound.fixed_latency,
                   "Begin the output with its delay, as an audio callback would");
}

void add_image_options(CLI::App& command, MediaOptions& media) {
  const auto add_levels = [&](const char* name, std::vector<double>& values, const char* help) {
    return command.add_option(name, values, help)->delimiter(',')->allow_extra_args(false)->type_name("X[,X,X]");
  };
  command
      .add_option("--white", media.white, "A white pixel's value: 1 by default, or 255 for integers and Core ML images")
      ->type_name("X");
  add_levels("--mean", media.mean, "Subtract this from each channel of an image");
  add_levels("--std", media.deviation, "Then divide by this")->check(CLI::Range(1e-30, 1e30).description(""));
  command.add_flag("--bgr", media.bgr, "Put an image's blue channel first");
}

void add_call_options(CLI::App& command, CallOptions& call) {
  add_input_options(command, call);
  add_image_options(command, call.media);
  command.add_option("--backend", call.backend, "Use oneDNN where it is faster (the default), never, or where it can")
      ->check(CLI::IsMember({"auto", "none", "onednn"}).description(""))
      ->type_name("auto|none|onednn");
  command.add_flag("--check-finite", call.check_finite, "Stop at the first step that gives a NaN or an infinity");
}

void add_check_options(CLI::App& command, CallOptions& call, CheckOptions& checking) {
  command.add_option("DATA", checking.data, "ONNX test data folders, or .npz files, with inputs and expected results")
      ->type_name("");
  add_call_options(command, call);
  add_repeated(command, "-e,--expect", checking.expected, "NAME=VALUE",
               "An expected output or inner tensor, given as an input is");
  command
      .add_option("--against", checking.against, "The form of the model to compare with; the default is unoptimized")
      ->check(CLI::IsMember({"unoptimized", "float32"}).description(""))
      ->type_name("unoptimized|float32");
  command.add_option("--tolerance", checking.tolerance, "In relative L2 norm; the default is 1e-4, or 5e-3 in 16 bits")
      ->check(CLI::Range(0.0, 1e30).description(""))
      ->type_name("X");
}

// A name that promises a well-known format other than the output's `own` would mislead whoever opens the file.
void expect_format(const std::string& path, std::initializer_list<const char*> own, const char* advice) {
  const bool is_known =
      has_extension(path, {".svg", ".png", ".jpg", ".jpeg", ".gif", ".pdf",   ".html", ".dot", ".json", ".csv",
                           ".npy", ".npz", ".wav", ".flac", ".ogg", ".opus",  ".mp3",  ".m4a", ".aif",  ".aiff",
                           ".caf", ".au",  ".raw", ".pcm",  ".c",   ".cc",    ".cpp",  ".cxx", ".h",    ".hh",
                           ".hpp", ".inc", ".o",   ".a",    ".so",  ".dylib", ".dll"});
  if (is_known && !has_extension(path, own)) throw UsageError("'" + path + "' names another format: " + advice);
}

int dispatch(int argc, char** argv) {
  CLI::App app("Graphmill compiles neural networks to graph files, and runs them on the CPU or a GPU.", "graphmill");
  app.set_version_flag("--version", gmill_version());
  app.require_subcommand(0, 1);
  app.get_formatter()->enable_footer_formatting(false);
  app.footer(
      "Exit codes:\n  1 out of memory, or a fault in Graphmill\n  2 a wrong command line\n"
      "  3 a missing or damaged file\n  4 an unsupported model\n  5 a wrong name, type, shape or value\n"
      "  6 results that differ, in check");
  SourceOptions source;
  CallOptions call;
  BenchOptions timing;
  StreamOptions sound;
  CheckOptions checking;
  std::string destination;

  CLI::App& compile = add_command(app, "compile", "Compile a model to a graph file",
                                  "  graphmill compile resnet.onnx -o resnet.gmill\n"
                                  "  graphmill compile vad.onnx -o vad.gmill --shape input=1x576 --pin sr=16000\n"
                                  "  graphmill compile amp.onnx -o amp.c --stream audio=2 --single-thread",
                                  source);
  compile.add_option("-o", destination, "The graph file to write, or a .c file that embeds it")
      ->required()
      ->type_name("GRAPH");

  std::vector<std::string> functions;
  CLI::App& combine = *app.add_subcommand("combine", "Join graphs into one, as functions that share their weights");
  combine.footer("Examples:\n  graphmill combine encode=encoder.gmill decode=decoder.onnx -o speech.gmill");
  combine.add_option("FUNCTIONS", functions, "NAME=GRAPH, for a graph file or a model")->required()->type_name("");
  combine.add_option("-o", destination, "The graph file to write, or a .c file that embeds it")
      ->required()
      ->type_name("GRAPH");

  CLI::App& run =
      add_command(app, "run", "Run a graph once, and print or save its outputs",
                  "  graphmill run resnet.gmill --input input=cat.npy -o results\n"
                  "  graphmill run resnet.gmill -i cat.jpg --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 --json\n"
                  "  graphmill run resnet.onnx --random",
                  source);
  add_call_options(run, call);
  run.add_flag("--random", call.random, "Make up the inputs that are not given");
  run.add_option("-o", destination, "A folder that gets one NAME.npy for each output")->type_name("DIR");

  CLI::App& stream =
      add_command(app, "stream", "Play a sound through a graph, chunk by chunk, and give its first output",
                  "  graphmill stream amp.onnx --stream audio=2 guitar.wav -o loud.wav --chunk 64\n"
                  "  arecord -r 48000 -f S16_LE | graphmill stream amp.gmill --settle | aplay",
                  source);
  add_stream_options(stream, call, sound);

  CLI::App& inspect = add_command(app, "inspect", "Show a graph's arguments, steps and memory",
                                  "  graphmill inspect resnet.gmill\n"
                                  "  graphmill inspect detector.onnx --shape input=1x3x320x320 --dot detector.dot",
                                  source);
  add_device_options(inspect, call.device);
  inspect.add_option("--dot", destination, "Draw the graph; dot -Tsvg FILE makes a picture")->type_name("FILE");

  CLI::App& devices = *app.add_subcommand("devices", "List what --device can name");
  devices.footer("Examples:\n  graphmill devices");

  CLI::App& bench = add_command(app, "bench", "Time a graph, on random values for the inputs that are not given",
                                "  graphmill bench resnet.gmill --threads 1\n"
                                "  graphmill bench detector.onnx --shape input=1x3x320x320 --profile",
                                source);
  add_call_options(bench, call);
  bench.add_option("--seconds", timing.seconds, "How long to keep calling; the default is 1")
      ->check(CLI::Range(0.0, 1e6).description(""))
      ->type_name("S");
  bench.add_flag("--profile", timing.profile, "Time each step too");
  bench.add_option("--trace", timing.trace, "Write some calls and their steps as a trace for Perfetto")
      ->type_name("FILE");

  CLI::App& check =
      add_command(app, "check", "Compare a graph's results with expected ones, or with a plainer form of its model",
                  "  graphmill check resnet.gmill -i cat.npy --expect scores.npy\n"
                  "  graphmill check mnist/model.onnx mnist/test_data_set_0\n"
                  "  graphmill check bert.onnx -i tokens.npz --precision half",
                  source);
  add_check_options(check, call, checking);

  for (CLI::App* command : app.get_subcommands({}))
    command->add_flag_callback("--json", choose_json, "Print one JSON object, in place of text")->trigger_on_parse();

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& success) {
    return app.exit(success);
  } catch (const CLI::ParseError& error) {
    throw UsageError(complaint(app, error));
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kBadUsage;
  }

  if (compile || combine)
    expect_format(destination, {".c", ".cc", ".cpp"}, "-o writes a graph file (.gmill), or source (.c, .cc or .cpp)");
  if (run) expect_format(destination, {}, "-o makes a folder, which gets one NAME.npy for each output");
  if (inspect) expect_format(destination, {".dot"}, "--dot writes a .dot file, which dot -Tsvg makes a picture of");
  expect_format(sound.output, {".wav"}, "-o writes a .wav file, which a tool such as sox can convert");
  expect_format(timing.trace, {".json"}, "--trace writes a .json file, which Perfetto opens");

  call.random = call.random || bench;
  Json result;
  if (compile) result = compile_command(source, destination);
  if (combine) result = combine_command(functions, destination);
  if (run) result = run_command(source, call, destination);
  if (stream) result = stream_command(source, call, sound);
  if (inspect) result = inspect_command(source, call.device, destination);
  if (devices) result = devices_command();
  if (bench) result = bench_command(source, call, timing);
  if (check) result = check_command(source, call, checking);
  if (!warnings_given().empty()) result["warnings"] = warnings_given();
  if (is_json()) std::puts(json_text(result).c_str());
  if (std::fflush(stdout) != 0) report_io("write", "standard output");
  return result.value("agrees", true) ? 0 : kDiffers;
}

}  // namespace
}  // namespace gmill::tools

int main(int argc, char** argv) {
  using namespace gmill::tools;
  try {
    return dispatch(argc, argv);
  } catch (const UsageError& error) {
    return report(error.what(), kBadUsage);
  } catch (const Failure& failure) {
    return report(failure.what(), exit_code_for(failure.status()));
  } catch (const std::bad_alloc&) {
    return report("out of memory", kFailed);
  } catch (const std::exception& error) {
    return report(error.what(), kFailed);
  }
}
