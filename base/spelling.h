#ifndef TRIBUTARY_BASE_SPELLING_H_
#define TRIBUTARY_BASE_SPELLING_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tributary {

// Returns "; did you mean 'x'?" for the candidate nearest to `word`, or "" if none is near. A name
// that starts with an underscore is private, and is offered only for another such name.
std::string DidYouMean(std::string_view word, const std::vector<std::string>& candidates);

// Returns a count with its noun, such as "1 client" or "2 clients".
std::string Count(int64_t count, std::string_view noun);

}  // namespace tributary

#endif  // TRIBUTARY_BASE_SPELLING_H_
