#ifndef TRIBUTARY_COMPILER_FRONTEND_VALUES_OBJECT_H_
#define TRIBUTARY_COMPILER_FRONTEND_VALUES_OBJECT_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "compiler/frontend/syntax/ast.h"
#include "compiler/ir/expr.h"
#include "tensor/ops/op.h"
#include "tensor/subscript.h"

// An Object is the value of a Python expression while a program is compiled. Numbers and arrays are
// tensors, which are dense if they are known at compile time, and traced otherwise. Every other
// kind of object is known at compile time.
namespace tributary::frontend {

class Cell;
class Interpreter;
struct Flow;
struct Frame;
class Namespace;
struct ObjectData;
using CellPtr = std::shared_ptr<Cell>;

// A handle to an immutable object. Lists and dicts change through the cell that they hold.
class Object {
 public:
  // Makes an undefined object, which stands for an unassigned variable or an omitted argument.
  Object() = default;

  template <typename Kind>
    requires(!std::is_same_v<std::decay_t<Kind>, Object>)
  Object(Kind kind);  // NOLINT(google-explicit-constructor)

  bool defined() const { return object_ != nullptr; }
  // Returns null if the object is undefined or of another kind.
  template <typename Kind>
  const Kind* As() const;
  // Returns the object for changing in place if this is the only handle to it, and otherwise null.
  template <typename Kind>
  Kind* AsUnique();

  const void* identity() const { return object_.get(); }
  // Python's `is`.
  bool operator==(const Object&) const = default;

 private:
  static std::shared_ptr<ObjectData> Own(ObjectData* object);

  std::shared_ptr<ObjectData> object_;
};

using Objects = std::vector<Object>;

struct None {};

struct Str {
  std::string text;
};

struct Tuple {
  Objects items;
  Object record_class;  // Defined for an instance of a NamedTuple.
};

// Its cell holds a Tuple, or Grown items.
struct List {
  CellPtr cell;
};

struct Entries {
  Objects keys;
  Objects values;
  absl::flat_hash_map<std::string, size_t> positions;  // Maps the KeyOf each key to its position.
  // False after a run-time branch or loop whose paths added the keys in different orders.
  bool has_order = true;

  // Null if the key is absent.
  const Object* Find(const Object& key) const;
  void Set(const Object& key, Object value);
  // Throws unless has_order.
  const Entries& InOrder() const;
};

// Its cell holds Entries.
struct Dict {
  CellPtr cell;
};

// `dict.keys()`, `.values()` or `.items()`, which follow changes to the dict.
struct View {
  enum class Part { kKeys, kValues, kItems };
  Object dict;
  Part part;
};
struct Range {
  Tensor start;
  Tensor stop;
  Tensor step;
};

// A Python iterator. It keeps its position in cells, so a run-time loop carries it like a variable.
struct Iterator {
  std::function<Tensor()> has_next;
  std::function<Object()> next;
  std::optional<int64_t> length;  // If known at compile time.
  bool must_unroll = false;       // The items may differ in type.
  // What else Python does when it finds that there is no next item. May be empty.
  std::function<void()> finish;
};

// What tb.batches returns.
struct Batches {
  Tensor count;
  std::function<Object(const Tensor& index)> at;
};

// An iterable that only a loop can consume, such as a generator expression with an `if`. It passes
// each item to the body of that loop, which lets its own loops become run-time loops. Its Flow has
// the same exits as that of ControlFlow::Repeat.
struct Generator {
  std::function<Flow(absl::FunctionRef<Flow(const Object&)>)> for_each;
};

// Which fields a program reads of the rows whose type was taken from a dataset.
struct FieldUse {
  // Maps the position of each field that is read by name to that name, as the program spells it.
  std::map<size_t, std::string> named;
  // Whether the program also goes through the fields, or takes them by position.
  bool is_whole = false;
  // Whether what the library does with the rows counts too. A learning algorithm only hands them
  // on.
  bool counts_library = false;
};

// A subclass of NamedTuple.
struct RecordClass {
  Signature signature;
  Objects defaults;
  std::vector<const syntax::Expression*> annotations;
  std::shared_ptr<Frame> members;
  // If it is given, this is the type of each field, and there are no annotations.
  Objects types;
  std::shared_ptr<FieldUse> use;  // Null unless the class was made from a dataset.
};

// A method under `@property`, `@staticmethod` or `@classmethod`.
struct Descriptor {
  enum class Kind { kProperty, kStatic, kClass };
  Kind kind;
  Object function;
};
struct Function {
  const syntax::FunctionDefinition* definition;
  std::shared_ptr<Frame> enclosing;
  Objects defaults;
};

// A function written in C++. `arguments` has one object for each parameter, which is undefined if
// the default applies.
using Native = std::function<Object(Interpreter& in, const Objects& arguments)>;

struct Builtin {
  Signature signature;
  Native call;
  Native subscript;  // Handles `name[...]` for a built-in that makes annotations, as `tuple` does.
  std::shared_ptr<const Namespace> attributes;
  std::function<Object(Interpreter&)>
      checkpointed;  // If it is set, it gives what tb.checkpoint makes of this.
};

struct OpFunction {
  const Op* op;
};

// `function` with some arguments already given: a bound method, or a functools.partial.
struct Partial {
  Object function;
  Objects positional;
  std::vector<std::pair<std::string, Object>> keywords;
};

// A @tb.computation has one part, a Function. A tb.mergeable has three computations.
struct Computation {
  Objects parts;
  Location location;
};

// A namespace: a module, or an object such as `x.at[i]` that has only attributes.
struct Module {
  std::string name;
  // Returns an undefined object if there is no such member.
  std::function<Object(const std::string&)> find;
  std::function<std::vector<std::string>()> names;
};

// The Python containers around the leaves of a building block, which its type does not record.
struct Layout {
  enum class Kind { kArray, kNone, kTuple, kList, kDict, kOpaque };

