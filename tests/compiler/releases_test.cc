#include "compiler/disclosure/releases.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/compile.h"
#include "compiler/disclosure/summary.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tributary::ir {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kHeader = R"(import tributary as tb
from tributary import Clients, Party, Ragged, analytics, learning, nn, optim
from tributary import float32, int64, string
from typing import NamedTuple
class Rows(NamedTuple):
    id: int64[None]
    days: float32[None]
    x: float32[None, 6]
    y: int64[None]
    image: float32[None, 1, 8, 8]
    words: Ragged[int64[None]]
)";

Program Compiled(const std::string& source) {
  absl::StatusOr<Program> program = Compile(kHeader + source, "p.py");
  EXPECT_TRUE(program.ok()) << program.status();
  return *std::move(program);
}

std::string Main(const std::string& result) {
  return absl::StrCat("@tb.computation\ndef main(d: Clients[Rows]):\n    return ", result, "\n");
}

bool IsRowLevel(const std::string& source) {
  const Program program = Compiled(source);
  const Releases found = FindReleases(program.entries());
  EXPECT_FALSE(found.releases.empty()) << source;
  return std::ranges::any_of(found.releases,
                             [](const Release& each) { return each.exposure.IsRowLevel(); });
}

// `body` is that of a function of one client's rows `r`, whose results are added up.
bool SumIsRowLevel(const std::string& body) {
  return IsRowLevel(absl::StrCat("def f(r):\n    ", absl::StrReplaceAll(body, {{"\n", "\n    "}}),
                                 "\n", Main("tb.federated_sum(tb.federated_map(f, d))")));
}

std::string Summary(const std::string& source) {
  const Program program = Compiled(source);
  return Summarize(FindReleases(program.entries()));
}

TEST(Releases, AValueWithARowAxisIsRowLevel) {
  for (const char* value : {"r.id",
                            "r.x.T",
                            "r.days * 2 + 1",
                            "tb.sum(r.x, axis=1)",
                            "r.x @ tb.ones(6)",
                            "tb.flatten(r.x)",
                            "tb.sort(r.days)",
                            "tb.cumsum(r.days)",
                            "tb.unique(r.id)",
                            "r.days[r.y > 0]",
                            "r.days[:100]",
                            "tb.pad(r.days, (0, 1))",
                            "r.x @ r.x.T",
                            "tb.zeros(1000).at[tb.arange(len(r.days))].set(r.days)",
                            "tb.sum(r.words, axis=1)",
                            "r.days[tb.random.randint(0, len(r.days), (32,))]",
                            "tb.ragged.values(r.words)",
                            "nn.conv2d(r.image, tb.ones((2, 1, 3, 3)))",
                            "tb.reshape(r.x, (-1, 3))",
                            "tb.grad(lambda x: tb.sum(x * x))(r.x)",
                            "tb.sum(r.x[:, None] * r.x[None], axis=0)"}) {
    EXPECT_TRUE(SumIsRowLevel(absl::StrCat("return ", value))) << value;
  }
}

TEST(Releases, AValueThatIsPickedFromTheRowsIsRowLevel) {
  for (const char* value : {"r.id[0]",
                            "r.days[-1]",
                            "r.x[3, 2]",
                            "tb.max(r.days)",
                            "tb.min(r.x, axis=0)",
                            "r.id[tb.argmax(r.days)]",
                            "tb.sort(r.days)[len(r.days) // 2]",
                            "tb.sum(r.days[:1])",
                            "tb.mean(r.days[10:12])",
                            "tb.sum(r.days[-2:])",
                            "tb.max(r.days) - tb.mean(r.days)",
                            "tb.sum(r.id * (r.days == tb.max(r.days)))",
                            "tb.sum(r.id[r.days == tb.min(r.days)])",
                            "tb.topk(r.days, 3).values",
                            "tb.sum(r.words[0])",
                            "tb.max(r.words)",
                            "tb.sum(r.image[0])",
                            "1 if r.days[0] > 50 else 0",
                            "tb.sum(r.id[tb.argsort(r.days)[:1]])",
                            "tb.sum(tb.where(r.days >= tb.max(r.days), r.id, 0))",
                            "tb.sum(r.days[r.days <= tb.min(r.days)])",
                            "tb.mean(tb.full(r.days.shape, r.days[0]))"}) {
    EXPECT_TRUE(SumIsRowLevel(absl::StrCat("return ", value))) << value;
  }
  for (const char* step : {"best = tb.maximum(best, r.days[i])", "best = r.days[i]",
                           "best = r.days[i] if r.days[i] > best else best"}) {
    EXPECT_TRUE(SumIsRowLevel(absl::StrCat("best = float32(0)\nfor i in range(len(r.days)):\n    ",
                                           step, "\nreturn best")))
        << step;
  }
}

