#include "data/partition/origins.h"

#include <sys/stat.h>

#include <algorithm>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "data/partition/rows.h"

namespace tributary {
namespace {

using Span = RowOrigins::Span;

// The inode is used only for hard links, since file systems of object stores do not keep it.
std::string IdentityOf(const std::filesystem::path& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) == 0 && file.st_nlink > 1)
    return absl::StrCat("inode ", file.st_dev, " ", file.st_ino);
  std::error_code error;
  const std::filesystem::path canonical = std::filesystem::canonical(path, error);
  return "file " + (error ? path : canonical).string();
}

bool Intersect(std::vector<Span> a, std::vector<Span> b) {
  std::ranges::sort(a);
  std::ranges::sort(b);
  for (size_t i = 0, j = 0; i < a.size() && j < b.size();) {
    if (std::max(a[i].first, b[j].first) < std::min(a[i].second, b[j].second)) return true;
    ++(a[i].second <= b[j].second ? i : j);
  }
  return false;
}

}  // namespace

void RowOrigins::AddFile(const std::filesystem::path& path, const std::vector<Span>& rows) {
  std::vector<Span>& spans = by_store_[IdentityOf(path)];
  spans.insert(spans.end(), rows.begin(), rows.end());
}

void RowOrigins::AddArray(const Tensor& array, const std::vector<Span>& rows) {
  arrays_.push_back(array);
  std::vector<Span>& spans = by_store_["memory"];
  for (const auto& [begin, end] : rows) {
    const Tensor values = ValuesOf(SliceRows(array, begin, end));
    const auto address = reinterpret_cast<intptr_t>(values.data());
    spans.emplace_back(address, address + values.size() * Width(values.dtype()));
  }
}

void RowOrigins::AddObject(const void* object, const std::vector<Span>& rows) {
  std::vector<Span>& spans = by_store_[absl::StrCat("object ", reinterpret_cast<intptr_t>(object))];
  spans.insert(spans.end(), rows.begin(), rows.end());
}

void RowOrigins::AddNamed(const std::string& name) { by_store_["named " + name] = {{0, 1}}; }

bool RowOrigins::Overlaps(const RowOrigins& other) const {
  return std::ranges::any_of(by_store_, [&other](const auto& store) {
    const auto same = other.by_store_.find(store.first);
    return same != other.by_store_.end() && Intersect(store.second, same->second);
  });
}

}  // namespace tributary
