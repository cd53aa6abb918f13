#ifndef TRIBUTARY_TESTS_SECURE_SHARING_WATCHED_H_
#define TRIBUTARY_TESTS_SECURE_SHARING_WATCHED_H_

#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/thread_pool.h"
#include "secure/handshake.h"
#include "secure/sharing/dealer/dealer.h"
#include "secure/sharing/secret.h"

namespace tributary {

// Notes what one member reads and writes, in the clear.
class WatchedChannel final : public Channel {
 public:
  WatchedChannel(std::unique_ptr<Channel> channel, bool masks)
      : channel_(std::move(channel)), masks_(masks) {
    written.resize(parties() + 1);
    flushes.resize(parties() + 1);
    read.resize(parties() + 1);
  }

  int self() const override { return channel_->self(); }
  int parties() const override { return channel_->parties(); }
  std::string id() const override { return channel_->id(); }
  void Write(int to, std::string_view bytes) override {
    written[to] += bytes;
    channel_->Write(to, bytes);
  }
  void Flush(int to) override {
    ++flushes[to];
    channel_->Flush(to);
  }
  std::string_view ReadSome(int from, size_t most) override {
    const std::string_view bytes = channel_->ReadSome(from, most);
    read[from] += bytes;
    return bytes;
  }
  SharedRandomness& RandomnessWith(int member) override {
    return masks_ ? channel_->RandomnessWith(member) : zeros_;
  }

  // By member.
  std::vector<std::string> written;
  std::vector<int64_t> flushes;
  std::vector<std::string> read;

 private:
  struct Zeros final : SharedRandomness {
    void Fill(void* bytes, size_t count) override { std::memset(bytes, 0, count); }
  };

  const std::unique_ptr<Channel> channel_;
  const bool masks_;
  Zeros zeros_;
};

// Runs a meeting whose records all pass through a server's hands.
class Relay {
 public:
  // Returns the first failure, which ends the others.
  absl::Status Run(const std::function<void(WatchedChannel&)>& party) {
    std::vector<std::shared_ptr<Switchboard>> boards;
    boards.reserve(parties + 1);
    while (std::ssize(boards) <= parties) boards.push_back(std::make_shared<Switchboard>(parties));
    ThreadPool server(1);
    for (int member = 0; member <= parties; ++member) {
      for (int to = 0; to <= parties; ++to) {
        if (to == member) continue;
        boards[member]->Connect(to, [&, to](int from, std::string sent) {
          server.Schedule([&, from, to, record = std::move(sent)]() mutable {
            if (tap) tap(from, to, record);
            boards[to]->Send(from, to, std::move(record));
          });
        });
      }
    }
    std::vector<std::jthread> threads;
    for (int member = 0; member <= parties; ++member)
      threads.emplace_back([&, member] { RunMember({boards[member], member}, party); });
    for (int member = 0; member < parties; ++member) threads[member].join();
    has_ended_ = true;
    threads.clear();
    return failure_;
  }

  int parties = 2;
  bool masks = true;
  std::function<void(int from, int to, std::string& record)> tap;
  std::map<int, Trust> trusts;
  std::map<int, Terms> terms;

 private:
  void RunMember(const SwitchboardPort& port, const std::function<void(WatchedChannel&)>& party) {
    const auto own = [&](auto all) { return all[port.member]; };
    const absl::Status status = Catch(kFailed, [&] {
      WatchedChannel channel(Handshake({port, has_ended_}, own(terms), own(trusts)), masks);
      if (port.member == parties) secret::Deal(channel);
      const secret::Session session(channel, {});
      party(channel);
    });
    if (!status.ok() && !has_ended_.exchange(true)) failure_ = status;
  }

  std::atomic<bool> has_ended_ = false;
  absl::Status failure_;
};

}  // namespace tributary

#endif  // TRIBUTARY_TESTS_SECURE_SHARING_WATCHED_H_