TEST(Releases, HonestStatisticsAreNotRowLevel) {
  for (const char* value : {"len(r.id)",
                            "tb.sum(r.x, axis=0)",
                            "tb.mean(r.days[r.y > 0])",
                            "tb.var(r.x, axis=0)",
                            "r.x.T @ r.x",
                            "r.days @ r.x",
                            "tb.bincount(r.y, length=4)",
                            "tb.mean(r.days[:100])",
                            "tb.mean(r.days[: len(r.days) // 2])",
                            "tb.mean(tb.max(r.x, axis=1))",
                            "tb.sum(tb.argmax(r.x, axis=1) == r.y)",
                            "tb.logsumexp(r.days)",
                            "len(tb.unique(r.id))",
                            "tb.mean(r.x / tb.max(r.x))",
                            "tb.sum(nn.one_hot(r.y, 4), axis=0)",
                            "tb.mean(r.words)",
                            "tb.mean(r.words[:100])",
                            "tb.mean(r.days[r.days > tb.max(r.days) / 2])",
                            "tb.mean(r.days[tb.argsort(r.y)[:100]])",
                            "tb.mean(tb.reshape(r.image, (-1, 64)), axis=0)",
                            "tb.sum(tb.ragged.lengths(r.words))",
                            "tb.searchsorted(tb.sort(r.days), tb.arange(5.0))",
                            "tb.max(tb.mean(r.x, axis=0))",
                            "tb.mean(r.x[tb.random.randint(0, len(r.x), (32,))], axis=0)"}) {
    EXPECT_FALSE(SumIsRowLevel(absl::StrCat("return ", value))) << value;
  }
  for (const char* step : {"total += r.days[i]", "if r.y[i] > 0:\n        total += r.days[i]",
                           "if r.y[i] > 0:\n        total += 1"}) {
    EXPECT_FALSE(SumIsRowLevel(absl::StrCat(
        "total = float32(0)\nfor i in range(len(r.days)):\n    ", step, "\nreturn total")))
        << step;
  }
}

TEST(Releases, OrdinaryTrainingIsNotRowLevel) {
  constexpr const char* kModels = R"(
w = {"dense": tb.ones((6, 4)), "filter": tb.ones((6, 1, 3, 3)), "table": tb.ones((50, 6)),
     "square": tb.ones((6, 6))}
def pooled(w, b):
    return tb.max(nn.max_pool2d(nn.relu(nn.conv2d(b.image, w["filter"])), 2), axis=(2, 3))
def normalised(w, b):
    return (b.x - tb.mean(b.x, axis=0)) / tb.sqrt(tb.var(b.x, axis=0) + 1e-5)
def bag(w, b):
    return tb.mean(w["table"][b.words], axis=1)
def attention(w, b):
    e = w["table"][tb.ragged.to_padded(b.words)]
    return tb.max(nn.softmax(e @ w["square"] @ tb.matrix_transpose(e), axis=-1) @ e, axis=1)
def recurrent(w, b):
    e, h = w["table"][tb.ragged.to_padded(b.words)], tb.zeros((len(b.y), 6))
    for t in range(tb.max(tb.ragged.lengths(b.words))):
        h = tb.tanh(h @ w["square"] + e[:, t])
    return h
def dropped(w, b):
    return nn.dropout(nn.layer_norm(b.x, (6,)), 0.5)
)";
  for (const char* model : {"pooled", "normalised", "bag", "attention", "recurrent", "dropped"}) {
    const std::string loss = absl::StrCat(kModels, "loss = lambda w, b: nn.cross_entropy(", model,
                                          "(w, b) @ w['dense'], b.y)\n");
    EXPECT_FALSE(IsRowLevel(loss + "initialize, step, evaluate = learning.fedavg(w, loss, Rows, "
                                   "client_optimizer=optim.adam(0.01))"))
        << model;
    EXPECT_FALSE(IsRowLevel(loss + R"(
def f(r):
    at = tb.random.randint(0, len(r.y), (32,))
    return tb.grad(loss)(w, tb.tree_map(lambda x: x[at], r))
)" + Main("tb.federated_mean(tb.federated_map(f, d))")))
        << model;
  }
  EXPECT_FALSE(SumIsRowLevel(
      "w = tb.zeros(6)\nfor i in range(len(r.x)):\n"
      "    w = w - 0.1 * tb.grad(lambda w: (r.x[i] @ w - r.days[i]) ** 2)(w)\nreturn w"));
}

