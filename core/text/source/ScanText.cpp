//===- ScanText.cpp - Scans a whole text ----------------------------------===//

#include "core/base/support/Containment.h"
#include "core/text/source/Scanner.h"
#include "core/text/syntax/TestParts.h"

#include <deque>

using namespace loopmap;

std::vector<Item> loopmap::scanText(StringRef text) {
  constexpr size_t bytesPerWorker = 256 << 10;
  return scanText(text, countWorkers(text.size(), bytesPerWorker));
}

std::vector<Item> loopmap::scanText(StringRef text, size_t count) {
  struct Part {
    std::deque<Item> items;
    /// Where the item after its last starts.
    size_t end = 0;
  };
  // A part starts on a line, and so perhaps inside an item. Its items count
  // from the first one at which the scan before it arrives.
  std::vector<Part> parts(count);
  runOnWorkers(count, [&](size_t index) {
    auto getStart = [&](size_t part) {
      size_t lineEnd = text.find('\n', text.size() / count * part);
      return part == count || lineEnd == StringRef::npos ? text.size()
                                                         : lineEnd + 1;
    };
    Scanner scanner(text, index == 0 ? 0 : getStart(index));
    for (size_t end = getStart(index + 1); scanner.getOffset() < end;)
      parts[index].items.push_back(scanner.next());
    parts[index].end = scanner.getOffset();
  });

  size_t total = 0;
  for (const Part &part : parts)
    total += part.items.size();
  std::vector<Item> items;
  items.reserve(total);
  Scanner scanner(text, 0);
  for (Part &part : parts) {
    for (auto item = part.items.begin(); item != part.items.end(); ++item) {
      while (scanner.getOffset() < item->range.begin)
        items.push_back(scanner.next());
      if (scanner.getOffset() != item->range.begin)
        continue;
      items.insert(items.end(), std::move_iterator(item),
                   std::move_iterator(part.items.end()));
      scanner = Scanner(text, part.end);
      break;
    }
  }
  while (!scanner.atEnd())
    items.push_back(scanner.next());
  return items;
}

static void appendItems(Scanner scanner, std::vector<Item> &items) {
  while (!scanner.atEnd())
    items.push_back(scanner.next());
}

std::vector<Item> loopmap::scanTestParts(StringRef text,
                                         Scanner::Markers markers) {
  std::vector<Item> items;
  for (const TestPart &part : findTestParts(text)) {
    TextRange unread = part.separator;
    if (!part.isMlir)
      unread.end = text.take_front(part.body.end).rtrim("\r\n").size();
    if (unread.begin < unread.end) {
      Item &marker = items.emplace_back();
      marker.kind = Item::ChunkMarker;
      marker.range = unread;
      marker.startsLine = true;
    }
    if (part.isMlir)
      appendItems({text.take_front(part.body.end), part.body.begin, markers},
                  items);
  }
  return items;
}

std::vector<Item> loopmap::scanAsOneChunk(StringRef text) {
  std::vector<Item> items;
  appendItems({text, 0, Scanner::Markers::AreComments}, items);
  return items;
}
