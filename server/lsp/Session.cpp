//===- Session.cpp - One editor's files and settings ----------------------===//

#include "server/lsp/Session.h"

#include "core/support/Containment.h"
#include "server/config/Names.h"
#include "server/lsp/Request.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <csignal>
#include <thread>

using namespace loopmap;
using Clock = std::chrono::steady_clock;

/// So that the message does not grow with the file.
static constexpr size_t maxPublishedAdvice = 100;
/// For this long after an edit, diagnostics go before the editor's requests.
static constexpr std::chrono::milliseconds diagnosticsHeadStart(100);
/// Editors watch no file above the workspace, and some watch none at all.
static constexpr std::chrono::seconds configPollInterval(2);

bool Session::serve() {
  Clock::time_point nextPoll = Clock::now() + configPollInterval;
  while (std::optional<Message> message = inbox.pop(nextPoll)) {
    if (Clock::now() >= nextPoll) {
      if (reloadSettings())
        announceSettings();
      nextPoll = Clock::now() + configPollInterval;
    }
    if (message->id) {
      publishDiagnostics(/*isRequestWaiting=*/true);
      Expected<json::Value> result = handleRequest(*message);
      if (result && !streamedResult.empty())
        connection.replyWithText(*message->id,
                                 std::exchange(streamedResult, {}));
      else
        connection.reply(*message->id, std::move(result));
    } else if (message->method == "exit") {
      break;
    } else if (state == State::Running) {
      handleNotification(*message);
    }
    message.reset();
    publishDiagnostics(/*isRequestWaiting=*/false);
  }
  return state == State::ShutDown;
}

OpenFile *Session::findFile(StringRef uri) {
  auto found = files.find(uri);
  return found == files.end() ? nullptr : &found->second;
}

const json::Value *Session::getCapability(StringRef path) const {
  const json::Value *value = &capabilities;
  for (StringRef key : llvm::split(path, '.'))
    value = value && value->getAsObject() ? value->getAsObject()->get(key)
                                          : nullptr;
  return value;
}

bool Session::clientSupports(StringRef path) const {
  const json::Value *value = getCapability(path);
  return value && value->getAsBoolean() == true;
}

void Session::showMessage(int type, const Twine &message) {
  connection.notify(
      "window/showMessage",
      json::Object{{"type", type},
                   {"message", makeString("Loopmap: " + message.str())}});
}

Expected<std::string> Session::writeScratchFile(StringRef name,
                                                StringRef text) {
  if (!scratchRemoval) {
    if (std::error_code code =
            llvm::sys::fs::createUniqueDirectory("loopmap", scratchDirectory))
      return llvm::createFileError("a temporary folder", code);
    scratchRemoval.emplace(
        [this] { (void)llvm::sys::fs::remove_directories(scratchDirectory); });
  }
  return writeForEditor((scratchDirectory + "/" + name).str(), text);
}

//===----------------------------------------------------------------------===//
// Requests
//===----------------------------------------------------------------------===//

/// An editor that dies may leave our input open in one of its other children.
static void exitWithProcess(pid_t editor) {
  std::thread([editor] {
    do
      std::this_thread::sleep_for(std::chrono::seconds(1));
    while (kill(editor, 0) == 0 || errno != ESRCH);
    Cleanup::runAll();
    std::_Exit(1);
  }).detach();
}

json::Value Session::initialize(const json::Object &params) {
  state = State::Running;
  if (int64_t editor = params.getInteger("processId").value_or(0);
      editor > 0 && editor <= INT32_MAX)
    exitWithProcess(editor);
  if (const json::Value *given = params.get("capabilities"))
    capabilities = *given;
  readEditorSettings(params.get("initializationOptions"));
  const json::Value *encodings = getCapability("general.positionEncodings");
  if (encodings && encodings->getAsArray() &&
      llvm::is_contained(*encodings->getAsArray(), json::Value("utf-8")))
    columnUnit = ColumnUnit::Byte;

  json::Object provided{
      {"positionEncoding", columnUnit == ColumnUnit::Byte ? "utf-8" : "utf-16"},
      {"textDocumentSync",
       json::Object{{"openClose", true}, {"change", 2}, {"save", true}}},
      {"completionProvider",
       json::Object{{"triggerCharacters",
                     {".", "%", "^", "!", "#", "@", "(", ",", "<", ":", "[",
                      "{", " ", "\""}}}},
      {"codeActionProvider",
       json::Object{{"codeActionKinds", {"quickfix", "refactor.rewrite"}}}},
      {"codeLensProvider", json::Object{{"resolveProvider", true}}},
      {"executeCommandProvider",
       json::Object{{"commands", json::Array{previewCommand}}}},
      {"renameProvider", true}};
  if (!takesActionLiterals()) {
    provided["codeActionProvider"] = true;
    provided["executeCommandProvider"] = json::Object{
        {"commands", json::Array{previewCommand, applyEditCommand}}};
  }
  if (clientSupports("textDocument.rename.prepareSupport"))
    provided["renameProvider"] = json::Object{{"prepareProvider", true}};
  for (StringRef provider :
       {"hoverProvider", "definitionProvider", "referencesProvider",
        "documentHighlightProvider", "documentSymbolProvider",
        "workspaceSymbolProvider", "foldingRangeProvider", "inlayHintProvider"})
    provided[provider] = true;
  return json::Object{{"capabilities", std::move(provided)},
                      {"serverInfo", json::Object{{"name", "loopmap"}}}};
}

