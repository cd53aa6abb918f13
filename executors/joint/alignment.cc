#include "executors/joint/alignment.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "base/error.h"
#include "secure/sharing/secret.h"
#include "tensor/core_functions.h"

namespace tributary {
namespace {

constexpr const char* kHowTheyPair =
    "each party's first dataset with a key is compared with the others' first, and so on; give one "
    "party several datasets with Party[T, \"name\"]";

Tensor AsNumbers(std::string_view digest) {
  constexpr size_t kDigits = 15;
  std::vector<int64_t> numbers(3);
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (!absl::SimpleHexAtoi(digest.substr(i * kDigits, kDigits), &numbers[i]))
      throw Error(kAlignmentCode, "a digest of keys is malformed");
  }
  return Tensor::Of({std::ssize(numbers)}, numbers);
}

}  // namespace

void CheckAlignment(const std::vector<KeyDigest>& of_clients, const std::vector<KeyDigest>& own) {
  Dims has_key;
  Tensors digests;
  std::vector<std::string> names;
  for (const std::vector<KeyDigest>* const list : {&of_clients, &own}) {
    for (const auto& [dataset, digest] : *list) {
      if (list == &of_clients) has_key.push_back(!digest.empty());
      if (digest.empty()) continue;
      digests.push_back(AsNumbers(digest));
      names.push_back(dataset);
    }
  }
  if (!of_clients.empty() && std::ranges::count(secret::Announce(has_key), has_key) <
                                 secret::Session::Current().channel().parties()) {
    throw Error(kAlignmentCode, "some clients give a dataset a 'key', and others do not");
  }
  const std::vector<Tensors> all = secret::ShareAll(digests);
  const bool lacks_key = !own.empty() && digests.empty();
  const std::vector<Dims> lacking = secret::Announce({lacks_key});
  for (size_t i = 0; i < std::ranges::max(all, {}, &Tensors::size).size(); ++i) {
    Tensors compared;
    for (const Tensors& party : all) {
      if (i < party.size()) compared.push_back(party[i]);
    }
    const std::string name = i < names.size() ? names[i] : "a dataset";
    if (compared.size() == 1) {
      throw Error(kAlignmentCode, name,
                  " has a 'key', but no other party's dataset has one to align by")
          .Help(kHowTheyPair);
    }
    if (std::ranges::count(lacking, Dims{1}) > 0) {
      throw Error(kAlignmentCode, "one party has no 'key' for its rows, while the others align ",
                  "theirs by one");
    }
    if (secret::Reveal(All(Equal(Stack(compared), compared[0]))).As<bool>()) continue;
    throw Error(kAlignmentCode, "the keys of ", name,
                " are not the same at all parties, so their rows cannot be aligned")
        .Help("all need the same keys, spelt alike, after drop_missing and split",
              own.empty() ? "" : absl::StrCat("; ", kHowTheyPair));
  }
}

}  // namespace tributary
