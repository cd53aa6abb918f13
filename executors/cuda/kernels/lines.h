#ifndef TRIBUTARY_EXECUTORS_CUDA_KERNELS_LINES_H_
#define TRIBUTARY_EXECUTORS_CUDA_KERNELS_LINES_H_

#include "executors/cuda/kernels/reduce.h"

namespace tributary::kernels {

// The ops of tensor/ops/nn/lines.cc, on one line for each team. An operand is a function of a
// position in the array. Each result goes through `finish`.
template <int kWidth, typename T, typename Finish, typename Result>
class Line {
 public:
  Line(int lines, int length, Finish finish, Span<Result> out)
      : length_(length),
        begin_(team_.index < lines ? team_.index * length : 0),
        end_(team_.index < lines ? begin_ + length : 0),
        finish_(finish),
        out_(out) {}

  template <typename X>
  void Softmax(X x) const {
    const T most = team_.template Fold<Largest<T>>(begin_, end_, x);
    const T total = Total([&](int i) { return exp(x(i) - most); });
    Write([&](int i) { return exp(x(i) - most) / total; });
  }

  template <typename X>
  void LogSoftmax(X x) const {
    const T most = team_.template Fold<Largest<T>>(begin_, end_, x);
    const T shift = log(Total([&](int i) { return exp(x(i) - most); }));
    Write([&](int i) { return x(i) - most - shift; });
  }

  template <typename G, typename Y>
  void SoftmaxBackward(G g, Y y) const {
    const T dot = Total([&](int i) { return g(i) * y(i); });
    Write([&](int i) { return y(i) * (g(i) - dot); });
  }

  template <typename G, typename Y>
  void LogSoftmaxBackward(G g, Y y) const {
    const T total = Total(g);
    Write([&](int i) { return g(i) - exp(y(i)) * total; });
  }

  template <typename X, typename Epsilon>
  void Standardize(X x, Epsilon epsilon, bool centres) const {
    const T centre = centres ? Centre(x) : 0, scale = Scale(x, centre, epsilon(0));
    Write([&](int i) { return (x(i) - centre) * scale; });
  }

  template <typename G, typename X, typename Epsilon>
  void StandardizeBackward(G g, X x, Epsilon epsilon, bool centres) const {
    const T centre = centres ? Centre(x) : 0, scale = Scale(x, centre, epsilon(0));
    const T mean = centres ? Mean(g) : 0;
    const T slope = Mean([&](int i) { return g(i) * (x(i) - centre); }) * scale;
    Write([&](int i) { return (g(i) - mean - (x(i) - centre) * scale * slope) * scale; });
  }

 private:
  template <typename Term>
  T Total(Term term) const {
    return team_.template Fold<Adding<T>>(begin_, end_, term);
  }
  template <typename Term>
  T Mean(Term term) const {
    return Total(term) / static_cast<T>(length_);
  }

  // Measured from the first element, the mean of equal ones is exact.
  template <typename X>
  T Centre(X x) const {
    const T first = x(begin_);
    return first + Mean([&](int i) { return x(i) - first; });
  }
  template <typename X>
  T Scale(X x, T centre, T epsilon) const {
    return 1 / sqrt(Mean([&](int i) { return (x(i) - centre) * (x(i) - centre); }) + epsilon);
  }

  template <typename Element>
  void Write(Element element) const {
    for (int i = begin_ + team_.member; i < end_; i += kWidth) out_[i] = finish_(i, element(i));
  }

  Team<kWidth, true> team_;
  int length_, begin_, end_;
  Finish finish_;
  Span<Result> out_;
};

template <int kWidth, typename T, typename Finish, typename Result>
Line<kWidth, T, Finish, Result> OwnLine(int lines, int length, Finish finish, Span<Result> out) {
  return {lines, length, finish, out};
}

}  // namespace tributary::kernels

#endif  // TRIBUTARY_EXECUTORS_CUDA_KERNELS_LINES_H_