  Kind kind = Kind::kArray;
  std::vector<Layout> children;  // An opaque value has one child, the layout of its member.
  Objects keys;
  Object record_class;
};

// A type as a program writes it, such as `float32`, `int` or `Clients[Examples]`. A scalar's
// annotation also serves as a dtype and as a conversion function.
struct Annotation {
  ir::Type type;
  Layout layout;
};

// A placed value or a sequence, which Python code cannot look into.
struct Opaque {
  ir::Expr expr;
  Layout member;
};

// The items of a list whose length is known only at run time. See grown.h.
struct Grown {
  ir::Expr stack;  // The newest item is first.
  Annotation item;
};

// What a variable holds after two paths gave it values that cannot be joined, or if its value in
// CPython has no counterpart here. Reading the variable throws the error described here.
struct Unusable {
  const char* code;
  std::string reason;
  std::string help;  // If this is empty, the advice is that for a join.
};

// Held by a hidden variable on the paths where it will not be read. It joins with anything.
struct Unset {};

struct ObjectData {
  std::variant<None, Ellipsis, Tensor, Str, Tuple, List, Entries, Dict, View, Range, SliceIndex,
               Iterator, Batches, Generator, RecordClass, Descriptor, Function, Builtin, OpFunction,
               Partial, Computation, Module, Annotation, ir::Placement, Opaque, Grown, Unusable,
               Unset>
      kind;
};

template <typename Kind>
  requires(!std::is_same_v<std::decay_t<Kind>, Object>)
Object::Object(Kind kind) : object_(Own(new ObjectData{std::move(kind)})) {}

template <typename Kind>
const Kind* Object::As() const {
  return object_ ? std::get_if<Kind>(&object_->kind) : nullptr;
}

template <typename Kind>
Kind* Object::AsUnique() {
  return object_.use_count() == 1 ? std::get_if<Kind>(&object_->kind) : nullptr;
}

// Describes a value for a message, such as "a list" or "float32[3]".
std::string Describe(const Object& value);

// Returns text that is equal for equal dict keys. Throws unless the key is known at compile time.
std::string KeyOf(const Object& key);

// Whether an optional argument was left out, or is None.
inline bool IsAbsent(const Object& value) { return !value.defined() || value.As<None>(); }

// These throw an Error if the value is of another kind. The message refers to it as `what`.
Tensor RequireTensor(const Object& value, std::string_view what);
int64_t RequireConstantInt(const Object& value, std::string_view what);
const std::string& RequireStr(const Object& value, std::string_view what);

// The items of a tuple or a list, or null.
const Objects* ItemsOf(const Object& value);
// The items of a list that has grown at run time, or null. ItemsOf throws for such a list.
const Grown* GrownOf(const Object& value);
// Like ItemsOf, but any other value counts as a tuple of one item.
Objects OneOrMany(const Object& value);
// The class of a NamedTuple, or null.
const RecordClass* ClassOf(const Object& value);
// The entries of a dict, or null.
const Entries* EntriesOf(const Object& value);
// A placed value, or null.
const Opaque* AsPlaced(const Object& value);

// Counts one level of a walk over nested containers, which may be cyclic or may hold one container
// many times. Throws if the walk exceeds the depth or size that a type may have.
class NestingGuard {
 public:
  NestingGuard();
  NestingGuard(const NestingGuard&) = delete;
  ~NestingGuard();
};

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_VALUES_OBJECT_H_
