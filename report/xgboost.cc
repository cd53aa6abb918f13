#include "report/xgboost.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/files.h"
#include "report/json_values.h"
#include "tensor/storage/format.h"

namespace tributary::report {
namespace {

constexpr std::string_view kStart = R"({"learner":{"attributes":{"trained_by":"Tributary")";
// XGBoost gives the root this parent.
constexpr int64_t kNoParent = std::numeric_limits<int32_t>::max();

// Our trees are complete, and node n has the children 2n + 1 and 2n + 2. XGBoost's have only the
// nodes that a row can reach, and keep a leaf's value in place of its threshold.
Json TreeAt(const Json& forest, size_t tree) {
  constexpr double kMost = std::numeric_limits<float>::max();
  Json made = {{"id", tree}};
  std::vector<std::pair<size_t, int64_t>> nodes = {{0, kNoParent}};
  for (size_t i = 0; i < nodes.size(); ++i) {
    const auto [node, parent] = nodes[i];
    const auto own = [&](const char* key) -> const Json& {
      return forest.at(key).at(tree).at(node);
    };
    const auto feature = own("feature").get<int64_t>();
    const bool is_leaf = feature < 0;
    made["parents"].push_back(parent);
    for (const auto& [side, offset] : {std::pair("left_children", 1), {"right_children", 2}}) {
      made[side].push_back(is_leaf ? -1 : std::ssize(nodes));
      if (!is_leaf) nodes.emplace_back(2 * node + offset, i);
    }
    made["split_indices"].push_back(std::max<int64_t>(feature, 0));
    made["split_conditions"].push_back(
        std::clamp(NumberOf(own(is_leaf ? "value" : "threshold")), -kMost, kMost));
    made["split_type"].push_back(0);
    made["default_left"].push_back(int{!is_leaf && own("missing_left").get<bool>()});
    made["base_weights"].push_back(NumberOf(own("value")));
    made["loss_changes"].push_back(NumberOf(own("gain")));
    made["sum_hessian"].push_back(NumberOf(own("cover")));
  }
  for (const char* const key :
       {"categories", "categories_nodes", "categories_segments", "categories_sizes"})
    made[key] = Json::array();
  made["tree_param"] = {{"num_deleted", "0"},
                        {"num_feature", forest["columns"].dump()},
                        {"num_nodes", absl::StrCat(nodes.size())},
                        {"size_leaf_vector", "1"}};
  return made;
}

Json ModelOf(const Json& forest) {
  const size_t classes = forest["base"].is_array() ? forest["base"].size() : 0;
  const size_t width = std::max<size_t>(classes, 1), size = forest["feature"].size();
  Json model = {
      {"gbtree_model_param", {{"num_parallel_tree", "1"}, {"num_trees", absl::StrCat(size)}}},
      {"iteration_indptr", {0}}};
  for (size_t tree = 0; tree < size; ++tree) {
    model["trees"].push_back(TreeAt(forest, tree));
    model["tree_info"].push_back(tree % width);
    if ((tree + 1) % width == 0) model["iteration_indptr"].push_back(tree + 1);
  }
  // XGBoost stores the start of a binary model as a probability. Several classes all start level.
  double base = classes > 0 ? 0.5 : NumberOf(forest["base"]);
  if (forest["objective"] == "binary:logistic") base = 1 / (1 + std::exp(-base));
  Json objective = {{"name", forest["objective"]}};
  if (classes > 0) {
    objective["softmax_multiclass_param"] = {{"num_class", absl::StrCat(classes)}};
  } else {
    objective["reg_loss_param"] = {{"scale_pos_weight", "1"}};
  }
  // The terms are no feature names, since XGBoost refuses brackets in those.
  Json attributes = {{"trained_by", "Tributary"}};
  if (forest.contains("terms")) attributes["terms"] = forest["terms"].dump();
  return {{"learner",
           {{"attributes", attributes},
            {"feature_names", Json::array()},
            {"feature_types", Json::array()},
            {"gradient_booster", {{"model", model}, {"name", "gbtree"}}},
            {"learner_model_param",
             {{"base_score", FloatRepr(base)},
              {"boost_from_average", "0"},
              {"num_class", absl::StrCat(classes)},
              {"num_feature", forest["columns"].dump()},
              {"num_target", "1"}}},
            {"objective", objective}}},
          {"version", {2, 0, 0}}};
}

}  // namespace

absl::StatusOr<std::string> RenderXgboost(const Record& run, const std::string& path) {
  if (run.forests.empty()) return Refused("the result of ", run.name, " has no boosted trees");
  const auto found =
      path.empty() && run.forests.size() == 1 ? run.forests.begin() : run.forests.find(path);
  if (found == run.forests.end()) {
    return Refused("name the part of the result that has the trees, which is one of ",
                   absl::StrJoin(run.forests | std::views::keys, ", "));
  }
  try {
    return ModelOf(Json::parse(found->second)).dump() + "\n";
  } catch (const Json::exception&) {
    return Refused("the arrays of ", found->first, " do not have the shapes of boosted trees");
  }
}

bool IsXgboostExport(const std::filesystem::path& file) {
  return ReadFile(file).value_or("").starts_with(kStart);
}

}  // namespace tributary::report
