#ifndef TRIBUTARY_BASE_METRICS_H_
#define TRIBUTARY_BASE_METRICS_H_

#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

// This process's figures, for Prometheus. All of it is thread-safe.
namespace tributary::metrics {

struct Metric {
  const char* name;  // Without the prefix `tributary_`.
  const char* help;
};
using Labels = std::map<std::string, std::string>;

// Each metric is used with only one of these.
void Count(const Metric& counter, double amount = 1, const Labels& labels = {});
void Set(const Metric& gauge, double value, const Labels& labels = {});
void ObserveSeconds(const Metric& histogram, double seconds);

// Serves /metrics over plain HTTP while it lives.
class Endpoint {
 public:
  // `address` is HOST:PORT, where port 0 is any that is free.
  static absl::StatusOr<std::unique_ptr<Endpoint>> Start(const std::string& address);
  virtual ~Endpoint() = default;

  virtual int port() const = 0;
};

}  // namespace tributary::metrics

#endif  // TRIBUTARY_BASE_METRICS_H_
