//===- DialectCatalog.cpp - What is known of a project's dialects ---------===//

#include "core/text/dialects/DialectCatalog.h"
#include "core/base/support/Containment.h"
#include "core/text/dialects/TableGenJob.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <atomic>
#include <mutex>
#include <set>

using namespace loopmap;

struct DialectCatalog::State {
  const TableGenFiles &scan(const DialectSettings &settings);

  std::once_flag scanning;
  std::atomic<bool> isScanned = false;
  std::optional<TableGenFiles> files;
  std::vector<StringRef> names;

  /// Held while files are parsed. `mutex` is not, so that others need not wait.
  std::mutex loading;
  std::deque<std::string> extracted;
  bool hasTriedBroken = false;

  std::mutex mutex;
  /// Nothing for a dialect that has no files.
  llvm::StringMap<std::optional<ProjectDialect>> dialects;
  std::set<TableGenFault> faults;
};

const TableGenFiles &
DialectCatalog::State::scan(const DialectSettings &settings) {
  std::call_once(scanning, [&] {
    names = files.emplace(settings.paths).listDialects();
    isScanned = true;
  });
  return *files;
}

DialectCatalog::DialectCatalog(DialectSettings settings)
    : settings(std::move(settings)), state(std::make_unique<State>()) {}

DialectCatalog::~DialectCatalog() = default;

namespace {
struct CatalogsInUse {
  std::mutex mutex;
  std::vector<std::weak_ptr<const DialectCatalog>> all;

  static CatalogsInUse &get() {
    static CatalogsInUse inUse;
    return inUse;
  }
};
} // namespace

std::shared_ptr<const DialectCatalog>
DialectCatalog::get(DialectSettings settings) {
  if (settings == DialectSettings())
    return nullptr;
  CatalogsInUse &inUse = CatalogsInUse::get();
  std::scoped_lock lock(inUse.mutex);
  std::shared_ptr<const DialectCatalog> found;
  llvm::erase_if(inUse.all, [&](const auto &each) {
    std::shared_ptr<const DialectCatalog> catalog = each.lock();
    if (!catalog || catalog->settings != settings)
      return !catalog;
    if (catalog->state->isScanned && !catalog->state->files->isCurrent())
      return true;
    found = catalog;
    return false;
  });
  if (!found)
    inUse.all.push_back(
        found = std::make_shared<const DialectCatalog>(std::move(settings)));
  return found;
}

void DialectCatalog::forgetAll() {
  std::scoped_lock lock(CatalogsInUse::get().mutex);
  CatalogsInUse::get().all.clear();
}

const DialectCatalog &DialectCatalog::getDefault() {
  static const DialectCatalog presetsOnly({});
  return presetsOnly;
}

const OpMeaning *DialectCatalog::findMeaning(StringRef op) const {
  auto found = settings.ops.find(std::string_view(op));
  return found == settings.ops.end() ? findPreset(op) : &found->second;
}

ArrayRef<StringRef> DialectCatalog::listDialects() const {
  state->scan(settings);
  return state->names;
}

static void addItems(StringRef extracted, ProjectDialect &dialect) {
  for (const TableGenItem &item : readTableGenItems(extracted)) {
    if (item.kind == TableGenItem::Kind::Op) {
      OpDefinition op = OpDefinition::unpack(item.text);
      // A copy of the files may be of another version.
      if (OpDefinition &known =
              dialect.ops.try_emplace(op.name, op).first->second;
          known.pack() != item.text) {
        known = OpDefinition::getUnknown(op.name);
        dialect.faults.push_back(
            {item.file.str(), item.line, item.column,
             ("another file defines '" + op.name + "' differently").str()});
      }
    } else if (item.kind == TableGenItem::Kind::Reference) {
      ReferenceEntry entry = readReferenceEntry(item.text);
      entry.file = item.file;
      entry.line = item.line;
      dialect.references.try_emplace(entry.name, entry);
    } else if (item.kind == TableGenItem::Kind::Sigils) {
      dialect.generatedSigils = item.text;
    } else {
      dialect.faults.push_back(
          {item.file.str(), item.line, item.column, item.text.str()});
    }
  }
}

