//===- Files.cpp - Finding, reading and writing users' files --------------===//

#include "server/cli/Files.h"

#include "core/driver/LowerDocument.h"
#include "server/cli/Report.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <set>
#include <unistd.h>

using namespace loopmap;
using llvm::Error;
using llvm::Expected;
namespace fs = llvm::sys::fs;

static std::string describeFailure(StringRef action, StringRef path,
                                   std::error_code code) {
  return ("cannot " + action + " '" + path + "': " + code.message()).str();
}

//===----------------------------------------------------------------------===//
// Finding
//===----------------------------------------------------------------------===//

Expected<const Settings &> SettingsFinder::find(StringRef path) {
  StringRef folder = llvm::sys::path::parent_path(path);
  if (auto known = byFolder.find(folder); known != byFolder.end())
    return known->second;
  Expected<Settings> settings = loadSettings(folder.empty() ? "." : folder);
  if (!settings)
    return settings.takeError();
  if (Error error = flags.applyTo(settings->check.plan))
    return error;
  return byFolder[folder] = std::move(*settings);
}

namespace {
class FileFinder {
public:
  explicit FileFinder(SettingsFinder &finder) : finder(finder) {}

  void addPath(StringRef path, bool forceExclude) {
    fs::file_status status;
    if (path != "-")
      if (std::error_code code = fs::status(path, status))
        return addProblem(describeFailure("read", path, code));
    if (fs::is_directory(status))
      addFolder(path);
    else if (const Settings *settings = admit(path, forceExclude))
      found.files.push_back({path.str(), settings});
  }

  FoundFiles finish() {
    llvm::sort(found.files, [](const FileToCheck &a, const FileToCheck &b) {
      return a.path < b.path;
    });
    // Two names of one file would give its findings twice, and race to fix it.
    std::set<fs::UniqueID> seen;
    llvm::erase_if(found.files, [&](const FileToCheck &file) {
      fs::UniqueID id(0, 0);
      return (file.path == "-" || !fs::getUniqueID(file.path, id)) &&
             !seen.insert(id).second;
    });
    found.problems.assign(problems.begin(), problems.end());
    return std::move(found);
  }

private:
  void addProblem(std::string problem) { problems.insert(std::move(problem)); }

  /// The settings for a path that is to be visited, or null.
  const Settings *admit(StringRef path, bool mayExclude) {
    Expected<const Settings &> settings = finder.find(path);
    if (!settings) {
      addProblem(toString(settings.takeError()));
      return nullptr;
    }
    if (!mayExclude || !settings->isExcluded(path))
      return &*settings;
    found.excludedSome = true;
    return nullptr;
  }

  void addFolder(StringRef folder) {
    std::error_code code;
    for (fs::directory_iterator entry(folder, code, /*follow_symlinks=*/false);
         !code && entry != fs::directory_iterator(); entry.increment(code)) {
      StringRef path = llvm::sys::path::remove_leading_dotslash(entry->path());
      if (llvm::sys::path::filename(path).starts_with('.'))
        continue;
      // A link to a folder is not followed, since it may form a cycle.
      fs::file_type type = fs::get_file_type(path, /*Follow=*/false);
      if (type == fs::file_type::directory_file) {
        if (admit(path, /*mayExclude=*/true))
          addFolder(path);
      } else if (path.ends_with(".mlir") &&
                 (fs::is_regular_file(path) || !fs::exists(path))) {
        if (const Settings *settings = admit(path, /*mayExclude=*/true))
          found.files.push_back({path.str(), settings});
      }
    }
    if (code)
      addProblem(describeFailure("read", folder, code));
  }

  SettingsFinder &finder;
  FoundFiles found;
  std::set<std::string> problems;
};
} // namespace

FoundFiles loopmap::findFiles(ArrayRef<std::string> paths,
                              SettingsFinder &finder, bool forceExclude) {
  FileFinder files(finder);
  for (StringRef path : paths)
    files.addPath(path, forceExclude);
  return files.finish();
}

//===----------------------------------------------------------------------===//
// Reading and writing
//===----------------------------------------------------------------------===//

StringRef loopmap::getDisplayName(StringRef path) {
  return path == "-" ? "<stdin>" : path;
}

Expected<std::unique_ptr<Document>> loopmap::readDocument(StringRef path) {
  auto buffer = llvm::MemoryBuffer::getFileOrSTDIN(
      path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!buffer)
    return llvm::createStringError(
        describeFailure("read", getDisplayName(path), buffer.getError()));
  // One byte past the limit is enough for the document to reject the text.
  return std::make_unique<Document>(
      (*buffer)->getBuffer().take_front(Document::maxSize + 1).str());
}

static std::error_code writeAll(llvm::raw_fd_ostream &stream, StringRef text) {
  stream << text;
  stream.flush();
  std::error_code code = stream.error();
  stream.clear_error();
  return code;
}

static std::error_code writeDirectly(StringRef path, StringRef text) {
  std::error_code code;
  llvm::raw_fd_ostream stream(path, code);
  return code ? code : writeAll(stream, text);
}

static std::error_code replaceFile(StringRef path, const fs::file_status &old,
                                   StringRef text) {
  SmallString<256> target, model;
  if (std::error_code code = fs::real_path(path, target))
    return code;
  // A rename would get past a read-only file's protection.
  if (std::error_code code = fs::access(target, fs::AccessMode::Write))
    return code;
  llvm::sys::path::append(model, llvm::sys::path::parent_path(target),
                          ".loopmap-%%%%%%%%");
  Expected<fs::TempFile> temporary =
      fs::TempFile::create(model, fs::owner_read | fs::owner_write);
  if (!temporary)
    return errorToErrorCode(temporary.takeError());

  llvm::raw_fd_ostream stream(temporary->FD, /*shouldClose=*/false);
  std::error_code code = writeAll(stream, text);
  // Only root may give a file away; for others, a new owner is the best we get.
  std::ignore =
      fs::changeFileOwnership(temporary->FD, old.getUser(), old.getGroup());
  if (!code)
    code = fs::setPermissions(temporary->FD, old.permissions());
  if (!code && fsync(temporary->FD))
    code = llvm::errnoAsErrorCode();
  if (!code)
    return errorToErrorCode(temporary->keep(target));
  consumeError(temporary->discard());
  return code;
}

Error loopmap::writeFile(StringRef path, StringRef text) {
  if (path == "-") {
    llvm::outs() << text;
    return Error::success();
  }
  fs::file_status old;
  bool replaces = !fs::status(path, old) && fs::is_regular_file(old);
  if (std::error_code code =
          replaces ? replaceFile(path, old, text) : writeDirectly(path, text))
    return llvm::createStringError(describeFailure("write", path, code));
  return Error::success();
}

Expected<Input> Input::load(StringRef path, const PlanFlags &flags) {
  SettingsFinder finder(flags);
  Expected<const Settings &> settings = finder.find(path);
  if (!settings)
    return settings.takeError();
  Expected<std::unique_ptr<Document>> document = readDocument(path);
  if (!document)
    return document.takeError();
  return Input{getDisplayName(path).str(), std::move(*document),
               settings->check.plan};
}

int Input::report(ArrayRef<Finding> findings, unsigned unmappedNests) const {
  llvm::outs().flush();
  createReport(ReportFormat::Text, llvm::errs())
      ->add({name, *document, findings});
  reportUnmappedNests(unmappedNests);
  return hasError(findings) ? ExitErrors : ExitClean;
}
