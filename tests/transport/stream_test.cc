#include <deque>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/remote/sent_blocks.h"
#include "transport/chunks.h"
#include "transport/inbox.h"
#include "transport/outbox.h"

namespace tributary {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Tensor Counting(int64_t size) {
  std::vector<int32_t> values(size);
  std::iota(values.begin(), values.end(), 0);
  return Tensor::Of<int32_t>({size}, values);
}

ir::Type TypeOf(const Tensor& x) { return ir::Type::Tensor(x.spec()); }

Payload PayloadOf(const Tensor& x) {
  Payload payload;
  AppendValue({{x}}, TypeOf(x), payload);
  return payload;
}

v1::ToWorker Pull(uint64_t job) {
  v1::ToWorker message;
  message.set_job(job);
  message.set_pull(7);
  return message;
}

// An outbox and an inbox, between which a write ends only when the test says so.
class Stream : public testing::Test {
 protected:
  void Flush() {
    while (writing != nullptr) {
      v1::ToWorker copy;
      ASSERT_TRUE(copy.ParseFromString(std::exchange(writing, nullptr)->SerializeAsString()));
      jobs_written.push_back(copy.job());
      bytes_written += copy.ByteSizeLong();
      inbox.Add(
          std::move(copy), [this](const v1::ToWorker&) { return allowance; },
          [this](Envelope<v1::ToWorker> envelope) { received.push_back(std::move(envelope)); });
      outbox.OnWritten(true);
    }
  }

  Tensor Take(const ir::Type& type) {
    PayloadReader reader(std::move(received.front().payload));
    received.pop_front();
    const Tensor tensor = reader.Read(type)[0].tensor;
    reader.ExpectEnd();
    return tensor;
  }

