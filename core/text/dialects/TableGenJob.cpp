//===- TableGenJob.cpp - Parses a project's .td file in a child -----------===//

#include "core/text/dialects/TableGenJob.h"
#include "core/text/dialects/OpDefinition.h"
#include "core/text/dialects/Records.h"
#include "core/text/dialects/Reference.h"
#include "core/text/dialects/ReferenceWriter.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/VirtualFileSystem.h"
#include "llvm/Support/xxhash.h"
#include "llvm/TableGen/Error.h"
#include "llvm/TableGen/Parser.h"

#include <set>

using namespace loopmap;

using ItemKind = TableGenItem::Kind;

/// Ends what a child has written in full.
static constexpr StringLiteral endOfItems = "end";

static std::string packItem(const TableGenItem &item) {
  std::string text(1, llvm::to_underlying(item.kind));
  llvm::raw_string_ostream(text)
      << item.file << fieldSeparator << item.line << fieldSeparator
      << item.column << fieldSeparator << item.text << '\0';
  return text;
}

std::vector<TableGenItem> loopmap::readTableGenItems(StringRef extracted) {
  std::vector<TableGenItem> items;
  for (StringRef packed : llvm::split(extracted, '\0')) {
    SmallVector<StringRef, 4> fields;
    packed.substr(1).split(fields, fieldSeparator, /*MaxSplit=*/3);
    if (fields.size() != 4)
      continue;
    TableGenItem &item =
        items.emplace_back(TableGenItem{.kind = ItemKind(packed.front()),
                                        .file = fields[0],
                                        .text = fields[3]});
    llvm::to_integer(fields[1], item.line, 10);
    llvm::to_integer(fields[2], item.column, 10);
  }
  return items;
}

//===----------------------------------------------------------------------===//
// The child
//===----------------------------------------------------------------------===//

namespace {
class Extractor {
public:
  /// The inputs are the dialect, and then for each file the name that includes
  /// it, its path and its text. The first file is the one to parse.
  Extractor(ArrayRef<std::string> inputs, raw_ostream &parent);

  void run();

private:
  struct Source {
    std::string name, path, text;
    bool hasReportedFault = false, isFreeOfCycles = false;
  };

  Source *findSource(StringRef name);
  void noteFault(const llvm::SMDiagnostic &fault);
  bool leaveOutFault();
  void breakCycles(Source &source, SmallVectorImpl<StringRef> &openPaths);
  void writeRecords(const llvm::RecordKeeper &records,
                    const llvm::SourceMgr &buffers);

  StringRef dialect;
  std::vector<Source> sources;
  raw_ostream &parent;
  /// Where the last parse first failed in a file of the project.
  std::optional<std::pair<Source *, size_t>> faultPlace;
  std::string faultMessage;
};
} // namespace

Extractor::Extractor(ArrayRef<std::string> inputs, raw_ostream &parent)
    : dialect(inputs.front()), parent(parent) {
  for (size_t at = 1; at + 2 < inputs.size(); at += 3)
    sources.push_back({inputs[at], inputs[at + 1], inputs[at + 2]});
}

Extractor::Source *Extractor::findSource(StringRef name) {
  auto found = llvm::find_if(
      sources, [&](const Source &source) { return source.name == name; });
  return found == sources.end() ? nullptr : &*found;
}

/// It is written at once, since the parser may exit next. A fault in one of
/// MLIR's classes is placed at the note that leads back to the project.
void Extractor::noteFault(const llvm::SMDiagnostic &fault) {
  if (faultPlace ||
      (fault.getKind() != llvm::SourceMgr::DK_Error && faultMessage.empty()))
    return;
  if (faultMessage.empty())
    faultMessage = fault.getMessage();
  Source *source = findSource(fault.getFilename());
  if (!source || !fault.getLoc().isValid())
    return;
  const llvm::SourceMgr &buffers = *fault.getSourceMgr();
  faultPlace.emplace(
      source,
      fault.getLoc().getPointer() -
          buffers
              .getMemoryBuffer(buffers.FindBufferContainingLoc(fault.getLoc()))
              ->getBufferStart());
  // Later ones may only follow from what is left out.
  if (llvm::none_of(sources, std::mem_fn(&Source::hasReportedFault)))
    parent << packItem({ItemKind::Fault, source->path,
                        unsigned(fault.getLineNo()),
                        unsigned(fault.getColumnNo() + 1), faultMessage});
  source->hasReportedFault = true;
}

