// Layers that read or write at positions which are data.
#include "compiler/lower/indexing.hpp"

#include "compiler/coreml/network/call.hpp"
#include "compiler/lower/boxes.hpp"
#include "compiler/lower/known.hpp"
#include "compiler/lower/search.hpp"
#include "compiler/lower/shaping.hpp"

namespace gmill::coreml::layers {
namespace {

const nn::Integers& integers(const Call& n) { return n.parameters<nn::Integers>(); }

Combine combination(int64_t mode) {
  using enum Combine;
  return option(mode, {Replace, Add, Subtract, Multiply, Divide, Max, Min});
}

Tensor gather_slices(const Call& n) { return gather(n[0], n.whole(1), n.axis(integers(n).a())); }
Tensor gather_along(const Call& n) { return gather_elements(n[0], n.whole(1), n.axis(integers(n).a())); }

Tensor scatter(const Call& n) {
  const nn::Integers& p = integers(n);
  const int axis = n.axis(p.a());
  const Tensor places = merge_axes(n.whole(1), 0, n[1].rank());
  Shape shape = n[0].shape();
  shape[axis] = places.size(0);
  return scatter_slices(n.real(), places, reshape(n.real(2), shape), axis, combination(p.b()));
}

Tensor scatter_points(const Call& n) {
  return scatter_nd(n.real(), n.whole(1), n.real(2), combination(integers(n).a()));
}

Tensor scatter_along(const Call& n) {
  const nn::Integers& p = integers(n);
  return scatter_elements(n.real(), n.whole(1), n.real(2), n.axis(p.a()), combination(p.b()));
}

Tensor reverse_each(const Call& n) {
  const nn::Integers& p = integers(n);
  return reverse_sequences(n[0], n.whole(1), n.axis(p.a()), n.axis(p.b()));
}

Tensor non_zero(const Call& n) { return swap_axes(nonzero(truth(n[0])), 0, 1); }

Tensor band_part(const Call& n) {
  const auto width = [](int64_t given) { return given < 0 ? infinity : static_cast<double>(given); };
  return keep_band(n.real(), -width(integers(n).a()), width(integers(n).b()));
}
Tensor lower_triangle(const Call& n) { return keep_band(n.real(), -infinity, static_cast<double>(integers(n).a())); }
Tensor upper_triangle(const Call& n) { return keep_band(n.real(), static_cast<double>(integers(n).a()), infinity); }

Tensor one_of_many(const Call& n) {
  const auto& p = n.parameters<nn::OneHot>();
  const Tensor hot = one_hot(n.whole(0), n.has(1) ? to_size(n[1]) : p.depth(), resolve_axis(p.axis(), n[0].rank() + 1));
  return where(hot, n.scalar(p.on()), p.off());
}

// The further inputs stand for the parameters.
Tensors suppress(const Call& n) {
  const auto& p = n.parameters<nn::Suppression>();
  for (const size_t input : {0, 1}) expect_rank(n[input], 3, "each of the boxes and the scores");
  const Tensor overlap = n.has(2) ? n.real(2) : n.scalar(p.overlap());
  const Tensor least_score = n.has(3) ? n.real(3) : n.scalar(p.least_score());
  const Dim limit = n.has(4) ? to_size(n[4]) : p.limit();
  const Detections kept = detect(n.real(0), n.real(1), limit, overlap, least_score, p.per_class());
  return {kept.boxes, kept.scores, kept.indices, kept.counts};
}

constexpr Kind table[] = {
    {930, "gather", gather_slices},
    {935, "scatter", scatter},
    {940, "gatherND", [](const Call& n) { return gather_nd(n[0], n.whole(1), 0); }},
    {945, "scatterND", scatter_points},
    {952, "gatherAlongAxis", gather_along},
    {954, "scatterAlongAxis", scatter_along},
    {965, "reverseSeq", reverse_each},
    {1313, "whereNonZero", non_zero},
    {1315, "matrixBandPart", band_part},
    {1320, "lowerTriangular", lower_triangle},
    {1325, "upperTriangular", upper_triangle},
    {1400, "NonMaximumSuppression", suppress},
    {1450, "oneHot", one_of_many},
};

}  // namespace

Kinds indexing_kinds() { return table; }

}  // namespace gmill::coreml::layers
