//===- Reference.cpp - What MLIR's TableGen says of its dialects ----------===//

#include "core/text/dialects/Reference.h"

#include "llvm/ADT/STLExtras.h"

#include <cstring>

using namespace loopmap;

// Defines `referenceText`, with a null after each entry, `referenceOffsets` and
// `upstreamFiles`.
#include "Reference.inc"

static StringRef getEntryName(uint32_t offset) {
  const char *begin = referenceText + offset;
  return {begin, size_t(std::strchr(begin, fieldSeparator) - begin)};
}

static const uint32_t *findFirstEntry(StringRef name) {
  return llvm::partition_point(referenceOffsets, [&](uint32_t offset) {
    return getEntryName(offset) < name;
  });
}

ArrayRef<UpstreamFile> loopmap::getUpstreamFiles() { return upstreamFiles; }

ReferenceEntry loopmap::readReferenceEntry(StringRef text) {
  StringRef rest = text;
  auto next = [&] {
    auto [field, after] = rest.split(fieldSeparator);
    rest = after;
    return field;
  };
  ReferenceEntry entry;
  entry.name = next();
  entry.definesSymbol = !next().empty();
  entry.summary = next();
  entry.description = next();
  entry.syntax = next();
  while (!rest.empty()) {
    ReferenceEntry::Part &part = entry.parts.emplace_back();
    part.kind = ReferenceEntry::Part::Kind(next().front());
    part.name = next();
    part.summary = next();
    next().split(part.cases, caseSeparator, -1, /*KeepEmpty=*/false);
    part.casePrefix = next();
    part.takesBits = !next().empty();
  }
  return entry;
}

const ReferenceEntry::Part *ReferenceEntry::findPart(StringRef partName) const {
  auto found = llvm::find_if(
      parts, [&](const Part &part) { return part.name == partName; });
  return found == parts.end() ? nullptr : &*found;
}

std::optional<ReferenceEntry> loopmap::findReference(StringRef name) {
  const uint32_t *found = findFirstEntry(name);
  if (found == std::end(referenceOffsets) || getEntryName(*found) != name)
    return std::nullopt;
  return readReferenceEntry(referenceText + *found);
}

std::vector<ReferenceEntry> loopmap::listReferences(StringRef prefix) {
  std::vector<ReferenceEntry> entries;
  for (const uint32_t *at = findFirstEntry(prefix);
       at != std::end(referenceOffsets) &&
       getEntryName(*at).starts_with(prefix);
       ++at)
    entries.push_back(readReferenceEntry(referenceText + *at));
  return entries;
}