/// Puts blanks in place of `part` of `text`, and keeps its lines.
static bool blankOut(std::string &text, StringRef part) {
  bool hasText = !part.trim().empty();
  for (char &c :
       llvm::MutableArrayRef(&text[part.begin() - text.data()], part.size()))
    c = c == '\n' ? c : ' ';
  return hasText;
}

/// TableGen would follow such includes until it runs out of memory.
void Extractor::breakCycles(Source &source,
                            SmallVectorImpl<StringRef> &openPaths) {
  if (std::exchange(source.isFreeOfCycles, true))
    return;
  openPaths.push_back(source.path);
  for (StringRef name : TableGenOutline(source.text).includes) {
    Source *included = findSource(name);
    if (!included)
      continue;
    if (!llvm::is_contained(openPaths, included->path)) {
      breakCycles(*included, openPaths);
    } else if (!StringRef(included->text).contains("#ifndef")) {
      StringRef before(source.text.data(), name.data() - source.text.data());
      size_t keyword = before.rfind("include");
      parent << packItem(
          {ItemKind::Fault, source.path, unsigned(before.count('\n') + 1),
           unsigned(keyword - before.take_front(keyword).rfind('\n')),
           ("'" + name + "' includes itself, and has no #ifndef guard").str()});
      blankOut(source.text,
               StringRef(source.text)
                   .slice(keyword, before.size() + name.size() + 1));
    }
  }
  openPaths.pop_back();
}

/// The record that the parser stopped in, or its `include`.
static StringRef findFaultyPart(StringRef text, size_t offset) {
  for (const TableGenOutline::Record &record : TableGenOutline(text).records) {
    size_t first = record.text.begin() - text.begin(),
           last = first + record.text.size();
    // A record that lacks its end fails at the start of what follows it.
    if (first <= offset &&
        (offset < last ||
         (!record.isClosed && text.slice(last, offset).trim().empty())))
      return record.text;
  }
  // Without a `let` or a `defvar`, the records after it would mean another
  // thing.
  StringRef line = text.slice(text.take_front(offset).rfind('\n') + 1,
                              text.find('\n', offset));
  return line.ltrim().starts_with("include") ? line : line.take_front(0);
}

bool Extractor::leaveOutFault() {
  if (!faultPlace)
    return false;
  auto [faulty, offset] = *faultPlace;
  // A name that is missing would cost a parse for each record that uses it.
  StringRef message = faultMessage;
  bool hasChanged = false;
  if (message.starts_with("Variable not defined") ||
      message.starts_with("Couldn't find class")) {
    llvm::Regex use(
        ("[[(<,: ]" +
         llvm::Regex::escape(message.split('\'').second.split('\'').first) +
         "[]<>,:;) \r\n]"));
    for (const TableGenOutline::Record &record :
         TableGenOutline(faulty->text).records)
      if (record.text.end() > faulty->text.data() + offset &&
          use.match(record.text))
        hasChanged |= blankOut(faulty->text, record.text);
  }
  return hasChanged ||
         blankOut(faulty->text, findFaultyPart(faulty->text, offset));
}

/// What mlir-tblgen would refuse, of the fields that are read here.
static std::string findRecordFault(const llvm::Record &record) {
  for (StringRef field : {"arguments", "results", "regions", "successors",
                          "parameters", "traits"})
    if (const llvm::RecordVal *value = record.getValue(field);
        value && !isa<llvm::DagInit, llvm::ListInit>(value->getValue()))
      return ("its field '" + field + "' is not set").str();
  if (!record.isSubClassOf("Op"))
    return "";
  std::string packed = packOpDefinition(record);
  OpDefinition op = OpDefinition::unpack(packed);
  // Literals and strings may hold C++.
  SmallVector<StringRef> parts(llvm::split(op.format, '`'));
  for (auto [index, part] : llvm::enumerate(parts))
    for (StringRef rest : llvm::drop_begin(llvm::split(part, '$'))) {
      StringRef name =
          rest.take_while([](char c) { return llvm::isAlnum(c) || c == '_'; });
      if (index % 2 == 0 && !name.starts_with('_') && !part.contains('"') &&
          llvm::none_of(op.variables, [&](const OpDefinition::Variable &each) {
            return each.name == name;
          }))
        return ("its assemblyFormat names '$" + name +
                "', which it does not have")
            .str();
    }
  return "";
}

