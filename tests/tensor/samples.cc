#include "tests/tensor/samples.h"

#include <initializer_list>
#include <map>
#include <string>

#include "tensor/functions.h"
#include "tests/tensor/arrays.h"

namespace tributary {
namespace {

class Samples {
 public:
  Samples() {
    AddElementwise();
    AddMovement();
    AddReductions();
    AddProducts();
    AddSegments();
    AddDecompositions();
    AddSources();
  }

  std::vector<Sample> Of(std::string_view name) { return samples_[name]; }

 private:
  void Add(std::initializer_list<const char*> names, const Tensors& operands,
           const Attributes& attributes = {}) {
    for (const char* name : names) samples_[name].push_back({operands, attributes});
  }
  Tensor Real(const Dims& dims) { return Noise(kF64, dims, ++seed_); }
  Tensor Positive(const Dims& dims) { return Noise(kF64, dims, ++seed_, 0.5, 3); }
  static Attribute Int(int64_t value) { return value; }

  void AddElementwise() {
    Add({"negative",
         "abs",
         "sign",
         "floor",
         "ceil",
         "trunc",
         "ops.round",
         "exp",
         "expm1",
         "erf",
         "sin",
         "cos",
         "tan",
         "tanh",
         "nn.sigmoid",
         "nn.relu",
         "ops.softplus",
         "asin",
         "acos",
         "atan",
         "sinh",
         "cosh",
         "asinh",
         "atanh",
         "erfc",
         "signbit",
         "isnan",
         "isinf",
         "isfinite",
         "ops.gelu",
         "ops.gelu_slope",
         "ops.gelu_tanh",
         "ops.gelu_tanh_slope"},
        {Real({2, 5})});
    Add({"log", "log1p", "log2", "log10", "sqrt", "lgamma"}, {Positive({2, 3})});
    Add({"acosh"}, {Positive({3}) + 1});
    const Dims pairs[][2] = {{{2, 3}, {2, 3}}, {{2, 1}, {3}}, {{}, {3}}, {{3}, {}}, {{}, {}}};
    for (const auto& [a, b] : pairs) {
      Add({"add", "subtract", "multiply", "maximum", "minimum", "ops.gate", "equal", "not_equal",
           "less", "less_equal", "atan2", "hypot", "copysign", "nextafter"},
          {Real(a), Real(b)});
      Add({"divide", "remainder", "floor_divide", "fmod"}, {4 * Real(a), Positive(b)});
      Add({"ops.pow"}, {Positive(a), Real(b)});
      Add({"ops.where"}, {Array(DType::kBool, {2, 1, 1}, {1, 0}), Real(a), Real(b)});
      Add({"ops.where"}, {Tensor::Bool(true), Real(a), Real(b)});
      Add({"bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_left_shift", "bitwise_right_shift",
           "ops.fold_key", "gcd"},
          {Digits(kI64, a, 1), Digits(kI64, b, 2)});
    }
    Add({"multiply", "divide", "ops.pow"}, {1.5, Positive({3})});
    Add({"ops.polygamma"}, {1.0, Positive({3})});
    Add({"ops.round_to_digits"}, {Real({3}), 2.0});
    Add({"ops.divide_exactly"}, {7, 2});
    Add({"ops.rounding_error"}, {kInt64Max});
    Add({"ops.ensure"}, {Tensor::Bool(true)}, {std::string("no")});
    Add({"bitwise_invert"}, {Digits(kI32, {3}, 1)});
    Add({"ops.cast"}, {Real({3})}, {kF64, false});
    Add({"ops.cast"}, {Real({})}, {kF64, true});
  }

