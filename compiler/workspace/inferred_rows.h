#ifndef TRIBUTARY_COMPILER_WORKSPACE_INFERRED_ROWS_H_
#define TRIBUTARY_COMPILER_WORKSPACE_INFERRED_ROWS_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/compile.h"
#include "compiler/frontend/values/object.h"

namespace tributary {

// The types of rows that a program takes from its datasets. It outlasts one pass of the compiler,
// since only a pass shows which fields the program reads.
class InferredRows {
 public:
  explicit InferredRows(RowFinder find) : find_(std::move(find)) {}

  // Returns a new NamedTuple class, or an undefined object if there is no such dataset.
  frontend::Object MakeClass(const std::string& dataset, std::optional<DType> floats);

  // Drops the fields that no line has read, so that no site needs those columns and no gap in them
  // drops a row. Returns whether a later class will differ.
  bool Narrow();

  // Returns the fields that hold text, of those that have been read by name.
  std::vector<std::string> TextFieldsRead() const;

  // Refuses a field with twins if the program reads it, and would also take it as text. `compiles`
  // says whether the program compiles with the present types.
  void CheckTwins(absl::FunctionRef<bool()> compiles);

 private:
  struct Rows {
    std::vector<RowField> fields;
    std::shared_ptr<frontend::FieldUse> use;
  };

  RowFinder find_;
  std::map<std::pair<std::string, std::optional<DType>>, Rows> known_;
};

}  // namespace tributary

#endif  // TRIBUTARY_COMPILER_WORKSPACE_INFERRED_ROWS_H_
