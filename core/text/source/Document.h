//===- Document.h - A text, its lines and its units -----------------------===//

#ifndef LOOPMAP_CORE_TEXT_SOURCE_DOCUMENT_H
#define LOOPMAP_CORE_TEXT_SOURCE_DOCUMENT_H

#include "core/text/source/Finding.h"
#include "core/text/source/UnitTable.h"
#include "core/text/syntax/Dumps.h"
#include "core/text/syntax/LineIndex.h"
#include "core/text/syntax/TestParts.h"

namespace loopmap {

/// A document holds no IR. Its const methods may run on many threads at once.
class Document {
public:
  static constexpr size_t maxSize = size_t(1) << 30;

  explicit Document(std::string text);
  Document(const Document &) = delete;
  Document &operator=(const Document &) = delete;

  /// Edits the text, and scans again only around the edit. This invalidates
  /// the units and the items.
  void replace(TextRange range, StringRef replacement);

  StringRef getText() const { return text; }
  /// Counts the edits.
  uint64_t getRevision() const { return revision; }
  const LineIndex &getLines() const { return lines; }

  /// Where each `//` stands, in order, whether or not it starts a comment.
  ArrayRef<size_t> getSlashPairs() const { return slashPairs; }

  /// Why the text is not read at all: it is bytecode, UTF-16 or too long. Such
  /// a document has one chunk and no units.
  const std::optional<Finding> &getRejection() const { return rejection; }

  /// The text between `// -----` lines, the headers of IR dumps and the parts
  /// of a test, without a byte order mark, a log or a part that is not MLIR.
  /// There is always at least one chunk.
  std::vector<TextRange> getChunks() const;
  /// Whether it is a test that `split-file` cuts up.
  bool hasParts() const { return header.hasParts; }
  /// The header of the IR dump that `offset` is in, if it is in one.
  std::optional<DumpHeader> findDump(size_t offset) const;

  ArrayRef<Item> getItems() const { return items; }
  /// The last item that starts at or before `offset`.
  std::optional<uint32_t> findItem(size_t offset) const;

  ArrayRef<Unit> getUnits() const { return table.getUnits(); }
  const UnitTable &getUnitTable() const { return table; }
  /// The unit that owns the text at `offset`, or the text just before it.
  const Unit *findUnit(size_t offset) const;

private:
  void findSlashPairs(TextRange replaced, size_t newLength);
  void scanAll();
  void joinChunks();
  void scanEdit(TextRange replaced, size_t newLength);

  uint64_t revision = 0;
  std::string text;
  LineIndex lines;
  std::vector<size_t> slashPairs;
  std::optional<Finding> rejection;
  TestHeader header;
  /// Whether its `// -----` lines are taken for comments.
  bool isJoined = false;
  std::vector<Item> items;
  UnitTable table{text, items};
};

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_SOURCE_DOCUMENT_H