  void AddMovement() {
    const Tensor x = Real({2, 4, 3});
    const Tensor repeated = Array(kI64, {2, 2}, {3, 0, -1, 1});
    Add({"stop_gradient", "ops.distinct"}, {x});
    Add({"ops.dim"}, {x}, {Int(1)});
    Add({"ops.reshape"}, {x, 8, 3});
    Add({"ops.expect_shape"}, {x, 2, 4, 3});
    Add({"ops.broadcast"}, {Real({3, 1}), 2, 3, 4});
    Add({"ops.permute"}, {x}, {Dims{1, 2, 0}});
    Add({"ops.concat"}, {x, Real({2, 0, 3}), Real({2, 1, 3})}, {Int(1)});
    Add({"ops.narrow"}, {x, 3, 2}, {Int(1), Int(-2)});
    Add({"ops.narrow"}, {x, 1, 2}, {Int(2), Int(1)});
    Add({"ops.take"}, {x, repeated}, {Int(1)});
    Add({"ops.take"}, {x, -1}, {Int(2)});
    for (const bool add : {false, true}) {
      Add({"ops.scatter"}, {x, repeated, Real({2, 2, 2, 3})}, {Int(1), add});
      Add({"ops.scatter"}, {x, 1, Real({4, 3})}, {Int(0), add});
    }
    Add({"ops.check_index"}, {repeated, 4}, {true});
    Add({"ops.nonzero"}, {Vector(DType::kBool, {1, 0, 1}), 2});
  }

  void AddReductions() {
    const Tensor x = Real({2, 4, 3});
    for (const Dims& axes : {Dims{}, {1}, {0, 2}, {0, 1, 2}}) {
      Add({"ops.sum", "ops.product", "ops.max", "ops.max_or_zero", "ops.min"}, {x}, {axes});
    }
    Add({"ops.product"}, {Array(kF64, {3, 3}, {2, 0, 3, 0, 0, 5, 0, 0, 0})}, {Dims{1}});
    Add({"ops.sum_to_shape"}, {x, 4, 1});
    for (const bool flag : {false, true}) {
      Add({"ops.cumulative_sum", "ops.arg_extreme", "ops.argsort"}, {x}, {Int(1), flag});
      Add({"ops.recurrence"}, {x, Real({2, 4, 3})}, {Int(1), flag});
      Add({"ops.searchsorted"}, {Vector(kF64, {-0.5, 0, 0.5}), x}, {flag});
    }
  }

  void AddProducts() {
    for (const bool ta : {false, true}) {
      for (const bool tb : {false, true}) {
        Add({"ops.matmul"}, {Real({2, ta ? 4 : 3, ta ? 3 : 4}), Real({2, tb ? 5 : 4, tb ? 4 : 5})},
            {ta, tb});
      }
    }
    Add({"ops.mixed_matmul"}, {Digits(kF32, {3, 4}, 1), Digits(DType::kBFloat16, {5, 4}, 2)},
        {false, true});
    const Tensor lines = Real({2, 3, 4}), cotangent = Sin(3 * lines),
                 epsilon = Array(lines.dtype(), {}, {0.5});
    Add({"ops.softmax", "ops.log_softmax"}, {lines}, {Int(2)});
    Add({"ops.softmax_backward", "ops.log_softmax_backward"}, {cotangent, lines}, {Int(2)});
    for (const bool centres : {false, true}) {
      Add({"ops.standardize"}, {lines, epsilon}, {Int(1), centres});
      Add({"ops.standardize_backward"}, {cotangent, lines, epsilon}, {Int(1), centres});
    }
    const Tensor image = Real({1, 4, 5, 4});
    const Tensor weight = Real({2, 2, 2, 2});
    const Tensor output = Real({1, 2, 3, 3});
    const Attributes convolution = {Dims{2, 1}, Dims{1, 0, 0, 1}, Dims{1, 2}, Int(2)};
    Add({"ops.conv2d"}, {image, weight}, convolution);
    Add({"ops.conv2d_input"}, {weight, output, 1, 4, 5, 4}, convolution);
    Add({"ops.conv2d_weight"}, {image, output, 2, 2, 2, 2}, convolution);
    const Attributes pool = {Dims{3, 2}, Dims{2, 1}, Dims{1, 0, 1, 0}};
    Add({"ops.max_pool2d", "ops.max_pool2d_index", "ops.avg_pool2d"}, {image}, pool);
    Add({"ops.avg_pool2d_input"}, {output, 1, 2, 5, 4}, pool);
    Add({"ops.max_pool2d_input"}, {output, Real({1, 2, 5, 4})}, pool);
    for (const auto& [cell, recurrent, parts] : {std::tuple("lstm", 4, 8), {"gru", 3, 6}}) {
      const Tensor weights = Real({2 * recurrent, 2}), state = Real({1, 2, 2}),
                   z = Real({3, 2, parts, 2});
      const Attributes name = {std::string(cell)};
      Add({"ops.recur"}, {Real({3, 2, 4, 2}), weights, state, Sin(3 * state)}, name);
      Add({"ops.recur_backward"}, {Sin(3 * z), z, weights}, name);
      Add({"ops.recur_tangent"}, {Real({3, 2, 5, 2}), z, weights}, name);
    }
  }

