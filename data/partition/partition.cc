#include "data/partition/partition.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/error.h"
#include "base/name_order.h"
#include "base/random.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "data/partition/ids.h"
#include "data/partition/owners.h"

namespace tributary {
namespace {

constexpr int64_t kMaxClients = 10'000'000;
constexpr int64_t kMaxShards = 100'000'000;

using Kind = Partition::Kind;

struct Form {
  Kind kind;
  std::string_view text;

  std::string_view name() const { return text.substr(0, text.find(':')); }
  bool Has(std::string_view part) const { return absl::StrContains(text, part); }
};

constexpr Form kForms[] = {{Kind::kFiles, "files"},
                           {Kind::kColumn, "column:NAME"},
                           {Kind::kIid, "iid:N"},
                           {Kind::kQuantity, "quantity:N:ALPHA"},
                           {Kind::kDirichlet, "dirichlet:N:ALPHA:FIELD"},
                           {Kind::kCapped, "capped_dirichlet:N:ALPHA:FIELD"},
                           {Kind::kLabels, "labels:N:PER_CLIENT:FIELD"},
                           {Kind::kShards, "shards:N:PER_CLIENT:FIELD"}};

absl::StatusOr<int64_t> ParseCount(std::string_view text, std::string_view what, int64_t most) {
  int64_t count = 0;
  if (absl::SimpleAtoi(text, &count) && count >= 1 && count <= most) return count;
  return Refused(what, " must be a whole number from 1 to ", most, ", not '", text, "'");
}

absl::StatusOr<Partition> ParseAs(const Form& form, std::string_view text) {
  // A column's name comes last, and may hold colons itself.
  const int colons = std::ranges::count(form.text, ':');
  std::vector<std::string_view> parts = absl::StrSplit(text, absl::MaxSplits(':', colons));
  for (std::string_view& part : parts) part = absl::StripAsciiWhitespace(part);
  if (parts.size() != colons + 1 || parts.front() != form.name() || parts.back().empty()) {
    return Refused("its form is ", form.text);
  }
  Partition partition{.kind = form.kind};
  if (form.kind == Kind::kFiles) return partition;
  if (form.Has("NAME") || form.Has("FIELD")) partition.by = parts.back();
  if (form.kind == Kind::kColumn) return partition;
  TRIB_ASSIGN_OR_RETURN(partition.clients, ParseCount(parts[1], "N", kMaxClients));
  if (form.Has("PER_CLIENT")) {
    TRIB_ASSIGN_OR_RETURN(partition.per_client,
                          ParseCount(parts[2], "PER_CLIENT", kMaxShards / partition.clients));
  }
  if (form.Has("ALPHA") && !(absl::SimpleAtod(parts[2], &partition.alpha) &&
                             std::isfinite(partition.alpha) && partition.alpha > 0)) {
    return Refused("ALPHA must be a number above 0, not '", parts[2], "'");
  }
  return partition;
}

Indices Iota(int64_t count) {
  Indices indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

// Groups the rows of `order` by `group_of`. The counting sort keeps their order within a group.
Division Group(const Indices& order, const Indices& group_of, int64_t groups) {
  Division division{.offsets = Indices(groups + 1), .rows = Indices(order.size())};
  for (const int64_t group : group_of) ++division.offsets[group + 1];
  std::partial_sum(division.offsets.begin(), division.offsets.end(), division.offsets.begin());
  Indices next = division.offsets;
  for (const int64_t row : order) division.rows[next[group_of[row]]++] = row;
  return division;
}

Division GroupIntoNumberedClients(const Indices& order, const Indices& owners, int64_t clients) {
  Division division = Group(order, owners, clients);
  division.clients.reserve(clients);
  for (int64_t i = 0; i < clients; ++i) division.clients.push_back(absl::StrCat(i));
  return division;
}

// Makes one group for each distinct key, named after the key. Groups are in the order of
// `rank(key)`.
template <typename Rank>
Division GroupByKey(const Indices& order, const Keys& keys, Rank rank) {
  std::vector<std::pair<decltype(rank("")), std::string_view>> distinct;
  distinct.reserve(keys.codes.size());
  for (const auto& [key, code] : keys.codes) distinct.emplace_back(rank(key), key);
  std::ranges::sort(distinct, [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : NameLess(a.second, b.second);
  });
  std::vector<std::string> names;
  names.reserve(distinct.size());
  Indices group_of_code(distinct.size());
  for (const auto& [unused, key] : distinct) {
    group_of_code[keys.codes.at(key)] = std::ssize(names);
    names.emplace_back(key);
  }
  Indices group_of = keys.rows;
  for (int64_t& group : group_of) group = group_of_code[group];
  Division division = Group(order, group_of, names.size());
  division.clients = std::move(names);
  return division;
}

// Labels that are numbers come first, in the order of their values, and texts follow.
Division GroupByLabel(const Indices& order, const Keys& labels) {
  return GroupByKey(order, labels, [](std::string_view label) {
    double value = 0;
    return absl::SimpleAtod(label, &value) && !std::isnan(value) ? value : HUGE_VAL;
  });
}

absl::StatusOr<Indices> OwnersOf(const Partition& partition, const Indices& order, const Keys& keys,
                                 RandomStream& random) {
  if (partition.kind == Kind::kIid) return IidOwners(order, partition.clients);
  const Division classes = partition.by.empty() ? Division{{""}, {0, std::ssize(order)}, order}
                                                : GroupByLabel(order, keys);
  switch (partition.kind) {
    case Kind::kDirichlet:
      return DirichletOwners(classes, partition, random);
    case Kind::kShards:
      return ShardOwners(classes.rows, partition, random);
    case Kind::kLabels:
      return LabelOwners(classes, partition, random);
    default:
      return CappedOwners(classes, partition, random);
  }
}

}  // namespace

absl::StatusOr<Partition> ParsePartition(std::string_view text) {
  const std::string_view name = absl::StripAsciiWhitespace(text.substr(0, text.find(':')));
  std::vector<std::string> names;
  std::vector<std::string_view> forms;
  for (const Form& form : kForms) {
    if (form.name() == name) {
      absl::StatusOr<Partition> partition = ParseAs(form, text);
      if (partition.ok()) return partition;
      return Annotate(partition.status(), absl::StrCat("partition '", text, "'"));
    }
    names.emplace_back(form.name());
    forms.push_back(form.text);
  }
  return Refused("partition '", text, "' is none of ", absl::StrJoin(forms, ", "),
                 DidYouMean(name, names));
}

Division DivideInOrder(std::vector<std::string> clients, std::span<const int64_t> sizes) {
  Indices offsets(sizes.size() + 1);
  std::partial_sum(sizes.begin(), sizes.end(), offsets.begin() + 1);
  Indices rows = Iota(offsets.back());
  return {std::move(clients), std::move(offsets), std::move(rows)};
}

absl::StatusOr<Division> Divide(const Partition& partition, int64_t rows, const Keys& keys,
                                uint64_t seed) {
  Indices order = Iota(rows);
  if (partition.kind == Kind::kColumn) {
    return GroupByKey(order, keys, [](std::string_view) { return 0; });
  }
  RandomStream random(FoldKey(seed, "partition"));
  random.Shuffle(std::span(order));
  TRIB_ASSIGN_OR_RETURN(const Indices owners, OwnersOf(partition, order, keys, random));
  return GroupIntoNumberedClients(order, owners, partition.clients);
}

Division DivideByIds(const Partition& partition, const Keys& ids, uint64_t seed) {
  const std::vector<uint64_t> hashes = HashIds(ids, "partition", seed);
  Indices order = Iota(std::ssize(hashes));
  std::ranges::stable_sort(order, {}, [&hashes](int64_t row) { return hashes[row]; });
  Indices owners;
  owners.reserve(hashes.size());
  for (const uint64_t hash : hashes)
    owners.push_back(static_cast<int64_t>(hash % partition.clients));
  return GroupIntoNumberedClients(order, owners, partition.clients);
}

}  // namespace tributary
