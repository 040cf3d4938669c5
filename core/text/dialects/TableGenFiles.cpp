//===- TableGenFiles.cpp - A project's .td files and their includes -------===//

#include "core/text/dialects/TableGenFiles.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/YAMLParser.h"

#include <set>

using namespace loopmap;

using File = TableGenFiles::File;

//===----------------------------------------------------------------------===//
// Finding the files
//===----------------------------------------------------------------------===//

static std::string joinPath(StringRef folder, const Twine &name) {
  SmallString<256> path;
  name.toVector(path);
  llvm::sys::path::make_absolute(folder, path);
  llvm::sys::path::remove_dots(path, /*remove_dot_dot=*/true);
  return std::string(path);
}

File::File(std::string path, std::string text)
    : path(std::move(path)), text(std::move(text)), outline(this->text) {}

TableGenFiles::Stamp TableGenFiles::getStamp(StringRef path) {
  llvm::sys::fs::file_status status;
  if (llvm::sys::fs::status(path, status))
    return std::nullopt;
  return std::pair(status.getLastModificationTime(), status.getSize());
}

void TableGenFiles::noteStamp(StringRef path) {
  if (!stamps.contains(path))
    stamps[path] = getStamp(path);
}

bool TableGenFiles::isCurrent() const {
  return llvm::all_of(stamps, [](const auto &entry) {
    return getStamp(entry.first()) == entry.second;
  });
}

File *TableGenFiles::load(StringRef path) {
  auto [entry, isNew] = byPath.try_emplace(path);
  if (!isNew || !llvm::sys::fs::is_regular_file(path))
    return entry->second;
  noteStamp(path);
  auto buffer = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false,
                                            /*IsVolatile=*/true);
  if (!buffer)
    return nullptr;
  StringRef text = (*buffer)->getBuffer();
  text.consume_front("\xEF\xBB\xBF");
  return entry->second = &files.emplace_back(path.str(), text.str());
}

void TableGenFiles::addFolder(StringRef folder, size_t &entriesLeft) {
  // A copy of LLVM has thousands of files, and no dialect of the project.
  if (llvm::sys::fs::exists(folder + "/mlir/include/mlir/IR/OpBase.td"))
    return includeFolders.push_back((folder + "/mlir/include").str());
  std::set<std::string> folders, found;
  std::error_code code;
  for (llvm::sys::fs::directory_iterator
           entry(folder, code, /*follow_symlinks=*/false),
       end;
       !code && entry != end && entriesLeft > 0;
       entry.increment(code), --entriesLeft) {
    StringRef name = llvm::sys::path::filename(entry->path());
    if (name.starts_with('.') || name == "node_modules")
      continue;
    // A link to a folder is not followed, since it may form a cycle.
    if (name.ends_with(".td"))
      found.insert(entry->path());
    else if (entry->type() == llvm::sys::fs::file_type::directory_file ||
             (entry->type() == llvm::sys::fs::file_type::type_unknown &&
              llvm::sys::fs::get_file_type(entry->path(), /*Follow=*/false) ==
                  llvm::sys::fs::file_type::directory_file))
      folders.insert(entry->path());
  }
  if (!found.empty())
    noteStamp(folder);
  for (StringRef path : found)
    load(path);
  // A build folder is large, and has at most copies.
  for (StringRef inner : folders)
    if (!llvm::sys::fs::exists(inner + "/CMakeCache.txt"))
      addFolder(inner, entriesLeft);
}