  void AddSegments() {
    const Tensor x = Real({5, 2});
    const Tensor full = Vector(kI64, {0, 1, 5});
    const Tensor gapped = Vector(kI64, {0, 0, 3, 3, 5});
    Add({"ops.add_to_bins"},
        {Reshape(Iota(8), {2, 1, 2, 2}), AsType(Reshape(gapped, {5, 1}) / 3, DType::kUint8),
         Reshape(gapped, {5, 1}) - 2, Reshape(Iota(10), {5, 1, 2})});
    Add({"ops.check_offsets"}, {gapped, 5});
    Add({"ops.same_offsets"}, {gapped, gapped});
    Add({"ops.segment_max", "ops.segment_min"}, {x, full});
    Add({"ops.segment_sum", "ops.segment_max_or_zero"}, {x, gapped});
    Add({"ops.segment_repeat"}, {Real({4, 2}), gapped, 5});
    Add({"ops.segment_repeat"}, {Real({2}), full, 5});
    for (const bool first : {false, true}) {
      Add({"ops.segment_recurrence"}, {x, Real({5, 2}), gapped}, {first});
      for (const bool second : {false, true}) {
        Add({"ops.segment_matmul"},
            {Real({14}), Real({18}), Vector(kI64, {2, 0, 1, 4}), Vector(kI64, {3, 2, 0, 2}),
             Vector(kI64, {4, 0, 2, 3}), 22},
            {first, second});
      }
    }
  }

  void AddDecompositions() {
    const Tensor square = Real({2, 3, 3});
    Add({"ops.det", "ops.det_sign", "ops.det_log"}, {square});
    Add({"ops.solve"}, {square, Real({2, 3, 2})});
    Add({"ops.qr", "ops.svd"}, {Real({2, 4, 3})});
    Add({"ops.cholesky", "ops.eigh"}, {square + Array(kF64, {3, 3}, {4, 0, 0, 0, 7, 0, 0, 0, 10})});
  }

  void AddSources() {
    Add({"ops.sort_columns"}, {Real({5, 3})});
    Add({"ops.largest"}, {Real({7}), 3});
    Add({"ops.iota"}, {3});
    Add({"ops.uniform", "ops.normal"}, {7, 2, 3}, {kF32});
    Add({"ops.integers"}, {7, 0, 9, 3});
    Add({"ops.permutation"}, {7, 3});
    Add({"ops.log_gamma_draw", "ops.poisson"}, {7, Positive({3})});
    Add({"ops.truncated_normal"}, {7, Real({3}), Positive({3}) + 1});
    Add({"ops.quote", "ops.composed"}, {Text("it's")});
    Add({"ops.format"}, {Real({2})}, {std::string(".2f")});
    Add({"ops.join"}, {Text("a"), Text("b")});
  }

  std::map<std::string_view, std::vector<Sample>> samples_;
  uint64_t seed_ = 0;
};

}  // namespace

std::vector<Sample> SamplesOf(std::string_view primitive) {
  static Samples& samples = *new Samples;
  return samples.Of(primitive);
}

}  // namespace tributary
