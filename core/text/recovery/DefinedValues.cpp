//===- DefinedValues.cpp - Holds types and attributes to TableGen ---------===//

#include "core/text/recovery/DefinedValues.h"
#include "core/text/syntax/OpNames.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;

/// `#acme.mode<fast>`, or `#acme<mode fast>`, in the brackets at `open`. A
/// list, or a value that may be left out, has another syntax.
static std::optional<DefinitionFault>
checkEnum(const SyntaxTree &tree, size_t open, const ReferenceEntry &entry) {
  bool holdsMnemonic = !tree.spell(open - 1).contains('.');
  if (!tree.tokens[open].is('<') || !tree.findPartner(open) ||
      entry.parts.size() != 1 || entry.parts.front().cases.empty() ||
      !entry.syntax.ends_with(holdsMnemonic ? " value>" : "<value>"))
    return std::nullopt;
  ArrayRef<StringRef> cases = entry.parts.front().cases;
  std::optional<size_t> wrong =
      findWrongCase(tree, open + 1 + holdsMnemonic, tree.skipGroup(open), cases,
                    entry.parts.front().takesBits);
  if (!wrong)
    return std::nullopt;
  return describeWrongCase(tree, *wrong, entry.name, cases);
}

static std::optional<DefinitionFault>
checkValue(const SyntaxTree &tree, size_t token, const ProjectDialect &dialect,
           const DialectCatalog &catalog) {
  auto [prefix, mnemonic] = tree.spell(token).split('.');
  size_t place = token;
  if (mnemonic.empty() && tree.tokens[token + 1].is('<') &&
      tree.tokens[token + 2].kind == Token::Word)
    mnemonic = tree.spell(place = token + 2);
  // A parser in C++ may know more than the .td files do.
  if (mnemonic.empty() || !dialect.generatedSigils.contains(prefix.front()))
    return std::nullopt;
  std::string name = (prefix + "." + mnemonic).str();
  if (auto found = dialect.references.find(name);
      found != dialect.references.end())
    return checkEnum(tree, token + 1, found->second);

  SmallVector<StringRef> known;
  for (StringRef each : llvm::make_first_range(dialect.references))
    if (each.starts_with(prefix))
      known.push_back(each);
  StringRef meant = findNearMiss(name, known);
  if (meant.empty() || catalog.mayDefine(name))
    return std::nullopt;
  return DefinitionFault{
      tree.tokens[place].range,
      llvm::formatv("there is no {0} '{1}'; did you mean '{2}'?",
                    prefix.front() == '!' ? "type" : "attribute", name, meant),
      (place == token ? meant : meant.split('.').second).str()};
}

std::vector<DefinitionFault>
loopmap::findValueFaults(const SyntaxTree &tree,
                         const DialectCatalog &catalog) {
  std::vector<DefinitionFault> faults;
  if (catalog.getSettings().paths.empty())
    return faults;
  llvm::StringMap<const ProjectDialect *> dialects;
  for (const Statement &statement : tree.all)
    if (StringRef name = tree.getName(statement); isDownstreamName(name))
      if (auto [entry, isNew] = dialects.try_emplace(name.split('.').first);
          isNew)
        entry->second = catalog.findDialect(entry->first());
  for (auto [index, token] : llvm::enumerate(tree.tokens))
    if (token.kind == Token::AliasName)
      if (const ProjectDialect *dialect =
              dialects.lookup(tree.spell(index).drop_front().split('.').first);
          dialect && dialect->faults.empty())
        if (auto fault = checkValue(tree, index, *dialect, catalog))
          faults.push_back(std::move(*fault));
  return faults;
}