/// Each document has a `filepath`, and `includes` with semicolons between them.
void TableGenFiles::addCompileCommands(StringRef path) {
  auto buffer = llvm::MemoryBuffer::getFile(path);
  if (!buffer)
    return;
  StringRef folder = llvm::sys::path::parent_path(path);
  llvm::SourceMgr sources;
  sources.setDiagHandler([](const llvm::SMDiagnostic &, void *) {});
  llvm::yaml::Stream stream(**buffer, sources);
  auto read = [](llvm::yaml::Node *node) {
    SmallString<256> storage;
    auto *scalar = dyn_cast_if_present<llvm::yaml::ScalarNode>(node);
    return scalar ? scalar->getValue(storage).str() : "";
  };
  for (llvm::yaml::Document &document : stream) {
    auto *fields =
        dyn_cast_if_present<llvm::yaml::MappingNode>(document.getRoot());
    if (!fields)
      continue;
    for (llvm::yaml::KeyValueNode &field : *fields) {
      std::string key = read(field.getKey()), value = read(field.getValue());
      if (key == "filepath" && !StringRef(value).contains("/llvm-project/"))
        load(joinPath(folder, value));
      for (StringRef each : llvm::split(value, ';'))
        if (key == "includes" && !each.empty() &&
            !llvm::is_contained(includeFolders, joinPath(folder, each)))
          includeFolders.push_back(joinPath(folder, each));
    }
  }
}

/// A build would give the folders to search. Without one, they are those around
/// the file, and any that has a file of the settings under that name.
File *TableGenFiles::resolve(StringRef name, const File &includer) {
  StringRef home = llvm::sys::path::parent_path(includer.path);
  if (File *beside = load(joinPath(home, name)))
    return beside;
  for (StringRef folder : includeFolders)
    if (File *listed = load(joinPath(folder, name)))
      return listed;
  auto countShared = [&](const File *other) {
    return llvm::mismatch(other->path, home).second - home.begin();
  };
  File *nearest = nullptr;
  for (File *each : byFileName.lookup(llvm::sys::path::filename(name)))
    if (StringRef(each->path).ends_with(("/" + name).str()) &&
        (!nearest || countShared(each) > countShared(nearest)))
      nearest = each;
  // The system's own /usr/include is no part of a project in /usr/src.
  for (StringRef folder = home; !nearest && folder.count('/') > 1;
       folder = llvm::sys::path::parent_path(folder))
    for (StringRef below : {"", "include/", "llvm-project/mlir/include/",
                            "third_party/llvm-project/mlir/include/"})
      if (!nearest)
        nearest = load(joinPath(folder, below + name));
  return nearest;
}

TableGenFiles::TableGenFiles(ArrayRef<std::string> paths, size_t maxEntries) {
  for (StringRef path : paths) {
    noteStamp(path);
    if (llvm::sys::fs::is_directory(path))
      addFolder(path, maxEntries);
    else if (path.ends_with(".yml") || path.ends_with(".yaml"))
      addCompileCommands(path);
    else if (File *file = load(path))
      file->isNamed = true;
  }
  for (File &file : files)
    byFileName[llvm::sys::path::filename(file.path)].push_back(&file);
  // Resolving an include may add a file.
  // NOLINTNEXTLINE(modernize-loop-convert)
  for (size_t next = 0; next < files.size(); ++next)
    for (StringRef name : files[next].outline.includes)
      if (const File *included = resolve(name, files[next]))
        files[next].includes.emplace_back(name, included);
}

//===----------------------------------------------------------------------===//
// The files of a dialect
//===----------------------------------------------------------------------===//

std::vector<std::pair<StringRef, const File *>>
loopmap::collectIncludes(const File &root) {
  std::vector<std::pair<StringRef, const File *>> all;
  llvm::StringSet<> names;
  auto add = [&](const File &file) {
    for (const auto &include : file.includes)
      if (names.insert(include.first).second)
        all.push_back(include);
  };
  add(root);
  for (size_t next = 0; next != all.size();)
    add(*all[next++].second);
  return all;
}

static bool mentionsAny(const TableGenOutline::Record &record,
                        const llvm::DenseSet<StringRef> &names) {
  return llvm::any_of(record.mentions,
                      [&](StringRef word) { return names.contains(word); });
}

