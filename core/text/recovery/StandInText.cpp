//===- StandInText.cpp - The text that MLIR is given ----------------------===//
//
//   %r = acme.scale %x by 2 : f32
//
// becomes
//
//   %r = "acme.scale"() {loopmap.stand_in} : () -> (f32)
//
//===----------------------------------------------------------------------===//

#include "core/text/recovery/ForeignNames.h"
#include "core/text/recovery/StandIns.h"
#include "core/text/recovery/WrittenTypes.h"

#include "llvm/ADT/StringExtras.h"

using namespace loopmap;

static std::string spellPatched(StringRef text, TextRange written,
                                ArrayRef<Patch> patches) {
  std::vector<Patch> inside;
  for (const Patch *patch = llvm::partition_point(
           patches,
           [&](const Patch &each) { return each.range.begin < written.begin; });
       patch != patches.end() && patch->range.begin < written.end &&
       patch->range.end <= written.end;
       ++patch)
    inside.push_back(
        {{patch->range.begin - written.begin, patch->range.end - written.begin},
         patch->text});
  return PatchedText(written.in(text), std::move(inside)).getText().str();
}

std::string StandIns::spellType(const Statement &statement, ValueKey value,
                                ArrayRef<Patch> inTypes) const {
  const auto &[written, kind, learnt, isSure] = types.at(value);
  if (!learnt.empty())
    return learnt;
  if (written.begin == written.end || getForm(statement) == Form::BareStandIn) {
    auto found = typesByKind.find(kind);
    return found == typesByKind.end() ? "!loopmap.unknown" : found->second;
  }
  return spellPatched(tree.text, written, inTypes);
}

/// An unknown op may be isolated from above, which the generic form never is.
bool StandIns::isRenamed(unsigned definition) const {
  const ValueDefinition &value = tree.definitions[definition];
  // A result whose name is still being typed.
  if (tree.spell(value.token) == "%")
    return value.isResult && standsIn(*value.owner);
  if (!value.shadowed)
    return false;
  if (redefining.contains(value.owner))
    return true;
  size_t outer = tree.definitions[*value.shadowed].token;
  for (const Statement *around = value.owner; around && outer < around->first;
       around = around->parent)
    if (standsIn(*around) &&
        !(value.isResult && around == value.owner && isForeign(*around)))
      return true;
  return false;
}

size_t StandIns::countRenamed() const {
  return llvm::count_if(
      llvm::seq<unsigned>(tree.definitions.size()),
      [&](unsigned definition) { return isRenamed(definition); });
}

std::string StandIns::spellValue(unsigned definition) const {
  StringRef name = tree.spell(tree.definitions[definition].token);
  if (!isRenamed(definition))
    return name.str();
  // A name that starts with a digit can only be a number.
  return ((name.size() > 1 && llvm::isDigit(name[1]) ? "%_" : "%") +
          name.drop_front() + renamingMark + Twine(definition))
      .str();
}

void StandIns::writeFunction(const Statement &statement,
                             ArrayRef<Patch> inTypes,
                             std::vector<Patch> &patches) const {
  size_t symbol = statement.name + 1;
  while (tree.tokens[symbol].kind == Token::Word)
    ++symbol;
  TextRange name = tree.tokens[statement.name].range;
  patches.push_back({name, "func.func"});
  patches.push_back({{name.end, tree.tokens[symbol].range.begin},
                     statement.regions.empty() ? " private " : " "});

  // A result may be tied to an argument: `-> %a`, or `-> %a as f32`.
  size_t arrow = tree.skipGroup(symbol + 1);
  if (tree.tokens[arrow].kind != Token::Arrow)
    return;
  for (size_t tie : llvm::seq(arrow + 1, tree.skipGroup(arrow + 1))) {
    if (tree.tokens[tie].kind != Token::ValueName)
      continue;
    if (tree.spell(tie + 1) == "as") {
      patches.push_back({tree.getRange(tie, tie + 2), ""});
      continue;
    }
    for (size_t argument : llvm::seq(symbol, arrow))
      if (tree.spell(argument) == tree.spell(tie) &&
          tree.tokens[argument + 1].is(':'))
        patches.push_back(
            {tree.tokens[tie].range,
             spellPatched(
                 tree.text,
                 tree.getRange(argument + 2, skipType(tree, argument + 2)),
                 inTypes)});
  }
}

