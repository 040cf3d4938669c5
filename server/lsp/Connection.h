//===- Connection.h - Messages to and from the editor ---------------------===//

#ifndef LOOPMAP_SERVER_LSP_CONNECTION_H
#define LOOPMAP_SERVER_LSP_CONNECTION_H

#include "core/text/syntax/Text.h"

#include "llvm/Support/LSP/Transport.h"

#include <atomic>
#include <mutex>

namespace loopmap {
namespace json = llvm::json;
using llvm::Error;
using llvm::Expected;
using llvm::lsp::ErrorCode;

inline Error makeError(ErrorCode code, const Twine &message) {
  return llvm::make_error<llvm::lsp::LSPError>(message.str(), code);
}

/// A JSON string that owns its text. Bytes that are not UTF-8 become U+FFFD.
inline json::Value makeString(StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

/// A `json::Object` takes 4 KiB however little it holds, so whatever grows with
/// the document is written as text at once.
inline std::string writeJSON(function_ref<void(json::OStream &)> write) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  // Strings are written one character at a time.
  stream.SetBuffered();
  json::OStream os(stream);
  write(os);
  stream.flush();
  return text;
}

/// One thread may read. Any may write.
class Connection {
public:
  Connection(std::FILE *in, raw_ostream &out)
      : input(in), out(out), transport(in, out) {}

  /// The next message's text. Nothing at the end of the input.
  std::optional<std::string> read() {
    std::string text;
    while (!input.isEndOfInput() && !input.hasError())
      if (succeeded(input.readMessage(text)))
        return text;
    return std::nullopt;
  }

  /// An error that is not from `makeError` is sent as `RequestFailed`.
  void reply(json::Value id, Expected<json::Value> result) {
    if (!result && !result.errorIsA<llvm::lsp::LSPError>())
      result =
          makeError(ErrorCode::RequestFailed,
                    *makeString(toString(result.takeError())).getAsString());
    std::lock_guard lock(mutex);
    transport.reply(std::move(id), std::move(result));
  }

  void notify(StringRef method, json::Value params) {
    std::lock_guard lock(mutex);
    transport.notify(method, std::move(params));
  }

  /// Sends a request, and ignores its answer.
  void call(StringRef method, json::Object params = {}) {
    json::Object message{
        {"jsonrpc", "2.0"}, {"id", ++lastId}, {"method", method}};
    // JSON-RPC does not allow null here.
    if (!params.empty())
      message["params"] = std::move(params);
    send(writeJSON([&](json::OStream &os) { os.value(std::move(message)); }));
  }

  /// These take what `writeJSON` gives.
  void replyWithText(const json::Value &id, StringRef result) {
    sendText("id", id, "result", result);
  }
  void notifyWithText(StringRef method, StringRef params) {
    sendText("method", method, "params", params);
  }

private:
  void sendText(StringRef key, const json::Value &value, StringRef payloadKey,
                StringRef payload) {
    send(writeJSON([&](json::OStream &os) {
      os.object([&] {
        os.attribute("jsonrpc", "2.0");
        os.attribute(key, value);
        os.attributeBegin(payloadKey);
        os.rawValue(payload);
        os.attributeEnd();
      });
    }));
  }

  void send(StringRef text) {
    std::lock_guard lock(mutex);
    out << "Content-Length: " << text.size() << "\r\n\r\n" << text;
    out.flush();
  }

  llvm::lsp::JSONTransportInputOverFile input;
  raw_ostream &out;
  llvm::lsp::JSONTransport transport;
  std::mutex mutex;
  std::atomic<int64_t> lastId = 0;
};

} // namespace loopmap

#endif // LOOPMAP_SERVER_LSP_CONNECTION_H
