#include "tensor/dispatch.h"

#include <string>
#include <vector>

#include "tensor/functions.h"
#include "tensor/op_table.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/calling.h"

namespace tributary {
namespace {

using Names = std::vector<std::string>;

class Recorder : public Mode {
 public:
  Tensor Handle(const Op& op, const Tensors& operands, const Attributes& attributes) override {
    names_.push_back(op.name());
    return Apply(op, operands, attributes);
  }
  const Names& names() const { return names_; }

 private:
  Names names_;
};

TEST(ModeTest, SeesPrimitivesAfterPromotionAndPassesThemDown) {
  const Tensor x = Vector(kF32, {1, 2});
  Recorder outer;
  {
    Recorder inner;
    EXPECT_TRUE(Same(Eval("square", {x + 1}), Vector(kF32, {4, 9})));
    EXPECT_EQ(inner.names(), (Names{"ops.cast", "add", "multiply"}));
  }
  EXPECT_TRUE(Same(-x, Vector(kF32, {-1, -2})));
  EXPECT_EQ(outer.names(), (Names{"ops.cast", "add", "multiply", "negative"}));
}

TEST(ModeTest, StaysOnAfterAnError) {
  Recorder recorder;
  EXPECT_ERROR("arithmetic", FloorDivide(1, 0));
  EXPECT_TRUE(Same(Abs(-1), 1));
  EXPECT_EQ(recorder.names(), (Names{"floor_divide", "abs"}));
}

TEST(OpTableTest, EveryParameterHasATypeThatAdmitsItsDefault) {
  for (const auto& [name, op] : OpTable::Get().ops()) {
    ASSERT_EQ(op.types.size(), op.signature.parameters.size()) << name;
    for (size_t i = 0; i < op.types.size(); ++i) {
      if (op.signature.parameters[i].default_text != "None") continue;
      EXPECT_TRUE(op.types[i].optional || op.types[i].kind == ArgumentKind::kKey) << name;
    }
  }
}

TEST(OpTableTest, FindsOtherSpellings) {
  const OpTable& table = OpTable::Get();
  EXPECT_EQ(table.Find("cat"), &table.ops().at("concat"));
  EXPECT_EQ(table.Find("no_such_op"), nullptr);
  EXPECT_EQ(OpTable::OtherSpellings("axis").front(), "dim");
  EXPECT_TRUE(OpTable::OtherSpellings("weight").empty());
}

TEST(SignatureTest, PrintsWhatItParsed) {
  for (const char* text :
       {"f()", "f(x, /)", "a.b(x, /, y=1, *, z=None)", "f(*rest, end='', **more)"}) {
    EXPECT_EQ(Signature::Parse(text).ToString(), text);
  }
  const Signature::Parameter axis = Signature::Parse("sum(x, axis: Ints = None)").parameters.at(1);
  EXPECT_EQ(axis.name, "axis");
  EXPECT_EQ(axis.annotation, "Ints");
  EXPECT_EQ(axis.default_text, "None");
}

}  // namespace
}  // namespace tributary
