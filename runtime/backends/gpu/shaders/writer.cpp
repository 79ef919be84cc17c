#include "runtime/backends/gpu/shaders/writer.hpp"

#include <algorithm>
#include <bit>

#include "runtime/backends/gpu/shaders/programs.hpp"

namespace gmill::gpu {
namespace {

// A shader addresses no less than a word, so narrower elements are fields of one.
bool is_field(const Tensor& tensor) { return size_of(tensor.dtype) < 4 && !tensor.is_half; }

std::string about_field(std::string_view text, DType dtype) {
  const int64_t size = size_of(dtype);
  return fill(text, {{"$word", cat("$name_data[at / ", 4 / size, "u]")},
                     {"$shift", cat("(at % ", 4 / size, "u * ", 8 * size, "u)")},
                     {"$bits", cat(8 * size, "u")},
                     {"$mask", size == 1 ? "255u" : "65535u"}});
}

std::string read_element(const Tensor& tensor) {
  if (!is_field(tensor)) return cat(carrier(tensor.dtype), "($name_data[at])");
  const char* text = tensor.dtype == DType::F16        ? "unpack2x16float($word >> $shift).x"
                     : tensor.dtype == DType::BF16     ? "bitcast<f32>(($word >> $shift) << 16u)"
                     : is_signed_integer(tensor.dtype) ? "extractBits(i32($word), $shift, $bits)"
                                                       : "($word >> $shift) & $mask";
  return about_field(text, tensor.dtype);
}

std::string stored_value(const Tensor& tensor, int lanes) {
  if (!tensor.is_half) return "value";
  if (tensor.dtype == DType::F16) return lanes == 4 ? "vec4<f16>(value)" : "f16(value)";
  return fill("$H(select(value, sign(value) * 65504.0, abs(value) > $F(65504.0)))",
              {{"$H", lanes == 4 ? "vec4<f16>" : "f16"}, {"$F", carrier(DType::F32, lanes)}});
}

std::string write_element(const Tensor& tensor) {
  if (!is_field(tensor)) return cat("$name_data[at] = ", stored_value(tensor, 1), ";");
  const char* field = tensor.dtype == DType::F16    ? "pack2x16float(vec2f(value, 0.0))"
                      : tensor.dtype == DType::BF16 ? "(bitcast<u32>(value) >> 16u)"
                                                    : "u32(value)";
  return about_field(cat("atomicAnd(&$word, ~($mask << $shift)); atomicOr(&$word, (", field, " & $mask) << $shift);"),
                     tensor.dtype);
}

DType sum_type(const Job& job) { return job[0].dtype == DType::U8 ? DType::I32 : DType::F32; }

}  // namespace

std::string fill(std::string_view text, std::initializer_list<std::pair<std::string_view, std::string>> marks) {
  std::string filled(text);
  for (const auto& [mark, value] : marks) {
    for (size_t at = filled.find(mark); at != std::string::npos; at = filled.find(mark, at + value.size()))
      filled.replace(at, mark.size(), value);
  }
  return filled;
}

std::string repeat(int64_t count, std::string_view mark, std::string_view text) {
  std::string copies;
  for (int64_t i = 0; i < count; ++i) copies += fill(text, {{mark, cat(i)}});
  return copies;
}

std::string carrier(DType dtype, int lanes) {
  const std::string element =
      is_float(dtype) ? "f32" : cat(is_signed_integer(dtype) ? "i" : "u", size_of(dtype) == 8 ? 64 : 32);
  return lanes == 1 ? element : cat("vec4<", element, ">");
}

int64_t power_of_two_from(int64_t least) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(least, 1))));
}

std::string Writer::number(const std::string& name, int64_t value) {
  source_.numbers.push_back({name, static_cast<uint32_t>(value)});
  return name;
}

void Writer::real(const std::string& name, float value) {
  add(cat("fn ", name, "() -> f32 { return bitcast<f32>(", std::bit_cast<uint32_t>(value), "u); }\n"));
}