static std::string listGeneratedSigils(const llvm::Record &dialect) {
  if (records::isSet(dialect, "isExtensible"))
    return "";
  return std::string(records::isSet(dialect, "useDefaultTypePrinterParser"),
                     '!') +
         std::string(
             records::isSet(dialect, "useDefaultAttributePrinterParser"), '#');
}

void Extractor::writeRecords(const llvm::RecordKeeper &records,
                             const llvm::SourceMgr &buffers) {
  for (const auto &record : llvm::make_second_range(records.getDefs())) {
    bool isOwn = record->isSubClassOf("Dialect")
                     ? records::getString(*record, "name") == dialect
                     : (record->isSubClassOf("Op") ||
                        record->isSubClassOf("AttrOrTypeDef")) &&
                           records::getDialectName(*record) == dialect;
    if (!isOwn)
      continue;
    // The last place is that of the outermost `defm`.
    SMLoc place = record->getLoc().back();
    unsigned buffer = buffers.FindBufferContainingLoc(place);
    const Source *source =
        buffer
            ? findSource(buffers.getMemoryBuffer(buffer)->getBufferIdentifier())
            : nullptr;
    if (!source)
      continue;
    auto [line, column] = buffers.getLineAndColumn(place, buffer);
    if (std::string fault = findRecordFault(*record); !fault.empty()) {
      parent << packItem({ItemKind::Fault, source->path, line, column, fault});
      continue;
    }
    ReferenceTexts entries;
    addReferenceText(*record, entries);
    for (const std::string &entry : llvm::make_second_range(entries))
      parent << packItem(
          {ItemKind::Reference, source->path, line, column, entry});
    if (record->isSubClassOf("Op"))
      parent << packItem({ItemKind::Op, source->path, line, column,
                          packOpDefinition(*record)});
    if (record->isSubClassOf("Dialect"))
      parent << packItem({ItemKind::Sigils, source->path, line, column,
                          listGeneratedSigils(*record)});
  }
}

void Extractor::run() {
  SmallVector<StringRef> openPaths;
  breakCycles(sources.front(), openPaths);
  // Each fault costs another parse.
  constexpr unsigned maxFaults = 24;
  for (unsigned faults = 0;; ++faults) {
    auto files = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
    // Includes that start with `..` need folders to go up from.
    std::ignore = files->setCurrentWorkingDirectory("/a/b/c/d/e/f/g/h");
    auto add = [&](StringRef name, StringRef text) {
      files->addFile(name, 0, llvm::MemoryBuffer::getMemBuffer(text, name));
    };
    for (const Source &source : sources)
      add(source.name, source.text);
    // A file that is there already stays.
    for (const UpstreamFile &file : getUpstreamFiles())
      add(file.name, file.text);
    llvm::SourceMgr buffers;
    buffers.setVirtualFileSystem(files);
    // Some of MLIR's files include their neighbours by their bare names.
    llvm::SetVector<std::string, std::vector<std::string>,
                    std::set<std::string>>
        folders;
    for (const UpstreamFile &file : getUpstreamFiles())
      folders.insert(llvm::sys::path::parent_path(file.name).str());
    buffers.setIncludeDirs(folders.takeVector());
    buffers.setDiagHandler(
        [](const llvm::SMDiagnostic &fault, void *self) {
          static_cast<Extractor *>(self)->noteFault(fault);
        },
        this);
    buffers.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(
                                   sources.front().text, sources.front().name),
                               SMLoc());
    llvm::RecordKeeper records;
    faultPlace.reset();
    faultMessage.clear();
    bool hasFailed = llvm::TableGenParseFile(buffers, records);
    if (hasFailed && faults < maxFaults && leaveOutFault())
      continue;
    if (hasFailed &&
        llvm::none_of(sources, std::mem_fn(&Source::hasReportedFault)))
      parent << packItem(
          {ItemKind::Fault, sources.front().path, 1, 1, faultMessage});
    // After a failure, the parser keeps the buffers.
    writeRecords(records, hasFailed ? llvm::SrcMgr : buffers);
    parent << endOfItems;
    return;
  }
}

