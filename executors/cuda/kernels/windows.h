#ifndef TRIBUTARY_EXECUTORS_CUDA_KERNELS_WINDOWS_H_
#define TRIBUTARY_EXECUTORS_CUDA_KERNELS_WINDOWS_H_

#include "executors/cuda/kernels/elements.h"

// Convolutions, as the factors of products, and pools.
namespace tributary::kernels {

// Images of [batch, channels, height, width], whose channels are in groups. A spot is a pixel of
// one image of the batch, and spots are numbered in row-major order.
struct Images {
  struct Spot {
    int image, y, x;
  };

  Spot SpotAt(int spot) const {
    const Divisor::Parts outer = area.Split(spot), inner = width.Split(outer.remainder);
    return {outer.quotient, inner.quotient, inner.remainder};
  }
  bool Has(int y, int x) const { return y >= 0 && y < height && x >= 0 && x < width.value(); }
  int Position(int group, int channel, Spot spot) const {
    return (spot.image * channels + group * per_group + channel) * area.value() +
           spot.y * width.value() + spot.x;
  }
  int operator()(int group, int channel, int spot) const {
    return Position(group, channel, SpotAt(spot));
  }

  int channels, per_group, height;
  Divisor area, width;
};

// How a window slides along one axis.
struct Slide {
  int ToInput(int output, int tap) const {
    return output * stride.value() - padding + tap * dilation;
  }
  // Returns -1 if no window has that tap there.
  int ToOutput(int input, int tap) const {
    const int distance = input + padding - tap * dilation;
    return distance >= 0 && stride.Remainder(distance) == 0 ? stride.Quotient(distance) : -1;
  }

  Divisor size, stride;
  int padding, dilation;
};

// A tap is an element of a filter: a channel of its group, and then a place in the window.
struct Windows {
  // The input under one tap of the window at a spot of the output.
  template <typename T>
  T Patch(Span<const T> x, int group, int spot, int tap) const {
    const Images::Spot to = output.SpotAt(spot);
    const Divisor::Parts inner = across.size.Split(tap), outer = down.size.Split(inner.quotient);
    const Images::Spot from{to.image, down.ToInput(to.y, outer.remainder),
                            across.ToInput(to.x, inner.remainder)};
    return input.Has(from.y, from.x) ? x[input.Position(group, outer.quotient, from)] : T{0};
  }

  // The transpose of Patch. Here a tap begins with a channel of the output.
  template <typename T>
  T Spread(Span<const T> y, int group, int spot, int tap) const {
    const Images::Spot from = input.SpotAt(spot);
    const Divisor::Parts inner = across.size.Split(tap), outer = down.size.Split(inner.quotient);
    const Images::Spot to{from.image, down.ToOutput(from.y, outer.remainder),
                          across.ToOutput(from.x, inner.remainder)};
    return output.Has(to.y, to.x) ? y[output.Position(group, outer.quotient, to)] : T{0};
  }

  // The weight between a channel of the input and a tap of Spread.
  template <typename T>
  T Weight(Span<const T> weights, int group, int channel, int tap) const {
    const int filter = down.size.Quotient(across.size.Quotient(tap));
    const int plane = (group * output.per_group + filter) * input.per_group + channel;
    return weights[(plane - filter) * Area() + tap];
  }

  // A pool sees each plane as an image of one channel, so its spots are positions.

  // The position of the window's first NaN, or else of the first of its greatest elements.
  template <typename T>
  int FindMaximum(Span<const T> x, int window) const {
    int best = -1;
    T most = 0;
    ForEachPixel(window, [&](int position) {
      const T value = x[position];
      if (best >= 0 && (value <= most || IsNan(most))) return;
      best = position;
      most = value;
    });
    return best;
  }

  template <typename T>
  T SumAtMaxima(Span<const T> g, Span<const T> x, int position) const {
    T total = 0;
    ForEachWindow(position, [&](int window) {
      if (FindMaximum(x, window) == position) total += g[window];
    });
    return total;
  }

  template <typename T>
  T Average(Span<const T> x, int window) const {
    T total = 0;
    ForEachPixel(window, [&](int position) { total += x[position]; });
    return total / static_cast<T>(Area());
  }

  template <typename T>
  T SumOfShares(Span<const T> g, int position) const {
    T total = 0;
    ForEachWindow(position, [&](int window) { total += g[window]; });
    return total / static_cast<T>(Area());
  }

  int Area() const { return down.size.value() * across.size.value(); }

  template <typename Visit>
  void ForEachPixel(int window, Visit visit) const {
    const Images::Spot to = output.SpotAt(window);
    const int top = down.ToInput(to.y, 0), left = across.ToInput(to.x, 0);
    const int bottom = Minimum(top + down.size.value(), input.height);
    const int right = Minimum(left + across.size.value(), input.width.value());
    for (int y = Maximum(top, 0); y < bottom; ++y) {
      for (int x = Maximum(left, 0); x < right; ++x) visit(input.Position(0, 0, {to.image, y, x}));
    }
  }

  // Visits the windows that hold a position, in order.
  template <typename Visit>
  void ForEachWindow(int position, Visit visit) const {
    const Images::Spot from = input.SpotAt(position);
    const auto first = [](Slide slide, int at) {
      const int beyond = at + slide.padding - slide.size.value();
      return beyond < 0 ? 0 : slide.stride.Quotient(beyond) + 1;
    };
    const int bottom = Minimum(down.stride.Quotient(from.y + down.padding) + 1, output.height);
    const int right =
        Minimum(across.stride.Quotient(from.x + across.padding) + 1, output.width.value());
    for (int y = first(down, from.y); y < bottom; ++y) {
      for (int x = first(across, from.x); x < right; ++x)
        visit(output.Position(0, 0, {from.image, y, x}));
    }
  }

  Images input, output;
  Slide down, across;
};

}  // namespace tributary::kernels

#endif  // TRIBUTARY_EXECUTORS_CUDA_KERNELS_WINDOWS_H_