void Writer::locate(const std::string& name, const Space& space) {
  std::string body;
  for (size_t i = space.axes.size(); i-- > 0;) {
    const auto& [size, strides] = space.axes[i];
    const std::string prefix = cat(name, "_", space.axes.size() - i);
    body += i == 0 ? "  step = rest;\n"
                   : fill("  step = rest % $n; rest /= $n;\n", {{"$n", number(prefix, std::max<int64_t>(size, 1))}});
    for (size_t column = 0; column < strides.size(); ++column) {
      if (strides[column] != 0)
        body += cat("  at[", column, "] += step * ", number(cat(prefix, "_", column), strides[column]), ";\n");
    }
  }
  add(cat("fn ", name, "(index: u32) -> At {\n  var at = At(); var rest = index; var step = 0u;\n", body,
          "  return at;\n}\n"));
}

bool Writer::bind(const std::string& name, size_t index, const Lanes& lanes, Spaces spaces, bool writes) {
  const Tensor& tensor = job_[index];
  const bool is_whole = lanes.count == 4 && lanes.steps[index] == 1 && tensor.is_aligned && !is_field(tensor) &&
                        std::ranges::all_of(spaces, [&](const Space* space) { return space->is_aligned(index); });
  std::string element = tensor.is_half      ? "f16"
                        : !is_field(tensor) ? carrier(tensor.dtype)
                        : writes            ? "atomic<u32>"
                                            : "u32";
  if (is_whole) element = cat("vec4<", element, ">");
  source_.bindings.push_back({index, source_.numbers.size()});
  number(name + "_offset", 0);
  add(cat("@group(0) @binding(", source_.bindings.size(), ") var<storage, ", tensor.is_written ? "read_write" : "read",
          "> ", name, "_data: array<", element, ">;\n"));
  if (!is_whole && lanes.count == 4) number(name + "_step", lanes.steps[index]);
  return is_whole;
}

void Writer::read(const std::string& name, size_t index, const Lanes& lanes, Spaces spaces) {
  const Tensor& tensor = job_[index];
  std::string text, value;
  if (tensor.bits) {
    value = cat("bitcast<$T>(", *tensor.bits, "u)");
  } else if (bind(name, index, lanes, spaces, false)) {
    value = "$name_data[at / 4u]";
  } else {
    text = cat("fn $name_element(at: u32) -> $T { return ", read_element(tensor), "; }\n");
    const bool is_one = lanes.count == 1 || lanes.steps[index] == 0;
    value = is_one ? "$name_element(at)" : repeat(4, "$l", "$name_element(at + $lu * $name_step), ");
  }
  text += cat("fn $name(offset: u32) -> $V { ", tensor.bits ? "" : "let at = offset + $name_offset; ", "return $V(",
              value, "); }\n");
  add(fill(text, {{"$name", name}, {"$T", carrier(tensor.dtype)}, {"$V", carrier(tensor.dtype, lanes.count)}}));
}

void Writer::write(const std::string& name, size_t index, const Lanes& lanes, Spaces spaces) {
  const Tensor& tensor = job_[index];
  std::string text, body;
  if (bind(name, index, lanes, spaces, true)) {
    body = cat("$name_data[at / 4u] = ", stored_value(tensor, 4), ";");
  } else {
    text = cat("fn $name_element(at: u32, value: $T) { ", write_element(tensor), " }\n");
    body = lanes.count == 1 ? "$name_element(at, value);"
                            : repeat(4, "$l", "$name_element(at + $lu * $name_step, value[$l]); ");
  }
  text += cat("fn $name(offset: u32, value: $V) { let at = offset + $name_offset; ", body, " }\n");
  add(fill(text, {{"$name", name}, {"$T", carrier(tensor.dtype)}, {"$V", carrier(tensor.dtype, lanes.count)}}));
}

void Writer::use_faults() {
  if (std::ranges::count(source_.bindings, Source::fault, &Source::Binding::tensor) > 0) return;
  source_.bindings.push_back({Source::fault, source_.numbers.size()});
  number("TASK", static_cast<int64_t>(job_.task));
  add(fill(R"(@group(0) @binding($binding) var<storage, read_write> fault: array<atomic<u32>, 5>;
fn report(low: u32, high: u32, size: u32) {
  if atomicAdd(&fault[0], 1u) == 0u {
    atomicStore(&fault[1], low);
    atomicStore(&fault[2], high);
    atomicStore(&fault[3], size);
    atomicStore(&fault[4], TASK);
  }
}
)",
           {{"$binding", cat(source_.bindings.size())}}));
}

