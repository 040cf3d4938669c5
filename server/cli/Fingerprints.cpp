//===- Fingerprints.cpp - Knowing a finding again after an edit -----------===//

#include "server/cli/Fingerprints.h"

#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/xxhash.h"

using namespace loopmap;

static std::string makeUTF8(StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

/// Leaves out blanks and comments, and what a printer of IR changes when lines
/// move: the numbers of values, and locations.
static std::string hashCode(StringRef line) {
  std::string code;
  Lexer lexer(line);
  for (Token token = lexer.next(); token.kind != Token::End;
       token = lexer.next()) {
    StringRef spelling = token.range.in(line);
    if (spelling == "loc")
      break;
    if (token.kind == Token::ValueName && spelling.size() > 1 &&
        llvm::isDigit(spelling[1]))
      spelling = "%";
    code += spelling;
  }
  return llvm::utohexstr(llvm::xxh3_64bits(code), /*LowerCase=*/true, 16);
}

std::vector<Fingerprint> loopmap::takeFingerprints(const Document &document,
                                                   ArrayRef<Finding> findings) {
  StringRef text = document.getText();
  const LineIndex &lines = document.getLines();
  DenseMap<size_t, std::string> hashes;
  std::vector<Fingerprint> fingerprints;
  for (const Finding &finding : findings) {
    auto [hash, isNew] = hashes.try_emplace(lines.getLine(finding.range.begin));
    if (isNew)
      hash->second = hashCode(lines.getLineRange(hash->first).in(text));
    StringRef symbol;
    if (std::optional<uint32_t> index = document.findItem(finding.range.begin))
      if (const Item &item = document.getItems()[*index]; item.name.isSymbol)
        symbol = item.getRange(item.name).in(text);
    fingerprints.push_back({makeUTF8(symbol), finding.rule, hash->second});
  }
  return fingerprints;
}

std::vector<std::string> loopmap::getGithubLineHashes(StringRef text) {
  // A polynomial in the first UTF-16 units, other than blanks, from the line's
  // start on. The text ends with a mark, and then zeros.
  constexpr size_t length = 100, base = 37;
  constexpr llvm::UTF16 endMark = 0xFFFF;
  std::string packed;
  for (auto [i, c] : llvm::enumerate(text))
    if (c != ' ' && c != '\t' && !text.substr(i).starts_with("\r\n"))
      packed += c == '\r' ? '\n' : c;
  SmallVector<llvm::UTF16, 0> units;
  llvm::convertUTF8ToUTF16String(makeUTF8(packed), units);
  units.push_back(endMark);
  size_t size = units.size();
  units.append(length, 0);

  std::vector<std::string> hashes;
  std::map<uint64_t, unsigned> repeats;
  for (size_t start = 0; start < size; ++start) {
    if (start > 0 && units[start - 1] != '\n')
      continue;
    uint64_t hash = 0;
    for (llvm::UTF16 unit : ArrayRef(units).slice(start, length))
      hash = hash * base + unit;
    hashes.push_back(llvm::utohexstr(hash, /*LowerCase=*/true) + ":" +
                     llvm::utostr(++repeats[hash]));
  }
  return hashes;
}
