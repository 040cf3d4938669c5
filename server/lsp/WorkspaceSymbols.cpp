//===- WorkspaceSymbols.cpp - The symbols of files, open or not -----------===//

#include "server/lsp/WorkspaceSymbols.h"
#include "core/text/dialects/DialectCatalog.h"

#include "core/base/support/Containment.h"
#include "core/text/syntax/TestParts.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

using namespace loopmap;

using llvm::lsp::SymbolKind;

static constexpr size_t maxWorkspaceSymbols = 1000;
/// A larger file is a model or a dump, and is searched only while it is open.
static constexpr uint64_t maxIndexedBytes = 16 << 20;

int loopmap::encodeSymbolKind(OutlineSymbol::Kind kind) {
  // In the order of the enum.
  constexpr SymbolKind kinds[] = {SymbolKind::Namespace, SymbolKind::Module,
                                  SymbolKind::Function, SymbolKind::Variable,
                                  SymbolKind::Class};
  return llvm::to_underlying(kinds[llvm::to_underlying(kind)]);
}

/// The protocol forbids an empty name, and MLIR allows one.
json::Value loopmap::encodeSymbolName(const OutlineSymbol &symbol) {
  return makeString(StringRef(symbol.name).trim().empty() ? "\"\""
                                                          : symbol.name);
}

void FlatSymbol::write(json::OStream &os, StringRef uri) const {
  auto encode = [](LineColumn position) {
    return json::Object{{"line", position.line},
                        {"character", position.column}};
  };
  os.value(json::Object{
      {"name", name},
      {"kind", kind},
      {"containerName", makeString(container)},
      {"location",
       json::Object{{"uri", uri},
                    {"range", json::Object{{"start", encode(begin)},
                                           {"end", encode(end)}}}}}});
}

static void flattenSymbols(ArrayRef<OutlineSymbol> symbols, StringRef container,
                           const LineIndex &lines, ColumnUnit unit,
                           std::vector<FlatSymbol> &flat) {
  for (const OutlineSymbol &symbol : symbols) {
    bool isChunk = symbol.kind == OutlineSymbol::Kind::Chunk;
    if (!isChunk)
      flat.push_back({encodeSymbolName(symbol).getAsString()->str(),
                      container.str(), encodeSymbolKind(symbol.kind),
                      lines.getPosition(symbol.range.begin, unit),
                      lines.getPosition(symbol.range.end, unit)});
    flattenSymbols(symbol.children, isChunk ? "" : StringRef(symbol.name),
                   lines, unit, flat);
  }
}

std::vector<FlatSymbol> loopmap::listFlatSymbols(const Document &document,
                                                 ColumnUnit unit) {
  std::vector<FlatSymbol> flat;
  flattenSymbols(getOutline(document, DialectCatalog::getDefault()), "",
                 document.getLines(), unit, flat);
  return flat;
}

//===----------------------------------------------------------------------===//
// One search
//===----------------------------------------------------------------------===//

/// Whether the letters of `query` are in `name`, in their order.
static bool matchesQuery(StringRef name, StringRef query) {
  for (char c : name)
    if (!query.empty() && llvm::toLower(c) == llvm::toLower(query.front()))
      query = query.drop_front();
  return query.empty();
}

SymbolSearch::SymbolSearch(Connection &connection, const Message &message,
                           size_t listCount)
    : connection(connection), id(*message.id),
      query(message.params.getString("query").value_or("").ltrim('@')),
      lists(listCount) {}

void SymbolSearch::add(size_t list, StringRef uri,
                       ArrayRef<FlatSymbol> symbols) {
  for (const FlatSymbol &symbol : symbols)
    if (symbol.name == query ||
        (matchesQuery(symbol.name, query) && ++count <= maxWorkspaceSymbols))
      lists[list] +=
          writeJSON([&](json::OStream &os) { symbol.write(os, uri); }) + ",";
}

SymbolSearch::~SymbolSearch() {
  std::string elements = llvm::join(lists, "");
  connection.replyWithText(id,
                           ("[" + StringRef(elements).rtrim(',') + "]").str());
}

//===----------------------------------------------------------------------===//
// Files that are not open
//===----------------------------------------------------------------------===//

/// As `loopmap check` does, it leaves out what is hidden or excluded, and
/// follows no link to a folder.
void WorkspaceIndex::findFiles(StringRef folder, std::set<std::string> &paths) {
  namespace fs = llvm::sys::fs;
  std::optional<Settings> settings;
  std::error_code code;
  for (fs::directory_iterator entry(folder, code, /*follow_symlinks=*/false);
       !code && entry != fs::directory_iterator() && !isStopped;
       entry.increment(code)) {
    StringRef path = entry->path();
    if (llvm::sys::path::filename(path).starts_with('.'))
      continue;
    if (entry->type() == fs::file_type::directory_file) {
      findFiles(path, paths);
    } else if (hasMlirExtension(path)) {
      if (!settings)
        settings = loadSettings(folder);
      if (!settings->isExcluded(path))
        paths.insert(path.str());
    }
  }
}

ArrayRef<FlatSymbol> WorkspaceIndex::readSymbols(const std::string &path,
                                                 ColumnUnit unit) {
  llvm::sys::fs::file_status status;
  if (llvm::sys::fs::status(path, status) || !is_regular_file(status) ||
      status.getSize() > maxIndexedBytes)
    return {};
  IndexedFile &file = files[path];
  if (file.modified == status.getLastModificationTime() &&
      file.size == status.getSize())
    return file.symbols;
  file = {status.getLastModificationTime(), status.getSize()};
  // Reading a mapped file that a save cuts short would be a bus error.
  if (auto buffer =
          llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                      /*RequiresNullTerminator=*/false,
                                      /*IsVolatile=*/true)) {
    // An editor does not count a byte order mark.
    StringRef text = (*buffer)->getBuffer();
    (void)runContained([&] {
      file.symbols = listFlatSymbols(
          Document(text.drop_front(getByteOrderMarkSize(text)).str()), unit);
    });
  }
  return file.symbols;
}

void WorkspaceIndex::search(std::shared_ptr<SymbolSearch> search, size_t list,
                            std::vector<std::string> folders,
                            std::set<std::string> open, ColumnUnit unit) {
  thread.async([this, search = std::move(search), list,
                folders = std::move(folders), open = std::move(open),
                unit]() mutable {
    std::set<std::string> paths;
    for (const std::string &folder : folders)
      findFiles(folder, paths);
    std::erase_if(
        files, [&](const auto &file) { return !paths.contains(file.first); });
    for (const std::string &path : paths)
      if (!open.contains(path) && !isStopped)
        search->add(list, getURIOfPath(path), readSymbols(path, unit));
    search.reset();
  });
}

void WorkspaceIndex::stop() {
  isStopped = true;
  thread.wait();
}