void Writer::check_indices(DType dtype, bool wraps) {
  use_faults();
  flag("WRAPS", wraps);
  add(fill(R"(fn checked(index: $T, size: u32) -> u32 {
  let place = select(index, index + $T(size), WRAPS && index < $T(0));
  if place >= $T(0) && place < $T(size) { return u32(place); }
  report(u32(index), u32((index >> 16u) >> 16u), size);
  return 0u;
}
)",
           {{"$T", carrier(dtype)}}));
}

// Once a driver has cut one loop, it ends every later one after a turn. It cannot unroll this one, not knowing that
// id.z is 0.
std::string Writer::check_for_cut_loops() {
  if (!job_.traits.may_cut_loops) return "";
  use_faults();
  return cat("  var turns = 0u;\n  while turns < id.z + 2u { turns++; }\n", "  if turns < 2u { report(0u, 0u, ",
             Source::cut_loop, "u); }\n");
}

void Writer::use_math() {
  if (!std::exchange(has_math_, true)) add(math_functions());
}

void Writer::finish(const Program& program, size_t first, const Lanes& lanes, Spaces spaces) {
  const size_t result = job_.result;
  const DType own = sum_type(job_);
  const auto offset = [&](size_t tensor) {
    const int64_t step = lanes.steps.empty() ? 0 : lanes.steps[tensor];
    return cat("at[", tensor, "]", step == 0 ? "" : cat(" + column * ", number(cat("column_", tensor), step)));
  };
  const std::string lane = lanes.count == 1 ? "" : "[$l]";
  std::vector<DType> types(first > 0 ? 1 : 0, own);
  std::string loads, arguments = first > 0 ? cat("value", lane, ", ") : "";
  for (size_t i = first; i < result; ++i) {
    read(cat("input", i), i, lanes, spaces);
    loads += cat("  let x", i, " = input", i, "(", offset(i), ");\n");
    arguments += cat("x", i, lane, ", ");
    types.push_back(job_[i].dtype);
  }
  write("result", result, lanes, spaces);
  if (!program.empty()) use_math();
  add(write_program(program, types));
  add(cat("fn finish(at: At, column: u32", first > 0 ? cat(", value: ", carrier(own, lanes.count)) : "", ") {\n", loads,
          "  result(", offset(result), ", ", carrier(job_[result].dtype, lanes.count), "(",
          repeat(lanes.count, "$l", cat("program(", arguments, "), ")), "));\n}\n"));
}

void Writer::finish_four(const Program& program, size_t first, const Axis& columns, const Space& rows) {
  const bool is_whole = columns.size % 4 == 0;
  number("COLUMNS", columns.size);
  finish(program, first, {is_whole ? 4 : 1, columns.strides}, {&rows});
  add(cat("fn finish_four(at: At, column: u32, value: ", carrier(sum_type(job_), 4), ") {\n",
          is_whole ? "  if column < COLUMNS { finish(at, column, value); }\n"
                   : "  for (var l = 0u; l < 4u && column + l < COLUMNS; l++) { finish(at, column + l, value[l]); }\n",
          "}\n"));
}

Source Writer::in_groups(const char* kernel, int64_t groups, int64_t threads) {
  number("GROUPS", groups);
  constant("THREADS", threads);
  const std::string check = check_for_cut_loops();
  add(fill(R"(alias At = array<u32, $columns>;
@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  load_numbers();
  let group = id.x + id.y * $widthu;
  if group < GROUPS { work(group, thread % THREADS); }
$check}
)",
           {{"$check", check}, {"$columns", cat(job_.tensors.size() + spare_columns)}, {"$width", cat(grid_width)}}));
  source_.kernel = kernel;
  source_.groups = groups;
  return std::move(source_);
}

Source Writer::for_each(const char* kernel, int64_t count) {
  constexpr int64_t threads = 128;
  number("COUNT", count);
  add("fn work(group: u32, thread: u32) { let index = group * THREADS + thread; if index < COUNT { each(index); } }\n");
  return in_groups(kernel, ceil_div(count, threads), threads);
}

}  // namespace gmill::gpu
