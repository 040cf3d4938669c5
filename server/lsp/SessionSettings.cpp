//===- SessionSettings.cpp - The settings of each open file ---------------===//

#include "server/config/Names.h"
#include "server/lsp/Session.h"

#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

using namespace loopmap;

static constexpr StringLiteral configFaultCode = "invalid-config";

static Error readEditorSetting(StringRef key, const json::Value &value,
                               EditorSettings &settings) {
  if (key == "mapPolicy")
    return parseEnum<MappingPolicy>("policy", value.getAsString().value_or(""),
                                    policyNames)
        .moveInto(settings.mapPolicy);
  if (key == "hints") {
    const json::Object *each = value.getAsObject();
    auto isOn = [&](StringRef kind) {
      return (each ? each->getBoolean(kind) : value.getAsBoolean()) != false;
    };
    settings.showsInlayHints = isOn("inlay");
    settings.showsCodeLenses = isOn("codeLens");
  }
  // Other keys, such as the server's path, are for the editor itself.
  if (llvm::is_contained({"target", "lowering", "map", "rules"}, key))
    return readSettings(json::Object{{key, value}}, settings.shared);
  return Error::success();
}

void Session::readEditorSettings(const json::Value *value) {
  const json::Object *object = value ? value->getAsObject() : nullptr;
  if (object && object->get("loopmap"))
    object = object->getObject("loopmap");
  if (!object || object->empty())
    return;
  settings = {};
  for (const auto &[key, setting] : *object)
    if (setting.kind() != json::Value::Null)
      if (Error error = readEditorSetting(key, setting, settings))
        showError("a setting is ignored: " + toString(std::move(error)));
}

void Session::watchConfigFiles() {
  if (!clientSupports("workspace.didChangeWatchedFiles.dynamicRegistration"))
    return;
  json::Object watcher{{"globPattern", ("**/" + configFileName).str()}};
  json::Object registration{
      {"id", "configuration"},
      {"method", "workspace/didChangeWatchedFiles"},
      {"registerOptions",
       json::Object{{"watchers", json::Array{std::move(watcher)}}}}};
  connection.call(
      "client/registerCapability",
      json::Object{{"registrations", json::Array{std::move(registration)}}});
}

Settings Session::loadSettingsFor(const OpenFile &file) const {
  if (file.path.empty())
    return settings.shared;
  return loadSettings(llvm::sys::path::parent_path(file.path), settings.shared);
}

bool Session::reloadSettings() {
  bool hasChanged = false;
  llvm::StringMap<Settings> byFolder;
  for (auto &[uri, file] : files) {
    auto [loaded, isNew] =
        byFolder.try_emplace(llvm::sys::path::parent_path(file.path));
    if (isNew)
      loaded->second = loadSettingsFor(file);
    if (file.settings == loaded->second)
      continue;
    file.settings = loaded->second;
    file.staleSince = std::chrono::steady_clock::now();
    hasChanged = true;
  }
  publishConfigFaults();
  return hasChanged;
}

void Session::announceSettings() {
  if (clientSupports("workspace.inlayHint.refreshSupport"))
    connection.call("workspace/inlayHint/refresh");
  if (clientSupports("workspace.codeLens.refreshSupport"))
    connection.call("workspace/codeLens/refresh");
  connection.notify("$/loopmap/settingsChanged", json::Object());
}

IdeOptions Session::getIdeOptions(const OpenFile &file) const {
  const PlanOptions &plan = file.settings.check.plan;
  return {plan, plan.map.value_or(settings.mapPolicy)};
}

/// The JSON parser gives a line. Other faults quote the name that is wrong.
static TextRange findFaultRange(StringRef fault, StringRef text,
                                const LineIndex &lines) {
  SmallVector<StringRef> match;
  size_t line = 0;
  if (llvm::Regex("^not valid JSON: \\[([0-9]+):").match(fault, &match) &&
      !match[1].getAsInteger(10, line))
    return lines.getLineRange(
        std::clamp<size_t>(line, 1, lines.getLineCount()) - 1);
  for (StringRef pattern : {"unknown [a-z]+ '([^']*)'", "'([^']*)'"})
    if (llvm::Regex(pattern).match(fault, &match))
      if (size_t at = text.find('"' + match[1].str() + '"');
          at != StringRef::npos)
        return {at, at + match[1].size() + 2};
  return lines.getLineRange(0);
}

static json::Object describeConfigFaults(StringRef path, StringRef faults,
                                         ColumnUnit unit) {
  auto buffer = llvm::MemoryBuffer::getFile(path);
  StringRef text = buffer ? (*buffer)->getBuffer() : "";
  text = text.drop_front(getByteOrderMarkSize(text));
  LineIndex lines(text);
  json::Array diagnostics;
  for (StringRef fault : llvm::split(faults, '\n'))
    if (!fault.empty())
      diagnostics.push_back(json::Object{
          {"range",
           encodeRange(lines, findFaultRange(fault, text, lines), unit)},
          {"severity", 1},
          {"source", "loopmap"},
          {"code", configFaultCode},
          {"message", makeString(fault)}});
  return json::Object{{"uri", getURIOfPath(path)},
                      {"diagnostics", std::move(diagnostics)}};
}

void Session::publishConfigFaults() {
  std::map<std::string, std::string> faults;
  for (const auto &[uri, file] : files)
    if (!file.settings.fault.empty())
      faults[file.settings.getConfigPath()] = file.settings.fault;
  auto publish = [&](StringRef path, StringRef fault) {
    connection.notify("textDocument/publishDiagnostics",
                      describeConfigFaults(path, fault, columnUnit));
  };
  for (const auto &[path, fault] : configFaults)
    if (!faults.contains(path))
      publish(path, "");
  for (const auto &[path, fault] : faults) {
    if (configFaults[path] == fault)
      continue;
    publish(path, fault);
    showError(Twine(path) + ": " + fault);
  }
  configFaults = std::move(faults);
}

/// Without it, a file would look as if it had been checked as the user asked.
void Session::writeSettingsNotice(json::OStream &os, const OpenFile &file) {
  auto write = [&](Severity severity, StringRef code,
                   const std::string &message) {
    os.object([&] {
      file.writeRange(os, "range", file.document.getLines().getLineRange(0));
      os.attribute("severity", llvm::to_underlying(severity) + 1);
      os.attribute("source", "loopmap");
      os.attribute("code", code);
      os.attribute("message", makeString(message));
    });
  };
  const Settings &own = file.settings;
  if (own.isExcluded(file.path))
    write(Severity::Info, "excluded",
          "this file is not checked, since " + own.getConfigPath() +
              " excludes it");
  else if (!own.fault.empty())
    write(Severity::Warning, configFaultCode,
          llvm::formatv("the findings here are for {0}, and may not be those "
                        "you want, since {1} is faulty: {2}",
                        own.check.plan.target->name, own.getConfigPath(),
                        own.fault));
}