void DialectCatalog::load(ArrayRef<StringRef> dialects) const {
  auto findMissing = [&] {
    std::scoped_lock lock(state->mutex);
    std::set<StringRef> missing;
    for (StringRef name : dialects)
      if (!state->dialects.contains(name))
        missing.insert(name);
    return missing;
  };
  if (settings.paths.empty() || findMissing().empty())
    return;
  const TableGenFiles &files = state->scan(settings);
  std::scoped_lock loading(state->loading);
  std::set<StringRef> missing = findMissing();

  struct Job {
    StringRef dialect;
    const TableGenFiles::File *root;
    std::string *extracted;
  };
  std::vector<Job> jobs;
  for (StringRef name : missing)
    for (const TableGenFiles::File *root : files.findRoots(name))
      jobs.push_back({name, root, &state->extracted.emplace_back()});
  // A broken file may be the one of a dialect that seems to have none.
  if (!std::exchange(state->hasTriedBroken, true))
    for (const TableGenFiles::File *file : files.findBroken())
      jobs.push_back({"", file, &state->extracted.emplace_back()});
  std::atomic<size_t> next = 0;
  if (!jobs.empty())
    runOnWorkers(countWorkers(jobs.size(), 1), [&](size_t) {
      for (size_t index; (index = next++) < jobs.size();)
        *jobs[index].extracted =
            extractDialect(*jobs[index].root, jobs[index].dialect);
    });

  std::scoped_lock lock(state->mutex);
  for (StringRef name : missing)
    state->dialects.try_emplace(name);
  for (const Job &job : jobs) {
    std::optional<ProjectDialect> &dialect = state->dialects[job.dialect];
    // The files may have turned out to be of another dialect.
    if (readTableGenItems(*job.extracted).empty())
      continue;
    addItems(*job.extracted, dialect ? *dialect : dialect.emplace());
    state->faults.insert(dialect->faults.begin(), dialect->faults.end());
  }
}

const ProjectDialect *DialectCatalog::findDialect(StringRef name) const {
  if (settings.paths.empty() || name.empty())
    return nullptr;
  load(name);
  std::scoped_lock lock(state->mutex);
  const std::optional<ProjectDialect> &dialect = state->dialects[name];
  return dialect ? &*dialect : nullptr;
}

const OpDefinition *DialectCatalog::findOp(StringRef name) const {
  const ProjectDialect *dialect = findDialect(name.split('.').first);
  if (!dialect)
    return nullptr;
  auto found = dialect->ops.find(name);
  return found == dialect->ops.end() ? nullptr : &found->second;
}

bool DialectCatalog::mayDefine(StringRef name) const {
  auto [dialect, mnemonic] = name.ltrim("#!").split('.');
  std::string quoted = ("\"" + mnemonic + "\"").str();
  auto isIn = [&](StringRef text) {
    return llvm::any_of(ArrayRef<StringRef>{"<", ", ", "mnemonic = "},
                        [&](StringRef before) {
                          return text.contains((before + quoted).str());
                        });
  };
  for (const TableGenFiles::File *root :
       state->scan(settings).findRoots(dialect)) {
    std::error_code code;
    for (llvm::sys::fs::directory_iterator
             entry(llvm::sys::path::parent_path(root->path), code),
         end;
         !code && entry != end; entry.increment(code))
      if (StringRef(entry->path()).ends_with(".td") &&
          llvm::sys::fs::is_regular_file(entry->path()))
        if (auto text = llvm::MemoryBuffer::getFile(entry->path());
            text && isIn((*text)->getBuffer()))
          return true;
  }
  return false;
}

/// The project's part of the dialect that a name of the reference is in. Of
/// MLIR's own dialects, only `transform` is made to be added to.
static const ProjectDialect *findOwner(const DialectCatalog &catalog,
                                       StringRef name) {
  StringRef dialect = name.ltrim("#!").split('.').first;
  return dialect == "transform" || !findReference(dialect)
             ? catalog.findDialect(dialect)
             : nullptr;
}

std::optional<ReferenceEntry>
DialectCatalog::findReference(StringRef name) const {
  if (std::optional<ReferenceEntry> upstream = loopmap::findReference(name))
    return upstream;
  const ProjectDialect *dialect = findOwner(*this, name);
  if (!dialect || !dialect->references.contains(name))
    return std::nullopt;
  return dialect->references.at(name);
}

std::vector<ReferenceEntry>
DialectCatalog::listReferences(StringRef prefix) const {
  std::vector<ReferenceEntry> entries = loopmap::listReferences(prefix);
  if (const ProjectDialect *dialect = findOwner(*this, prefix))
    for (const auto &[name, entry] : dialect->references)
      if (name.starts_with(prefix))
        entries.push_back(entry);
  return entries;
}

std::vector<TableGenFault> DialectCatalog::getFaults() const {
  std::scoped_lock lock(state->mutex);
  return {state->faults.begin(), state->faults.end()};
}

std::map<std::string, std::string>
loopmap::findDialectPaths(StringRef folder, ArrayRef<std::string> dialects) {
  // The folder may be a home with a million files, and this is only a hint.
  constexpr size_t maxEntries = 50'000;
  TableGenFiles files(folder.str(), maxEntries);
  std::map<std::string, std::string> paths;
  for (const std::string &dialect : dialects) {
    StringRef common;
    for (const TableGenFiles::File *root :
         files.findRoots(StringRef(dialect).split('.').first)) {
      if (common.empty())
        common = root->path;
      while (common != root->path && common.size() > 1 &&
             !StringRef(root->path).starts_with((common + "/").str()))
        common = llvm::sys::path::parent_path(common);
    }
    if (!common.empty())
      paths[dialect] = common;
  }
  return paths;
}