Expected<json::Value> Session::handleRequest(Message &message) {
  if (message.method == "initialize" && state == State::Uninitialized)
    return initialize(message.params);
  if (state == State::Uninitialized)
    return makeError(ErrorCode::ServerNotInitialized,
                     "the first request must be 'initialize'");
  if (state == State::ShutDown)
    return makeError(ErrorCode::InvalidRequest, "the server is shut down");
  if (message.method == "initialize")
    return makeError(ErrorCode::InvalidRequest, "already initialized");
  if (message.method == "shutdown") {
    state = State::ShutDown;
    files.clear();
    return nullptr;
  }
  if (*message.isCancelled)
    return makeError(ErrorCode::RequestCancelled, "cancelled");

  std::optional<Expected<json::Value>> result;
  std::optional<std::string> crash =
      runContained([&] { result.emplace(runHandler(message)); });
  // What a cancelled handler gives may be only a part of the answer.
  if (!crash && *result && *message.isCancelled) {
    streamedResult.clear();
    return makeError(ErrorCode::RequestCancelled, "cancelled");
  }
  if (!crash)
    return std::move(*result);
  getParser().abandonContext();
  for (auto &[uri, file] : files)
    file.analysis.abandon();
  return makeError(ErrorCode::InternalError,
                   message.method + " crashed (" + *crash + ")");
}

static const RequestHandler *findHandler(StringRef method) {
  for (ArrayRef<RequestHandler> table :
       {getLanguageRequests(), getLoopRequests(), getViewRequests()})
    for (const RequestHandler &handler : table)
      if (handler.method == method)
        return &handler;
  return nullptr;
}

static StringRef getDocumentURI(const json::Object &params) {
  const json::Object *item = params.getObject("textDocument");
  return item ? item->getString("uri").value_or("") : "";
}

Expected<json::Value> Session::runHandler(Message &message) {
  const RequestHandler *handler = findHandler(message.method);
  if (!handler)
    return makeError(ErrorCode::MethodNotFound,
                     "unknown method '" + message.method + "'");
  StringRef uri = getDocumentURI(message.params);
  Request request{*this, message, message.params, findFile(uri)};
  if (handler->needs != RequestHandler::Nothing && !request.file)
    return makeError(ErrorCode::InvalidParams,
                     "the document '" + uri + "' is not open");

  std::optional<TextRange> range = TextRange();
  if (handler->needs == RequestHandler::Range) {
    range = request.file->decodeRange(message.params.get("range"));
  } else if (handler->needs == RequestHandler::Position) {
    auto offset = request.file->decodePosition(message.params.get("position"));
    range = offset ? std::optional(TextRange{*offset, *offset}) : std::nullopt;
  }
  if (!range)
    return makeError(ErrorCode::InvalidParams,
                     "a position needs a line and a character, from 0 up");
  request.range = *range;
  request.offset = range->begin;
  Expected<json::Value> result = handler->handle(request);
  streamedResult = std::move(request.streamedResult);
  return result;
}

//===----------------------------------------------------------------------===//
// Notifications
//===----------------------------------------------------------------------===//

void Session::open(const json::Object &item) {
  std::optional<StringRef> uri = item.getString("uri");
  std::optional<StringRef> text = item.getString("text");
  if (!uri || !text)
    return;
  files.erase(uri->str());
  OpenFile &file =
      files.try_emplace(uri->str(), *uri, text->str(), getParser(), columnUnit)
          .first->second;
  file.version = item.getInteger("version").value_or(0);
  file.staleSince = Clock::now();
  file.settings = loadSettingsFor(file);
  publishConfigFaults();
}

void Session::handleNotification(Message &message) {
  StringRef method = message.method;
  const json::Object *item = message.params.getObject("textDocument");
  OpenFile *file = findFile(getDocumentURI(message.params));
  if (method == "textDocument/didChange" && file) {
    if (const json::Array *changes = message.params.getArray("contentChanges"))
      for (const json::Value &change : *changes)
        if (const json::Object *object = change.getAsObject())
          file->applyChange(*object);
    file->version = item->getInteger("version").value_or(file->version + 1);
    file->staleSince = Clock::now();
  } else if (method == "textDocument/didOpen" && item) {
    open(*item);
  } else if (method == "textDocument/didClose" && file) {
    connection.notify(
        "textDocument/publishDiagnostics",
        json::Object{{"uri", file->uri}, {"diagnostics", json::Array()}});
    files.erase(std::string(file->uri));
    publishConfigFaults();
  } else if (method == "workspace/didChangeConfiguration") {
    readEditorSettings(message.params.get("settings"));
    reloadSettings();
    announceSettings();
  } else if (method == "workspace/didChangeWatchedFiles" ||
             method == "textDocument/didSave") {
    if (reloadSettings())
      announceSettings();
  } else if (method == "initialized") {
    watchConfigFiles();
  }
}

