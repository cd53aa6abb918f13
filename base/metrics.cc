#include "base/metrics.h"

#include <exception>
#include <utility>

#include "base/error.h"
#include "prometheus/counter.h"
#include "prometheus/exposer.h"
#include "prometheus/gauge.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"

namespace tributary::metrics {
namespace {

const std::shared_ptr<prometheus::Registry>& Registry() {
  static const auto* const registry =
      new std::shared_ptr<prometheus::Registry>(std::make_shared<prometheus::Registry>());
  return *registry;
}

// Registering a name a second time returns the existing family.
template <typename Builder>
auto& FamilyOf(Builder builder, const Metric& metric) {
  return builder.Name(absl::StrCat("tributary_", metric.name))
      .Help(metric.help)
      .Register(*Registry());
}

class HttpEndpoint final : public Endpoint {
 public:
  explicit HttpEndpoint(const std::string& address) : exposer_(address) {
    exposer_.RegisterCollectable(Registry());
  }

  int port() const override { return exposer_.GetListeningPorts().at(0); }

 private:
  prometheus::Exposer exposer_;
};

}  // namespace

void Count(const Metric& counter, double amount, const Labels& labels) {
  // Finding a counter in the registry costs more than the message that it counts.
  thread_local std::map<std::pair<const Metric*, Labels>, prometheus::Counter*> known;
  prometheus::Counter*& found = known[{&counter, labels}];
  if (found == nullptr) found = &FamilyOf(prometheus::BuildCounter(), counter).Add(labels);
  found->Increment(amount);
}

void Set(const Metric& gauge, double value, const Labels& labels) {
  FamilyOf(prometheus::BuildGauge(), gauge).Add(labels).Set(value);
}

void ObserveSeconds(const Metric& histogram, double seconds) {
  FamilyOf(prometheus::BuildHistogram(), histogram)
      .Add({}, prometheus::Histogram::BucketBoundaries{0.01, 0.1, 1, 10, 60, 600, 3600})
      .Observe(seconds);
}

absl::StatusOr<std::unique_ptr<Endpoint>> Endpoint::Start(const std::string& address) {
  try {
    return std::make_unique<HttpEndpoint>(address);
  } catch (const std::exception&) {
    return Refused("cannot serve metrics on ", address,
                   ": the port is in use, or the host is not this machine");
  }
}

}  // namespace tributary::metrics