TEST(Releases, RowsAreFollowedThroughAClientsStateAndThroughSecrets) {
  const auto process = [](const std::string& kept) {
    return absl::StrCat(R"(
@tb.computation
def initialize():
    return tb.federated_eval(lambda: float32(0), tb.CLIENTS)
@tb.computation
def step(state, d: Clients[Rows]):
    return tb.federated_map(lambda r: )",
                        kept, ", d), tb.federated_sum(state)\n");
  };
  EXPECT_TRUE(IsRowLevel(process("r.days[0]")));
  EXPECT_FALSE(IsRowLevel(process("tb.sum(r.days)")));

  const auto secret = [](const std::string& revealed) {
    return absl::StrCat("@tb.computation\ndef main(d: Party[{'x': float32[None]}]):\n",
                        "    x = tb.secret.share(d)['x']\n    return tb.secret.reveal(", revealed,
                        ")\n");
  };
  EXPECT_TRUE(IsRowLevel(secret("x * x")));
  EXPECT_FALSE(IsRowLevel(secret("tb.sum(x * x)")));
}

TEST(Releases, AnAggregationThatDoesNotAddShowsEachClient) {
  const auto shows_each = [](const std::string& aggregation) {
    const Program program =
        Compiled(Main(aggregation + "(tb.federated_map(lambda r: tb.sum(r.days), d))"));
    return std::ranges::any_of(FindReleases(program.entries()).releases,
                               &Release::shows_each_client);
  };
  EXPECT_FALSE(shows_each("tb.federated_sum"));
  EXPECT_FALSE(shows_each("tb.federated_mean"));
  EXPECT_TRUE(shows_each("tb.federated_max"));
  EXPECT_TRUE(shows_each(""));
}

TEST(Summary, SaysWhatLeavesAtTheUsersLine) {
  EXPECT_THAT(Summary(Main("analytics.group_by(d, 'id', 'days')")),
              HasSubstr("a count and the mean and spread of `days` for each distinct `id` "
                        "(p.py, line 14)"));
  EXPECT_THAT(Summary(Main("analytics.group_by(d, lambda r: r.id // 10)")),
              HasSubstr("a count for each distinct value computed from `id`"));
  EXPECT_THAT(Summary(Main("analytics.mean(tb.federated_map(lambda r: r.days[r.id == 7], d))")),
              HasSubstr("computed from `days`, in rows chosen by `id`"));
  EXPECT_THAT(Summary(Main("d.id")), HasSubstr("`id` for EVERY ROW"));
  const std::string secure = Summary(Main("analytics.mean(d.days, secure_bound=10)"));
  EXPECT_THAT(secure, HasSubstr("in a secure sum"));
  EXPECT_THAT(secure, Not(HasSubstr("in the clear")));
}

TEST(Summary, SaysHowMuchLeavesAndWhen) {
  const auto sum = [](const std::string& value) {
    return Summary(
        Main(absl::StrCat("tb.federated_sum(tb.federated_map(lambda r: ", value, ", d))")));
  };
  EXPECT_THAT(sum("tb.sum(r.x, axis=0)"), HasSubstr("6 numbers in all, to the server"));
  EXPECT_THAT(sum("tb.sum(r.x, axis=0)"), HasSubstr("totals over the rows, computed from `x`"));
  EXPECT_THAT(sum("tb.bincount(r.y, length=4)"), HasSubstr("counts of rows, by `y`"));
  EXPECT_THAT(sum("tb.sum(r.days > 9)"), HasSubstr("counts of rows, by `days`"));
  EXPECT_THAT(sum("tb.bincount(r.y, r.days, length=4)"),
              HasSubstr("computed from `days` and `y`, and split up by `y`"));
  EXPECT_THAT(Summary(Main("analytics.group_by(d, 'y', 'days', min_count=5, suppress='site')")),
              AllOf(HasSubstr("for each distinct `y`"), HasSubstr("grows with the data")));
  EXPECT_THAT(Summary("initialize, step, evaluate = learning.fedavg(tb.zeros(6), "
                      "lambda w, b: tb.mean(b.x @ w), Rows)"),
              AllOf(HasSubstr("in each round"), HasSubstr("in each evaluation")));
}

TEST(Summary, ANameCannotForgeALine) {
  const std::string text = Summary(R"(
@tb.computation
def main(d: Clients[{"age`\nNothing leaves\x1b[2K": float32[None]}]):
    return tb.federated_sum(tb.federated_map(lambda r: tb.sum(tb.tree_leaves(r)[0]), d))
)");
  EXPECT_THAT(text, HasSubstr("`age'"));
  EXPECT_THAT(text, Not(HasSubstr("\nNothing")));
  EXPECT_THAT(text, Not(HasSubstr("\x1b")));
}

}  // namespace
}  // namespace tributary::ir
