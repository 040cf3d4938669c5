//===- Document.cpp - A text, its lines and its units ---------------------===//

#include "core/text/source/Document.h"
#include "core/text/source/FileKinds.h"

using namespace loopmap;

Document::Document(std::string contents)
    : text(std::move(contents)), lines(text), rejection(findRejection(text)),
      header(TestHeader::read(text)) {
  findSlashPairs({0, 0}, text.size());
  scanAll();
  joinChunks();
}

void Document::findSlashPairs(TextRange replaced, size_t newLength) {
  // The edit may make or break a pair that starts just before it.
  size_t from = replaced.begin - (replaced.begin > 0);
  size_t newEnd = replaced.begin + newLength;
  std::vector<size_t> fresh;
  // The search for one byte is far quicker than that for two.
  StringRef searched = getText().take_front(newEnd);
  for (size_t at = searched.find('/', from); at != StringRef::npos;
       at = searched.find('/', at + 1))
    if (text[at + 1] == '/')
      fresh.push_back(at);

  auto first = llvm::lower_bound(slashPairs, from);
  auto last = llvm::lower_bound(slashPairs, replaced.end);
  for (size_t &pair : llvm::make_range(last, slashPairs.end()))
    pair += newEnd - replaced.end;
  slashPairs.insert(slashPairs.erase(first, last), fresh.begin(), fresh.end());
}

void Document::scanAll() {
  using enum Scanner::Markers;
  if (rejection)
    items.clear();
  else if (header.hasParts)
    items = scanTestParts(text, header.ignoresChunkMarkers ? AreComments
                                                           : StartChunks);
  else
    items = scanText(text);
  table.rebuild();
}

/// A project's lit may add the flag that splits, so the RUN lines alone do not
/// show that a test is one module.
void Document::joinChunks() {
  isJoined = header.ignoresChunkMarkers && !header.hasParts &&
             table.doChunksNeedEachOther();
  if (!isJoined)
    return;
  items = scanAsOneChunk(text);
  table.rebuild();
}

void Document::replace(TextRange range, StringRef replacement) {
  text.replace(range.begin, range.end - range.begin, replacement.data(),
               replacement.size());
  lines.update(text, range, replacement.size());
  findSlashPairs(range, replacement.size());
  ++revision;
  rejection = findRejection(text);
  bool hadParts = std::exchange(header, TestHeader::read(text)).hasParts;
  if (rejection || items.empty() || hadParts || header.hasParts || isJoined)
    scanAll();
  else
    scanEdit(range, replacement.size());
  joinChunks();
}

/// With a location for each op, this is most of the cost of an edit.
static void moveItems(MutableArrayRef<Item> items, size_t distance) {
  // Items lie too far apart for the processor to fetch them ahead by itself.
  constexpr size_t fetchedAhead = 24;
  for (auto [index, item] : llvm::enumerate(items)) {
    LLVM_PREFETCH(&items[std::min(index + fetchedAhead, items.size() - 1)],
                  /*rw=*/1, /*locality=*/1);
    item.range = {item.range.begin + distance, item.range.end + distance};
    item.lookahead += distance;
  }
}

void Document::scanEdit(TextRange replaced, size_t newLength) {
  // Wraps around when the text shrinks.
  size_t growth = newLength - (replaced.end - replaced.begin);
  auto first = llvm::partition_point(
      items, [&](const Item &item) { return item.lookahead < replaced.begin; });
  auto last = llvm::partition_point(items, [&](const Item &item) {
    return item.range.begin <= replaced.end;
  });

  std::vector<Item> fresh;
  Scanner scanner(text, first == items.begin() ? 0 : first->range.begin);
  for (; !scanner.atEnd(); fresh.push_back(scanner.next())) {
    while (last != items.end() &&
           last->range.begin + growth < scanner.getOffset())
      ++last;
    if (last != items.end() &&
        last->range.begin + growth == scanner.getOffset() &&
        last->startsLine == scanner.atLineStart())
      break;
  }
  if (scanner.atEnd())
    last = items.end();

  moveItems(MutableArrayRef(items).drop_front(last - items.begin()), growth);
  if (!std::equal(first, last, fresh.begin(), fresh.end(),
                  UnitTable::haveSameShape)) {
    items.insert(items.erase(first, last),
                 std::make_move_iterator(fresh.begin()),
                 std::make_move_iterator(fresh.end()));
    return table.rebuild();
  }

  // An unchanged neighbour may be a wrapper, which every unit holds.
  uint32_t firstChanged = items.size(), lastChanged = 0;
  for (Item &item : fresh) {
    uint32_t index = first - items.begin();
    if (first->hash != item.hash) {
      firstChanged = std::min(firstChanged, index);
      lastChanged = index + 1;
    }
    *first++ = std::move(item);
  }
  table.update(firstChanged, lastChanged);
}

std::vector<TextRange> Document::getChunks() const {
  std::vector<TextRange> chunks{{getByteOrderMarkSize(text), text.size()}};
  for (auto [index, item] : llvm::enumerate(items)) {
    if (!table.getOwner(index))
      chunks.back().end = std::min(chunks.back().end, item.range.begin);
    if (item.kind != Item::ChunkMarker)
      continue;
    size_t nextLine = lines.getLine(item.range.end) + 1;
    chunks.push_back({lines.getLineRange(nextLine).begin, text.size()});
  }
  return chunks;
}

std::optional<DumpHeader> Document::findDump(size_t offset) const {
  std::optional<uint32_t> item = findItem(offset);
  if (const Unit *unit = item ? table.getOwner(*item) : nullptr)
    item = table.getDumpHeader(unit->chunk);
  if (!item || *item == UnitTable::none)
    return std::nullopt;
  return DumpHeader::read(items[*item].range.in(text).ltrim());
}

std::optional<uint32_t> Document::findItem(size_t offset) const {
  auto after = llvm::partition_point(
      items, [&](const Item &item) { return item.range.begin <= offset; });
  if (after == items.begin())
    return std::nullopt;
  return after - items.begin() - 1;
}

const Unit *Document::findUnit(size_t offset) const {
  std::optional<uint32_t> item = findItem(offset);
  return item ? table.getOwner(*item) : nullptr;
}
