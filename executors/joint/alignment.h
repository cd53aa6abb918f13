#ifndef TRIBUTARY_EXECUTORS_JOINT_ALIGNMENT_H_
#define TRIBUTARY_EXECUTORS_JOINT_ALIGNMENT_H_

#include <string>
#include <vector>

namespace tributary {

// The code of the Error for rows that are not aligned.
inline constexpr const char* kAlignmentCode = "secret-keys";

// One party's digest of the keys in a dataset, which is empty if that has no `key`.
struct KeyDigest {
  std::string dataset;
  std::string digest;
};

// Has the parties of this thread's secret::Session compare their keys as secrets, so that they
// learn only whether they all agree. Every party has each of `of_clients`. Each party's first
// dataset in `own` that has a key is compared with that of the others, then each second, and so on.
// `own` has only datasets with rows, and a party that has some needs a key if others have one.
void CheckAlignment(const std::vector<KeyDigest>& of_clients, const std::vector<KeyDigest>& own);

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_JOINT_ALIGNMENT_H_
