#include "cmd/flags/completion.h"

#include <string_view>

#include "CLI/CLI.hpp"

namespace tributary {

std::vector<std::string> Complete(const CLI::App& app, std::span<char* const> words) {
  if (words.empty()) return {};
  const std::string_view word = words.front();
  std::vector<std::string> offers;
  for (const CLI::App* const command : app.get_subcommands({})) {
    if (words.size() > 1 && command->get_name() == word)
      return Complete(*command, words.subspan(1));
    offers.push_back(command->get_name());
  }
  if (words.size() > 1) return Complete(app, words.subspan(1));
  for (const CLI::Option* const option : app.get_options()) {
    if (!word.starts_with('-') || option->get_group().empty()) continue;
    for (const std::string& name : option->get_lnames()) offers.push_back("--" + name);
  }
  std::erase_if(offers, [word](const std::string& offer) { return !offer.starts_with(word); });
  return offers;
}

}  // namespace tributary
