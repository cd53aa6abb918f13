#ifndef TRIBUTARY_SECURE_CHANNEL_H_
#define TRIBUTARY_SECURE_CHANNEL_H_

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace tributary {

// An endless stream of bytes that only its two holders can predict.
class SharedRandomness {
 public:
  virtual ~SharedRandomness() = default;
  virtual void Fill(void* bytes, size_t count) = 0;
};

// A private stream of bytes to each other member of a joint computation. The parties are numbered
// from 0, and the dealer follows them. One thread at a time may use it. Its methods throw an Error
// once a stream is broken.
class Channel {
 public:
  virtual ~Channel() = default;

  virtual int self() const = 0;
  virtual int parties() const = 0;
  int dealer() const { return parties(); }
  // Identifies this joint computation. It is the same at all members, and is never used again.
  virtual std::string id() const = 0;

  // Neither call blocks. Written bytes may stay in a buffer until Flush.
  virtual void Write(int to, std::string_view bytes) = 0;
  virtual void Flush(int to) = 0;
  // Blocks until there are bytes, and returns up to `most` of them. They are valid until the next
  // read from that member.
  virtual std::string_view ReadSome(int from, size_t most) = 0;
  virtual SharedRandomness& RandomnessWith(int member) = 0;

  void Read(int from, void* bytes, size_t count);
  // These frame a message whose length the reader does not know. They keep the stream aligned to
  // words.
  void SendMessage(int to, std::string_view message);
  std::string ReceiveMessage(int from);
};

}  // namespace tributary

#endif  // TRIBUTARY_SECURE_CHANNEL_H_