/// Adds the classes that are made from one of `names`.
static void addDerivedClasses(
    const std::deque<File> &files, llvm::DenseSet<StringRef> &names,
    function_ref<bool(const TableGenOutline::Record &)> isDerived) {
  for (size_t count = 0; std::exchange(count, names.size()) != names.size();)
    for (const File &file : files)
      for (const TableGenOutline::Record &record : file.outline.records)
        if (record.isClass && !names.contains(record.name) && isDerived(record))
          names.insert(record.name);
}

static std::vector<const TableGenOutline::Record *>
findDialectRecords(const std::deque<File> &files) {
  // A class that only takes a dialect names `Dialect` too, but not last.
  llvm::DenseSet<StringRef> classes = {"Dialect"};
  addDerivedClasses(files, classes, [&](const TableGenOutline::Record &record) {
    return !record.mentions.empty() && classes.contains(record.mentions.back());
  });
  std::vector<const TableGenOutline::Record *> found;
  for (const File &file : files)
    for (const TableGenOutline::Record &record : file.outline.records)
      if (!record.isClass && !record.mentions.empty() &&
          classes.contains(record.mentions.front()))
        found.push_back(&record);
  return found;
}

std::vector<StringRef> TableGenFiles::listDialects() const {
  std::set<StringRef> names;
  for (const TableGenOutline::Record *record : findDialectRecords(files))
    if (!record->nameField.empty())
      names.insert(record->nameField);
  return {names.begin(), names.end()};
}

std::vector<const File *> TableGenFiles::findRoots(StringRef dialect) const {
  // The dialect's record, and the classes that are made for it.
  llvm::DenseSet<StringRef> names;
  if (dialect == "transform")
    names = {"Transform_Dialect", "TransformDialectOp"};
  std::string quoted = ("\"" + dialect + "\"").str();
  // A name may come from a `let`, a variable or a class.
  auto isQuoted = [&](StringRef name) {
    return llvm::any_of(files, [&](const File &file) {
      return StringRef(file.text).contains(name);
    });
  };
  for (const TableGenOutline::Record *record : findDialectRecords(files))
    if (record->nameField.empty() ? isQuoted(quoted)
                                  : record->nameField == dialect)
      names.insert(record->name);
  if (names.empty())
    return {};
  addDerivedClasses(files, names, [&](const TableGenOutline::Record &record) {
    return mentionsAny(record, names);
  });

  std::vector<const File *> roots;
  for (const File &file : files)
    if (!StringRef(file.path).contains("/mlir/Dialect/Transform/") &&
        llvm::any_of(file.outline.records, [&](const auto &record) {
          return !record.isClass &&
                 (names.contains(record.name) || mentionsAny(record, names));
        }))
      roots.push_back(&file);
  // Files that another gathers may count on its includes and its classes.
  for (const File &file : files)
    if (llvm::all_of(file.outline.records,
                     std::mem_fn(&TableGenOutline::Record::isClass)) &&
        llvm::count_if(llvm::make_second_range(file.includes),
                       [&](const File *included) {
                         return llvm::is_contained(roots, included);
                       }) > 1 &&
        (file.outline.records.empty() ||
         llvm::any_of(file.outline.records, [&](const auto &record) {
           return names.contains(record.name);
         })))
      roots.push_back(&file);
  // Of files that include each other, the first stays.
  for (size_t next = 0; next < roots.size(); ++next) {
    const File *root = roots[next];
    for (auto [name, included] : collectIncludes(*root))
      if (included != root)
        llvm::erase(roots, included);
    next = llvm::find(roots, root) - roots.begin();
  }
  return roots;
}

std::vector<const File *> TableGenFiles::findBroken() const {
  std::vector<const File *> broken;
  for (const File &file : files) {
    bool lacksInclude =
        file.outline.records.empty() ||
        llvm::any_of(file.outline.includes, [&](StringRef name) {
          return !name.starts_with("mlir/") &&
                 !llvm::is_contained(llvm::make_first_range(file.includes),
                                     name);
        });
    if (!file.outline.isWellFormed || (file.isNamed && lacksInclude))
      broken.push_back(&file);
  }
  return broken;
}
