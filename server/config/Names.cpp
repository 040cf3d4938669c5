//===- Names.cpp - The names that users type, and their misspellings ------===//

#include "server/config/Names.h"

#include "llvm/ADT/StringExtras.h"

using namespace loopmap;
using llvm::Expected;

ArrayRef<RulePage> loopmap::getRulePages() {
  static constexpr RulePage pages[] = {
#include "RulePages.inc"
  };
  return pages;
}

std::string RulePage::getSummary() const {
  StringRef paragraph = markdown.split("\n\n").second.split("\n\n").first;
  return llvm::join(llvm::split(paragraph.trim(), '\n'), " ");
}

SmallVector<StringRef> loopmap::getRuleIds() {
  return llvm::to_vector_of<StringRef>(llvm::map_range(
      getRulePages(), [](const RulePage &page) { return page.id; }));
}

SmallVector<StringRef> loopmap::getTargetNames() {
  return llvm::to_vector_of<StringRef>(llvm::map_range(
      getTargets(), [](const Target &target) { return target.name; }));
}

SmallVector<StringRef> loopmap::getMapChoices() {
  SmallVector<StringRef> choices(ArrayRef<StringLiteral>{policyNames});
  choices.push_back("off");
  return choices;
}

StringRef loopmap::findClosestName(StringRef name,
                                   ArrayRef<StringRef> candidates) {
  StringRef closest;
  unsigned limit = std::clamp<size_t>((name.size() + 3) / 3, 1, 4);
  unsigned least = limit + 1;
  for (StringRef candidate : candidates) {
    unsigned distance = name.edit_distance_insensitive(
        candidate, /*AllowReplacements=*/true, limit);
    // A name that was cut short is close, however much is missing.
    if (name.size() >= 3 && candidate.starts_with_insensitive(name))
      distance = std::min(distance, limit);
    if (distance < least) {
      least = distance;
      closest = candidate;
    }
  }
  return closest;
}

Expected<size_t> loopmap::findName(StringRef what, StringRef name,
                                   ArrayRef<StringRef> candidates) {
  const StringRef *found = llvm::find(candidates, name);
  if (found != candidates.end())
    return found - candidates.begin();
  StringRef closest = findClosestName(name, candidates);
  return llvm::createStringError(
      "unknown " + what + " '" + name + "'; " +
      (closest.empty() ? "the choices are " + llvm::join(candidates, ", ")
                       : ("did you mean '" + closest + "'?").str()));
}

Expected<const Target *> loopmap::parseTarget(StringRef name) {
  Expected<size_t> index = findName("target", name, getTargetNames());
  if (!index)
    return index.takeError();
  return &getTargets()[*index];
}

Expected<const RulePage *> loopmap::parseRule(StringRef id) {
  Expected<size_t> index = findName("rule", id, getRuleIds());
  if (!index)
    return index.takeError();
  return &getRulePages()[*index];
}

Expected<std::optional<MappingPolicy>> loopmap::parseMapChoice(StringRef name) {
  Expected<size_t> index = findName("policy", name, getMapChoices());
  if (!index)
    return index.takeError();
  if (*index == std::size(policyNames))
    return std::nullopt;
  return static_cast<MappingPolicy>(*index);
}