void StandIns::writeStandIn(const Statement &statement, ArrayRef<Patch> inTypes,
                            std::vector<Patch> &patches) const {
  bool isBare = getForm(statement) == Form::BareStandIn;
  ArrayRef<Token> tokens = tree.tokens;
  bool hasName =
      statement.name < statement.end && !tokens[statement.name].is('{');
  TextRange name = tree.getRange(statement.name, statement.name + hasName);
  // MLIR would hold an op of a dialect that it knows to that dialect's rules.
  StringRef written = tree.getName(statement);
  bool keepsName = isForeign(statement) && written.contains('.') &&
                   !written.starts_with("transform.");
  if (StringRef upstream = upstreamNames.lookup(statement.number);
      !upstream.empty()) {
    written = upstream;
    keepsName = true;
  }
  patches.push_back(
      {name, ((keepsName ? "\"" : "\"unread.") +
              written.take_while([](char c) { return c != '\\'; }) + "\"")
                 .str()});

  size_t done = name.end;
  auto put = [&](const Twine &text, std::optional<TextRange> anchor = {}) {
    patches.push_back(
        {{done, done}, text.str(), anchor.value_or(TextRange{done, done})});
  };
  auto skipTo = [&](size_t end, const Twine &text) {
    patches.push_back({{done, end}, text.str()});
    done = end;
  };
  put("()");
  StringRef separator = "[";
  tree.forEachOwnToken(statement, [&](size_t token) {
    if (isBare || tokens[token].kind != Token::BlockName ||
        token == statement.name)
      return;
    put(std::exchange(separator, ", "));
    put(tree.spell(token), tokens[token].range);
  });
  put(separator == "[" ? "" : "]");

  separator = " (";
  for (const Statement::Region &region : statement.regions) {
    skipTo(tokens[region.open].range.end, std::exchange(separator, ", ") + "{");
    if (leftOut.contains(&region)) {
      skipTo(tokens[region.close].range.end, "}");
      continue;
    }
    for (auto [index, argument] : llvm::enumerate(region.arguments)) {
      put(index == 0 ? "^loopmap.entry(" : ", ");
      put(spellValue(argument), tokens[tree.definitions[argument].token].range);
      put(": " + spellType(statement, {argument, 0}, inTypes));
    }
    put(region.arguments.empty() ? "" : "):");
    writeBody(region, inTypes, patches);
    done = tokens[region.close].range.end;
  }

  SmallVector<std::string> results;
  for (unsigned result : statement.results)
    for (unsigned index : llvm::seq(tree.definitions[result].count))
      results.push_back(spellType(statement, {result, index}, inTypes));
  // With one region it might be a symbol table, and no lookup would leave it.
  StringRef closer = statement.regions.empty()       ? ""
                     : statement.regions.size() == 1 ? ", {})"
                                                     : ")";
  size_t end = isBare ? statement.end : tree.findLocation(statement);
  skipTo(std::max(done, tree.getRange(statement.first, end).end),
         closer + " {" + standInAttrName + "} : () -> (" +
             llvm::join(results, ", ") + ")");
}

/// Patches at one offset keep their order, so they are made in that of the
/// text.
void StandIns::writeBody(const Statement::Region &region,
                         ArrayRef<Patch> inTypes,
                         std::vector<Patch> &patches) const {
  for (const Statement *statement : region.body)
    writeStatement(*statement, inTypes, patches);
  if (&region != &tree.top && tree.isMissing(region.close))
    patches.push_back({tree.tokens[region.close].range, " }"});
}

void StandIns::writeStatement(const Statement &statement,
                              ArrayRef<Patch> inTypes,
                              std::vector<Patch> &patches) const {
  if (absorbed.contains(&statement))
    return patches.push_back({tree.getRange(statement), ""});
  if (standsIn(statement))
    return writeStandIn(statement, inTypes, patches);
  if (getForm(statement) == Form::Function)
    writeFunction(statement, inTypes, patches);
  bool isModule = getForm(statement) == Form::Module;
  if (isModule) {
    TextRange name = tree.tokens[statement.name].range;
    patches.push_back({name, "builtin.module"});
    patches.push_back(
        {{name.end, tree.tokens[statement.regions.front().open].range.begin},
         " attributes {gpu.container_module} "});
  }
  for (const Statement::Region &region : statement.regions)
    writeBody(region, inTypes, patches);
  if (getForm(statement) == Form::Function &&
      unterminated.contains(&statement)) {
    size_t end = tree.tokens[statement.regions.back().close].range.begin;
    bool hasResults = false;
    tree.forEachOwnToken(statement, [&](size_t token) {
      hasResults |= tree.tokens[token].kind == Token::Arrow;
    });
    patches.push_back({{end, end},
                       hasResults ? (R"( "unread.return"() {)" +
                                     standInAttrName + "} : () -> () ")
                                        .str()
                                  : " func.return "});
  }
  if (isModule)
    patches.push_back(
        {tree.getRange(statement.regions.front().close + 1, statement.end),
         ""});
}

PatchedText StandIns::write(std::vector<Patch> others) const {
  llvm::append_range(others, valuePatches);
  llvm::stable_sort(others, [](const Patch &a, const Patch &b) {
    return a.range.begin < b.range.begin;
  });
  std::vector<Patch> patches;
  writeBody(tree.top, others, patches);
  llvm::append_range(patches, others);
  for (auto [offset, definition] : tree.definitionAt)
    if (isRenamed(definition))
      patches.push_back(
          {{offset,
            offset + tree.spell(tree.definitions[definition].token).size()},
           spellValue(definition)});
  return {tree.text, std::move(patches)};
}
