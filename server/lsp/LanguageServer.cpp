//===- LanguageServer.cpp - Loopmap over the language protocol ------------===//
//
// One thread reads messages into the inbox. Another owns the session: the
// documents and all IR. They share nothing else but the output.
//
//===----------------------------------------------------------------------===//

#include "server/lsp/LanguageServer.h"

#include "core/source/Containment.h"
#include "server/lsp/Session.h"

using namespace loopmap;

static void receiveMessage(StringRef text, Connection &connection,
                           Inbox &inbox) {
  std::optional<json::Value> parsed;
  std::string problem;
  // The JSON parser recurses without limit.
  if (runContained([&] {
        if (Error error = json::parse(text).moveInto(parsed))
          problem = toString(std::move(error));
      }))
    problem = "the message is nested too deeply";
  if (!parsed)
    return connection.reply(nullptr, makeError(ErrorCode::ParseError, problem));

  json::Object *object = parsed->getAsObject();
  json::Value *id = object ? object->get("id") : nullptr;
  std::optional<StringRef> method =
      object ? object->getString("method") : std::nullopt;
  if (!method) {
    // No answer to a request of ours changes what we do.
    if (!object || (!object->get("result") && !object->get("error")))
      connection.reply(id ? *id : nullptr,
                       makeError(ErrorCode::InvalidRequest,
                                 "a message must be an object with a method"));
    return;
  }

  Message message{method->str()};
  if (id)
    message.id = std::move(*id);
  if (json::Object *params = object->getObject("params"))
    message.params = std::move(*params);
  inbox.push(std::move(message));
}

int loopmap::runLanguageServer(const DialectRegistry &registry) {
  Connection connection(stdin, llvm::outs());
  Inbox inbox;
  bool wasShutDown = false;
  llvm::thread worker = startWorker(
      [&] { wasShutDown = Session(registry, connection, inbox).serve(); });
  while (!inbox.isClosed()) {
    if (std::optional<std::string> text = connection.read())
      receiveMessage(*text, connection, inbox);
    else
      inbox.close();
  }
  worker.join();
  return wasShutDown ? 0 : 1;
}
