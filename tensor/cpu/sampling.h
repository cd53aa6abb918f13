#ifndef TRIBUTARY_TENSOR_CPU_SAMPLING_H_
#define TRIBUTARY_TENSOR_CPU_SAMPLING_H_

#include "base/random.h"

// One draw from a distribution that needs rejection. Each throws an Error on parameters outside its
// domain. Those with one parameter ignore the second.
namespace tributary {

// The logarithm of a gamma variate with this shape and a scale of one.
double DrawLogGamma(RandomStream& stream, double shape, double unused);
double DrawPoisson(RandomStream& stream, double rate, double unused);
// A standard normal variate, given that it is between the bounds.
double DrawTruncatedNormal(RandomStream& stream, double lower, double upper);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_SAMPLING_H_