  const v1::ToWorker* writing = nullptr;
  Outbox<v1::ToWorker> outbox{[this](const v1::ToWorker* message) { writing = message; }};
  Inbox<v1::ToWorker> inbox;
  Allowance allowance{UINT64_MAX};
  std::vector<uint64_t> jobs_written;
  size_t bytes_written = 0;
  std::deque<Envelope<v1::ToWorker>> received;
};

TEST_F(Stream, JobsTakeTurnsAndATensorArrivesWholeInMemoryOfItsOwn) {
  const Tensor x = Counting(3 * kChunkBytes / 4);
  for (const int job : {1, 2}) outbox.Send(Pull(job), PayloadOf(x));
  Flush();
  EXPECT_THAT(jobs_written, ElementsAre(1, 2, 1, 2, 1, 2));
  ASSERT_EQ(received.size(), 2);
  const Tensor copy = Take(TypeOf(x));
  EXPECT_TRUE(Identical(copy, x));
  EXPECT_TRUE(copy.IsUnique());
}

TEST_F(Stream, AMessageThatCanWaitTravelsWithTheNext) {
  outbox.SendWithNext(Pull(1), PayloadOf(Counting(3)));
  EXPECT_EQ(writing, nullptr);
  outbox.Send(Pull(1), PayloadOf(Counting(2000)));
  Flush();
  EXPECT_EQ(jobs_written.size(), 1);
  for (const int size : {3, 2000})
    EXPECT_TRUE(Identical(Take(TypeOf(Counting(size))), Counting(size)));
}

TEST_F(Stream, APayloadPastItsAllowanceHasAFaultAndTheNextIsWhole) {
  const Tensor large = Counting(kChunkBytes), small = Counting(2000);
  allowance.bytes = large.bytes().size() - 1;
  for (const Tensor& x : {large, small}) outbox.Send(Pull(1), PayloadOf(x));
  Flush();
  ASSERT_EQ(received.size(), 2);
  EXPECT_THROW(PayloadReader(std::move(received[0].payload)), Error);
  received.pop_front();
  EXPECT_TRUE(Identical(Take(TypeOf(small)), small));
}

TEST_F(Stream, BlocksCountAgainstTheJobsMemory) {
  allowance.memory = std::make_shared<MemoryBudget>(12'000, "the limit");
  for (int i = 0; i < 2; ++i) outbox.Send(Pull(1), PayloadOf(Counting(2000)));
  Flush();
  EXPECT_FALSE(received[0].payload.fault);
  EXPECT_THAT(
      Catch(kFailed, [&] { PayloadReader(std::move(received[1].payload)).ExpectEnd(); }).message(),
      testing::HasSubstr(MemoryBudget::kCode));
}

TEST_F(Stream, ABlockOfAnotherTypeOrSizeIsRejected) {
  for (const TensorSpec& spec : {TensorSpec{DType::kFloat32, {2000}}, {DType::kInt32, {2001}}}) {
    outbox.Send(Pull(1), PayloadOf(Counting(2000)));
    Flush();
    EXPECT_THROW(Take(ir::Type::Tensor(spec)), Error);
  }
}

TEST_F(Stream, ABlockThatNoBudgetCoversIsNotKept) {
  Payload payload = PayloadOf(Counting(2000));
  payload.blocks[0].id = 1;
  outbox.Send(Pull(1), payload);
  Flush();
  EXPECT_THROW(Take(TypeOf(Counting(2000))), Error);
}

TEST_F(Stream, ClosingWaitsForTheWriteThatIsUnderWay) {
  outbox.Send(Pull(1), PayloadOf(Counting(kChunkBytes)));
  bool is_closed = false;
  outbox.Close([&] { is_closed = true; });
  EXPECT_FALSE(is_closed);
  Flush();
  EXPECT_TRUE(is_closed);
  EXPECT_THAT(jobs_written, ElementsAre(1));
}

class Keeping : public Stream {
 protected:
  Keeping() {
    kept.set_capacity(100'000);
    allowance.memory = std::make_shared<MemoryBudget>(1'000'000, "the limit");
  }

  // Returns whether `x` had to travel.
  bool SendInRound(int64_t round, const Tensor& x, Lifetime lifetime = Lifetime::kCall) {
    forgotten = kept.BeginCall({.entry = entry, .round = round});
    v1::ToWorker forget = Pull(1);
    forget.mutable_forget()->mutable_ids()->Assign(forgotten.begin(), forgotten.end());
    outbox.SendWithNext(std::move(forget));
    Payload payload = PayloadOf(x);
    kept.Mark(payload.blocks, lifetime);
    outbox.Send(Pull(1), payload);
    bytes_written = 0;
    Flush();
    EXPECT_TRUE(Identical(Take(TypeOf(x)), x));
    return bytes_written > x.bytes().size();
  }

  KeptBlocks kept{std::make_shared<SentBlocks>()};
  std::string entry = "step";
  std::vector<uint64_t> forgotten;
};

TEST_F(Keeping, AValueTravelsOnceAndIsForgottenWhenTheServerDropsIt) {
  Tensor x = Counting(10'000);
  EXPECT_TRUE(SendInRound(1, x));
  EXPECT_FALSE(SendInRound(2, x));
  EXPECT_THAT(forgotten, IsEmpty());
  x = Counting(10'001);
  EXPECT_TRUE(SendInRound(3, x));
  EXPECT_EQ(forgotten.size(), 1);
}

TEST_F(Keeping, OnlyWhatCameWithTheJobOutlastsCallsThatDoNotUseIt) {
  const Tensor state = Counting(2000), rows = Counting(3000);
  SendInRound(1, state);
  SendInRound(1, rows, Lifetime::kJob);
  for (int round = 2; round < 6; ++round) SendInRound(round, Counting(1));
  EXPECT_TRUE(SendInRound(6, state));
  EXPECT_FALSE(SendInRound(6, rows, Lifetime::kJob));
}

TEST_F(Keeping, WhatOnlyEvaluateIsSentOutlastsTheRoundsBetween) {
  const Tensor x = Counting(2000);
  for (int round = 1; round < 10; ++round) {
    entry = "step";
    SendInRound(round, Counting(1));
    entry = "evaluate";
    if (round % 4 != 0) continue;
    EXPECT_EQ(SendInRound(round, x), round == 4);
  }
}

TEST_F(Keeping, WhatDoesNotFitIsSentEachTime) {
  const Tensor x = Counting(30'000);
  for (const int round : {1, 2}) EXPECT_TRUE(SendInRound(round, x));
}

}  // namespace
}  // namespace tributary
