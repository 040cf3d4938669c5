//===- OpMeaning.cpp - What the setting `ops` says of an op ---------------===//

#include "core/text/dialects/OpMeaning.h"
#include "core/text/dialects/Reference.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSwitch.h"

using namespace loopmap;
using llvm::createStringError;

SmallVector<StringRef> loopmap::splitIntoWords(StringRef text) {
  SmallVector<StringRef> words;
  llvm::SplitString(text, words, " \t\r\n\"'#@!,:=()[]{}<>");
  return words;
}

llvm::Expected<OpMeaning> loopmap::parseOpMeaning(StringRef text) {
  using enum OpMeaning::Kind;
  SmallVector<StringRef> words;
  llvm::SplitString(text, words);
  StringRef first = words.empty() ? "" : words.front();
  OpMeaning meaning;
  meaning.kind = llvm::StringSwitch<OpMeaning::Kind>(first)
                     .Case("unknown", Unknown)
                     .Case("pure", Pure)
                     .Case("uniform", Uniform)
                     .Case("identity", Identity)
                     .Case("swizzle", Swizzle)
                     .Case("buffer", Buffer)
                     .Case("load_slice", LoadSlice)
                     .Case("store_slice", StoreSlice)
                     .Case("export", Export)
                     .Default(Like);
  if (meaning.kind == Like) {
    std::optional<ReferenceEntry> op = findReference(first);
    if (!op || !first.contains('.') || !llvm::isAlpha(first.front()))
      return createStringError(
          "unknown meaning '" + first +
          "'; expected pure, uniform, identity, swizzle, buffer, load_slice, "
          "store_slice, export, unknown or an op of MLIR, such as gpu.barrier");
    meaning.like = first;
    if (words.size() > 2 && words[1] == "with") {
      for (StringRef word :
           splitIntoWords(text.substr(words[1].end() - text.begin())))
        meaning.allowedWords.emplace_back(word);
      words.truncate(1);
    }
    if (words.size() == 2 && op->findPart("dimension") &&
        llvm::is_contained({"x", "y", "z"}, words[1]))
      meaning.words.emplace_back(words.pop_back_val());
  }
  size_t most = meaning.kind == Identity ? 3 : meaning.kind == Buffer ? 1 : 0;
  if (words.size() > most + 1)
    return createStringError("'" + first + "' cannot be followed by '" +
                             words[most + 1] + "'");
  llvm::append_range(meaning.words, llvm::map_range(llvm::drop_begin(words),
                                                    [](StringRef word) {
                                                      return word.str();
                                                    }));
  return meaning;
}

const OpMeaning *loopmap::findPreset(StringRef op) {
  static const llvm::StringMap<OpMeaning> presets = [] {
    llvm::StringMap<OpMeaning> byName;
#define PRESET(OP, MEANING) byName[OP] = cantFail(parseOpMeaning(MEANING));
#include "core/text/dialects/Presets.def"
    return byName;
  }();
  auto found = presets.find(op);
  return found == presets.end() ? nullptr : &found->second;
}
