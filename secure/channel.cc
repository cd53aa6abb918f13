#include "secure/channel.h"

#include <algorithm>
#include <cstdint>

namespace tributary {
namespace {

size_t PaddingOf(uint64_t bytes) { return -bytes % sizeof(uint64_t); }

}  // namespace

void Channel::Read(int from, void* bytes, size_t count) {
  for (auto* next = static_cast<char*>(bytes); count > 0;) {
    const std::string_view part = ReadSome(from, count);
    next = std::ranges::copy(part, next).out;
    count -= part.size();
  }
}

void Channel::SendMessage(int to, std::string_view message) {
  const uint64_t length = message.size();
  Write(to, {reinterpret_cast<const char*>(&length), sizeof length});
  Write(to, message);
  Write(to, std::string(PaddingOf(length), '\0'));
  Flush(to);
}

// Memory is allocated only for bytes that have arrived, since the stated length is not trusted.
std::string Channel::ReceiveMessage(int from) {
  uint64_t length = 0;
  Read(from, &length, sizeof length);
  std::string message;
  while (message.size() < length) message += ReadSome(from, length - message.size());
  Read(from, &length, PaddingOf(length));
  return message;
}

}  // namespace tributary
