#ifndef TRIBUTARY_BASE_METRICS_H_
#define TRIBUTARY_BASE_METRICS_H_

#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

// The metrics that this process exports to Prometheus. Everything here is thread-safe.
namespace tributary::metrics {

struct Metric {
  const char* name;  // The exported name is this one with the prefix `tributary_`.
  const char* help;
};
using Labels = std::map<std::string, std::string>;

// A metric is a counter, a gauge or a histogram, so pass it to only one of these functions.
void Count(const Metric& counter, double amount = 1, const Labels& labels = {});
void Set(const Metric& gauge, double value, const Labels& labels = {});
void ObserveSeconds(const Metric& histogram, double seconds);

// Serves /metrics over plain HTTP while it lives.
class Endpoint {
 public:
  // `address` is HOST:PORT. Port 0 picks any free port.
  static absl::StatusOr<std::unique_ptr<Endpoint>> Start(const std::string& address);
  virtual ~Endpoint() = default;

  virtual int port() const = 0;
};

}  // namespace tributary::metrics

#endif  // TRIBUTARY_BASE_METRICS_H_