const ChildJob loopmap::tableGenJob = {
    "tablegen",
    [](ArrayRef<std::string> inputs, MLIRContext &, raw_ostream &parent) {
      if (inputs.size() >= 4)
        Extractor(inputs, parent).run();
    }};

//===----------------------------------------------------------------------===//
// The parent
//===----------------------------------------------------------------------===//

/// Its name is a hash of all that goes into it, so it is never out of date.
/// Empty if the user has no folder for caches.
static std::string getCachePath(ArrayRef<std::string> inputs) {
  SmallString<256> path;
  if (!llvm::sys::path::cache_directory(path))
    return "";
  // Another build of Loopmap may write something else.
  llvm::sys::fs::file_status self;
  std::ignore = llvm::sys::fs::status("/proc/self/exe", self);
  std::string key;
  llvm::raw_string_ostream os(key);
  os << self.getSize() << ' '
     << self.getLastModificationTime().time_since_epoch().count();
  for (const std::string &input : inputs)
    os << ' ' << llvm::xxh3_64bits(input);
  // LLVM prunes only files whose names start so.
  llvm::sys::path::append(path, "loopmap", "dialects",
                          "llvmcache-" +
                              llvm::utohexstr(llvm::xxh3_64bits(key)));
  return std::string(path);
}

/// A cache that cannot be written only costs time.
static void writeCache(StringRef path, StringRef extracted) {
  StringRef folder = llvm::sys::path::parent_path(path);
  if (path.empty() || llvm::sys::fs::create_directories(folder))
    return;
  llvm::consumeError(llvm::writeToOutput(path, [&](raw_ostream &os) {
    os << extracted;
    return llvm::Error::success();
  }));
  llvm::pruneCache(folder, {});
}

static bool hasFault(StringRef extracted) {
  return llvm::any_of(
      readTableGenItems(extracted),
      [](const TableGenItem &item) { return item.kind == ItemKind::Fault; });
}

static std::string runTableGen(ArrayRef<std::string> inputs) {
  std::string cache = getCachePath(inputs);
  if (auto cached = llvm::MemoryBuffer::getFile(cache);
      cached && (*cached)->getBuffer().ends_with(endOfItems))
    return (*cached)->getBuffer().str();
  ChildResult result =
      runInChild(tableGenJob, inputs, {std::chrono::seconds(20)});
  if (StringRef(result.output).ends_with(endOfItems)) {
    writeCache(cache, result.output);
    return result.output;
  }
  // The last item may be cut short.
  result.output.resize(result.output.rfind('\0') + 1);
  if (hasFault(result.output))
    return result.output;
  return result.output +
         packItem({ItemKind::Fault, inputs[2], 1, 1,
                   result.ending == ChildResult::Ending::TimedOut
                       ? "TableGen needs more than 20 seconds for this file"
                       : "TableGen stops on this file: " + result.cause});
}

std::string loopmap::extractDialect(const TableGenFiles::File &root,
                                    StringRef dialect) {
  std::vector<std::string> all{dialect.str(), root.path, root.path, root.text},
      own = all;
  for (auto [name, file] : collectIncludes(root)) {
    all.insert(all.end(), {name.str(), file->path, file->text});
    if (llvm::none_of(getUpstreamFiles(), [&](const UpstreamFile &upstream) {
          return upstream.name == name;
        }))
      own.insert(own.end(), {name.str(), file->path, file->text});
  }
  std::string extracted = runTableGen(all);
  // A later MLIR may use what the TableGen of this release lacks.
  if (own.size() != all.size() && hasFault(extracted))
    if (std::string again = runTableGen(own);
        readTableGenItems(again).size() > readTableGenItems(extracted).size())
      return again;
  return extracted;
}
