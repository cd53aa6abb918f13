#include "data/partition/owners.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "absl/container/flat_hash_set.h"
#include "base/error.h"
#include "base/spelling.h"
#include "tensor/cpu/sampling.h"

namespace tributary {
namespace {

// NIID-Bench draws the whole division again until every client has this many rows.
constexpr int64_t kLeastRows = 10;
// The most shares that are drawn in all those attempts together, which takes a few seconds.
constexpr int64_t kMaxShares = 20'000'000;

std::span<const int64_t> RowsOf(const Division& classes, size_t label) {
  return std::span(classes.rows)
      .subspan(classes.offsets[label], classes.offsets[label + 1] - classes.offsets[label]);
}

// Deals `rows` rows by Dirichlet shares to the clients whose `sizes` are below `cap`, and returns
// how many each gets.
Indices DrawCounts(int64_t rows, const Indices& sizes, double cap, double alpha,
                   RandomStream& random) {
  std::vector<double> ends;
  for (const int64_t size : sizes) {
    // At a smaller alpha the logarithm would overflow, and one client takes all anyway.
    const double share = DrawLogGamma(random, std::max(alpha, 1e-200), 0);
    ends.push_back(static_cast<double>(size) < cap ? share : -HUGE_VAL);
  }
  const double largest = std::ranges::max(ends);
  double total = 0;
  for (double& end : ends) end = total += std::exp(end - largest);
  Indices counts;
  int64_t dealt = 0;
  for (const double end : ends) {
    counts.push_back(static_cast<int64_t>(end / total * static_cast<double>(rows)) - dealt);
    dealt += counts.back();
  }
  return counts;
}

}  // namespace

Indices IidOwners(const Indices& shuffled, int64_t clients) {
  Indices owners(shuffled.size());
  for (size_t i = 0; i < shuffled.size(); ++i) owners[shuffled[i]] = i % clients;
  return owners;
}

// Each class draws its shares of the clients from Dirichlet(alpha), and its rows from those shares.
// Polya's urn has the same distribution without drawing the shares, which would take time for every
// pair of class and client, and would all underflow at a small alpha.
Indices DirichletOwners(const Division& classes, const Partition& partition, RandomStream& random) {
  Indices owners(classes.rows.size());
  const double prior = partition.alpha * static_cast<double>(partition.clients);
  for (size_t label = 0; label < classes.clients.size(); ++label) {
    const int64_t begin = classes.offsets[label];
    for (int64_t i = begin; i < classes.offsets[label + 1]; ++i) {
      const auto earlier = static_cast<double>(i - begin);
      const bool follows = random.Uniform() < earlier / (earlier + prior);
      owners[classes.rows[i]] = follows ? owners[classes.rows[begin + random.Below(i - begin)]]
                                        : static_cast<int64_t>(random.Below(partition.clients));
    }
  }
  return owners;
}

// Rows sorted by label are cut into equal shards, which are dealt at random.
Indices ShardOwners(const Indices& sorted, const Partition& partition, RandomStream& random) {
  std::vector<int32_t> holders(partition.clients * partition.per_client);
  for (size_t i = 0; i < holders.size(); ++i) holders[i] = i % partition.clients;
  random.Shuffle(std::span(holders));
  Indices owners(sorted.size());
  for (size_t i = 0; i < sorted.size(); ++i) {
    owners[sorted[i]] = holders[i * holders.size() / sorted.size()];
  }
  return owners;
}

// A client that has its even part of all the rows gets none of the later classes.
absl::StatusOr<Indices> CappedOwners(const Division& classes, const Partition& partition,
                                     RandomStream& random) {
  const int64_t rows = std::ssize(classes.rows);
  const int64_t shares = std::ssize(classes.clients) * partition.clients;
  if (rows < kLeastRows * partition.clients) {
    return Refused("this partition gives each client at least ", kLeastRows,
                   " rows, but there are ", Count(rows, "row"), " for ",
                   Count(partition.clients, "client"));
  }
  if (shares > kMaxShares)
    return Refused("in this partition, the classes times the clients may be at most ", kMaxShares);
  const double cap = static_cast<double>(rows) / static_cast<double>(partition.clients);
  for (int64_t attempts = std::min<int64_t>(kMaxShares / shares, 100'000); attempts > 0;
       --attempts) {
    const RandomStream start = random;
    Indices sizes(partition.clients);
    const auto deal = [&](size_t label, RandomStream& stream) {
      Indices counts =
          DrawCounts(std::ssize(RowsOf(classes, label)), sizes, cap, partition.alpha, stream);
      std::ranges::transform(sizes, counts, sizes.begin(), std::plus());
      return counts;
    };
    for (size_t label = 0; label < classes.clients.size(); ++label) deal(label, random);
    if (std::ranges::min(sizes) < kLeastRows) continue;
    // Only the attempt that succeeds goes through the rows, by making its draws again.
    random = start;
    std::ranges::fill(sizes, 0);
    Indices owners(rows);
    for (size_t label = 0; label < classes.clients.size(); ++label) {
      auto row = RowsOf(classes, label).begin();
      const Indices counts = deal(label, random);
      for (int64_t client = 0; client < partition.clients; ++client) {
        for (int64_t i = 0; i < counts[client]; ++i) owners[*row++] = client;
      }
    }
    return owners;
  }
  return Refused("no draw of this partition gave each client ", kLeastRows,
                 " rows; give fewer clients or a larger ALPHA, or use the partition dirichlet");
}

// Client i holds class i, counted round, and others that it draws. A class's holders share it
// evenly.
absl::StatusOr<Indices> LabelOwners(const Division& classes, const Partition& partition,
                                    RandomStream& random) {
  const int64_t count = std::ssize(classes.clients);
  if (count == 0) return Indices();
  if (partition.per_client > count || partition.clients * partition.per_client < count) {
    return Refused(Count(partition.clients, "client"), " with ", partition.per_client,
                   " classes each cannot hold the ", count, " classes of '", partition.by, "'");
  }
  std::vector<Indices> holders(count);
  // With fewer clients than classes, each starts from several, so that no class is left out.
  for (int64_t client = 0; client < partition.clients; ++client) {
    absl::flat_hash_set<int64_t> own;
    for (int64_t label = client % count; label < count; label += partition.clients)
      own.insert(label);
    while (std::ssize(own) < partition.per_client) own.insert(random.Below(count));
    for (const int64_t label : own) holders[label].push_back(client);
  }
  Indices owners(classes.rows.size());
  for (int64_t label = 0; label < count; ++label) {
    size_t next = 0;
    for (const int64_t row : RowsOf(classes, label))
      owners[row] = holders[label][next++ % holders[label].size()];
  }
  return owners;
}

}  // namespace tributary
