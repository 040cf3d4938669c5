//===- Files.cpp - Finding, reading and writing users' files --------------===//

#include "server/cli/Files.h"

#include "core/base/support/SaveFile.h"
#include "core/features/commands/LowerDocument.h"
#include "core/text/syntax/TestParts.h"
#include "server/cli/Report.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include "core/features/ide/Bytecode.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include <csignal>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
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
  Settings settings = loadSettings(folder.empty() ? "." : folder);
  if (!settings.fault.empty())
    return llvm::createStringError(settings.getConfigPath() + ": " +
                                   settings.fault);
  if (flags)
    if (Error error = flags->applyTo(settings.check.plan))
      return error;
  return byFolder[folder] = std::move(settings);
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
      } else if (hasMlirExtension(path) &&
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

std::string loopmap::getRealPath(StringRef path,
                                 std::optional<StringRef> base) {
  SmallString<256> real, realBase;
  if (fs::real_path(path, real))
    return path.str();
  if (!base || fs::real_path(base->empty() ? "." : *base, realBase))
    return std::string(real);
  return std::filesystem::path(real.c_str())
      .lexically_relative(realBase.c_str());
}

Expected<std::unique_ptr<Document>>
loopmap::readDocument(StringRef path, const DialectRegistry &registry) {
  // Reading a mapped file that a save cuts short would be a bus error.
  auto buffer =
      path == "-"
          ? llvm::MemoryBuffer::getSTDIN()
          : llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                        /*RequiresNullTerminator=*/false,
                                        /*IsVolatile=*/true);
  if (!buffer)
    return llvm::createStringError(
        describeFailure("read", getDisplayName(path), buffer.getError()));
  if (isBytecode(**buffer)) {
    Expected<std::string> text = convertFromBytecode(
        registry, {(*buffer)->getBuffer(), getDisplayName(path)});
    if (!text)
      return text.takeError();
    return std::make_unique<Document>(std::move(*text));
  }
  // One byte past the limit is enough for the document to reject the text.
  return std::make_unique<Document>(
      (*buffer)->getBuffer().take_front(Document::maxSize + 1).str());
}

Error loopmap::writeFile(StringRef path, StringRef text,
                         const Document *original) {
  if (std::array<char, 4> magic = {};
      original && path != "-" &&
      std::ifstream(path.str()).read(magic.data(), magic.size()) &&
      isBytecode({StringRef(magic.data(), magic.size()), path}))
    return llvm::createStringError("cannot change '" + path +
                                   "' in place, as it is bytecode");
  if (path != "-")
    return saveFile(path, text,
                    original ? std::optional(original->getText())
                             : std::nullopt);
  llvm::outs() << text;
  return Error::success();
}

/// LLVM aborts at exit if one of its streams has an error.
static void settleStandardStreams() {
  llvm::outs().flush();
  if (std::error_code code = llvm::outs().error())
    std::_Exit(
        reportError("cannot write to standard output: " + code.message()));
  llvm::errs().clear_error();
}

void loopmap::guardStandardStreams() {
  // A file that we open must not take the number of a closed stream. Opened
  // the wrong way round, the substitute fails just as the closed stream would.
  for (int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (fcntl(stream, F_GETFD) < 0)
      open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  // A limit on the size of files then shows as an error, like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  // The streams are made first, so that they are destroyed after the handler.
  llvm::outs().flush();
  llvm::errs().flush();
  std::atexit(settleStandardStreams);
}

Expected<Input> Input::load(StringRef path, const PlanFlags &flags,
                            const DialectRegistry &registry) {
  SettingsFinder finder(flags);
  Expected<const Settings &> settings = finder.find(path);
  if (!settings)
    return settings.takeError();
  Expected<std::unique_ptr<Document>> document = readDocument(path, registry);
  if (!document)
    return document.takeError();
  return Input{getDisplayName(path).str(), std::move(*document),
               settings->check.plan};
}

int Input::report(ArrayRef<Finding> findings, const LeftOnHost &left) const {
  llvm::outs().flush();
  createReport(ReportFormat::Text, llvm::errs())
      ->add({name, *document, findings});
  reportLeftOnHost(left);
  return hasError(findings) ? ExitErrors : ExitClean;
}