//===----------------------------------------------------------------------===//
// Diagnostics
//===----------------------------------------------------------------------===//

/// A rule's page is inside the executable, so a link needs a copy on disk.
const std::string &Session::getRuleURI(StringRef rule) {
  auto [entry, isNew] = ruleURIs.try_emplace(rule);
  SmallString<128> path;
  if (!isNew || !llvm::sys::path::cache_directory(path))
    return entry->second;
  llvm::sys::path::append(path, "loopmap", "rules", rule + ".md");
  if (auto page = llvm::expectedToOptional(parseRule(rule)))
    entry->second =
        llvm::expectedToOptional(writeForEditor(path, (*page)->markdown))
            .value_or("");
  return entry->second;
}

void Session::writeFinding(json::OStream &os, const OpenFile &file,
                           const Finding &finding) {
  os.object([&] {
    file.writeRange(os, "range", finding.range);
    os.attribute("severity", llvm::to_underlying(finding.severity) + 1);
    os.attribute("source", "loopmap");
    os.attribute("code", StringRef(finding.rule));
    os.attribute("message", makeString(finding.message));
    if (StringRef uri = getRuleURI(finding.rule); !uri.empty())
      os.attributeObject("codeDescription", [&] { os.attribute("href", uri); });
    if (finding.notes.empty())
      return;
    os.attributeArray("relatedInformation", [&] {
      for (const Note &note : finding.notes)
        os.object([&] {
          file.writeLocation(os, note.range);
          os.attribute("message", makeString(note.message));
        });
    });
  });
}

json::Value Session::encodeFinding(const OpenFile &file,
                                   const Finding &finding) {
  return cantFail(json::parse(
      writeJSON([&](json::OStream &os) { writeFinding(os, file, finding); })));
}

/// Where no advice is missing from `findings`, which passed through `window`.
static TextRange findCompleteRange(ArrayRef<Finding> findings,
                                   AdviceWindow window) {
  size_t count = 0, reach = 0;
  for (const Finding &finding : findings) {
    if (!window.limits(finding))
      continue;
    ++count;
    reach = std::max(
        reach, llvm::AbsoluteDifference(finding.range.begin, window.offset));
  }
  if (count < window.count)
    return {0, SIZE_MAX};
  return {window.offset - std::min(reach, window.offset),
          window.offset + reach};
}

std::optional<std::vector<Finding>>
Session::check(OpenFile &file, function_ref<bool()> mustYield) {
  if (file.settings.isExcluded(file.path))
    return std::vector<Finding>();
  SmallVector<StringRef> exemptRules;
  for (const auto &[rule, severity] : file.settings.severities)
    if (severity != Severity::Info)
      exemptRules.push_back(rule);
  AdviceWindow window{file.lastEdit, maxPublishedAdvice, exemptRules};
  std::optional<DocumentReport> report = checker.check(
      file.document, file.settings.check, file.checks, window, mustYield);
  if (!report)
    return std::nullopt;
  applySettings(file.settings, file.document, report->findings,
                findCompleteRange(report->findings, window));
  return std::move(report->findings);
}

void Session::publishDiagnostics(bool isRequestWaiting) {
  SmallVector<OpenFile *> stale;
  for (auto &[uri, file] : files)
    if (file.staleSince)
      stale.push_back(&file);
  // The file that was touched last is the one on the screen.
  llvm::stable_sort(stale, [](const OpenFile *a, const OpenFile *b) {
    return a->staleSince > b->staleSince;
  });

  for (OpenFile *file : stale) {
    auto mustYield = [&] {
      return inbox.supersedesChecks() ||
             ((isRequestWaiting || !inbox.isEmpty()) &&
              Clock::now() > *file->staleSince + diagnosticsHeadStart);
    };
    if (mustYield())
      return;
    std::optional<std::vector<Finding>> findings = check(*file, mustYield);
    if (!findings)
      return;

    std::string params = writeJSON([&](json::OStream &os) {
      os.object([&] {
        os.attribute("uri", file->uri);
        os.attribute("version", file->version);
        os.attributeArray("diagnostics", [&] {
          writeSettingsNotice(os, *file);
          for (const Finding &finding : *findings)
            writeFinding(os, *file, finding);
        });
      });
    });
    connection.notifyWithText("textDocument/publishDiagnostics", params);
    file->staleSince.reset();
    llvm::erase_if(*findings, [](const Finding &finding) {
      return finding.rule != unusedIgnoreRule;
    });
    file->unusedIgnores = std::move(*findings);
    if (auto edited = std::exchange(file->checks.edited, std::nullopt))
      file->analysis.adopt(edited->first, std::move(edited->second));
  }
}
