//===- Session.h - One editor's files and settings ------------------------===//

#ifndef LOOPMAP_SERVER_LSP_SESSION_H
#define LOOPMAP_SERVER_LSP_SESSION_H

#include "core/support/Cleanup.h"
#include "server/lsp/Inbox.h"
#include "server/lsp/OpenFile.h"

namespace loopmap {

/// What the editor says under `loopmap`.
struct EditorSettings {
  /// The keys that a configuration file may also have.
  Settings shared;
  MappingPolicy mapPolicy = MappingPolicy::OutermostFirst;
  bool showsInlayHints = true;
  bool showsCodeLenses = true;
};

class Session {
public:
  Session(const DialectRegistry &registry, Connection &connection, Inbox &inbox)
      : connection(connection), inbox(inbox), checker(registry) {}

  /// Handles messages to the last. Returns whether `shutdown` was among them.
  bool serve();

  Connection &getConnection() { return connection; }
  Parser &getParser() { return checker.getParser(); }
  std::map<std::string, OpenFile, std::less<>> &getFiles() { return files; }
  OpenFile *findFile(StringRef uri);
  const EditorSettings &getSettings() const { return settings; }
  IdeOptions getIdeOptions(const OpenFile &file) const;

  /// The client's capability at a dotted path, or null.
  const json::Value *getCapability(StringRef path) const;
  bool clientSupports(StringRef path) const;
  /// Otherwise a code action must be a bare command.
  bool takesActionLiterals() const {
    return getCapability(
        "textDocument.codeAction.codeActionLiteralSupport.codeActionKind");
  }

  json::Value encodeFinding(const OpenFile &file, const Finding &finding);
  /// Writes a file that lasts as long as the session, and gives its URI.
  Expected<std::string> writeScratchFile(StringRef name, StringRef text);
  void showError(const Twine &message) { showMessage(/*type=*/1, message); }
  void showInfo(const Twine &message) { showMessage(/*type=*/3, message); }

private:
  enum class State { Uninitialized, Running, ShutDown };

  Expected<json::Value> handleRequest(Message &message);
  Expected<json::Value> runHandler(Message &message);
  void handleNotification(Message &message);
  json::Value initialize(const json::Object &params);
  void open(const json::Object &item);
  void showMessage(int type, const Twine &message);

  void watchConfigFiles();
  void readEditorSettings(const json::Value *value);
  Settings loadSettingsFor(const OpenFile &file) const;
  /// Returns whether a file's settings changed.
  bool reloadSettings();
  void announceSettings();
  void publishConfigFaults();
  void writeSettingsNotice(json::OStream &os, const OpenFile &file);

  void publishDiagnostics(bool isRequestWaiting);
  std::optional<std::vector<Finding>> check(OpenFile &file,
                                            function_ref<bool()> mustYield);
  void writeFinding(json::OStream &os, const OpenFile &file,
                    const Finding &finding);
  const std::string &getRuleURI(StringRef rule);

  Connection &connection;
  Inbox &inbox;
  Checker checker;
  State state = State::Uninitialized;
  json::Value capabilities = nullptr;
  ColumnUnit columnUnit = ColumnUnit::Utf16;
  EditorSettings settings;
  std::map<std::string, OpenFile, std::less<>> files;
  llvm::StringMap<std::string> ruleURIs;
  /// What the current request streamed, in place of its result.
  std::string streamedResult;
  /// As they were published, by the configuration file's path.
  std::map<std::string, std::string> configFaults;
  SmallString<128> scratchDirectory;
  std::optional<Cleanup> scratchRemoval;
};

} // namespace loopmap

#endif // LOOPMAP_SERVER_LSP_SESSION_H
