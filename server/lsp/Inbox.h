//===- Inbox.h - Messages that wait to be handled -------------------------===//

#ifndef LOOPMAP_SERVER_LSP_INBOX_H
#define LOOPMAP_SERVER_LSP_INBOX_H

#include "llvm/Support/JSON.h"

#include <atomic>
#include <condition_variable>
#include <deque>

namespace loopmap {

struct OpenFile;

struct Message {
  std::string method;
  /// Only a request has one.
  std::optional<llvm::json::Value> id;
  llvm::json::Object params;
  /// Set by `$/cancelRequest`, for as long as anyone holds this flag.
  std::shared_ptr<std::atomic<bool>> isCancelled =
      std::make_shared<std::atomic<bool>>();

  /// Set for what the session itself asks of a file's worker.
  std::function<void(OpenFile &)> task;

  /// Whether findings that are computed before it would be stale after it.
  bool supersedesChecks() const {
    return method == "textDocument/didChange" ||
           method == "workspace/didChangeConfiguration";
  }
};

/// A queue between two threads, which tells the one at work what is coming.
class Inbox {
public:
  /// A cancellation takes effect at once, and `exit` closes the inbox.
  void push(Message message) {
    std::lock_guard lock(mutex);
    llvm::erase_if(requests,
                   [](const auto &each) { return each.second.expired(); });
    if (message.method == "$/cancelRequest")
      return cancel(message.params["id"]);
    if (message.id)
      requests.emplace_back(*message.id, message.isCancelled);
    closed = closed || message.method == "exit";
    supersedingCount += message.supersedesChecks();
    ++count;
    messages.push_back(std::move(message));
    changed.notify_one();
  }

  /// Says that no more messages will come.
  void close() {
    std::lock_guard lock(mutex);
    closed = true;
    changed.notify_one();
  }

  /// Waits for a message. Nothing once the inbox is closed and empty. At the
  /// deadline, it gives one without a method.
  std::optional<Message> pop(std::chrono::steady_clock::time_point deadline =
                                 std::chrono::steady_clock::time_point::max()) {
    std::unique_lock lock(mutex);
    if (!changed.wait_until(lock, deadline,
                            [&] { return closed || !messages.empty(); }))
      return Message();
    if (messages.empty())
      return std::nullopt;
    Message message = std::move(messages.front());
    messages.pop_front();
    supersedingCount -= message.supersedesChecks();
    --count;
    return message;
  }

  bool isClosed() const { return closed; }
  bool isEmpty() const { return count == 0; }
  bool supersedesChecks() const { return supersedingCount > 0; }

private:
  void cancel(const llvm::json::Value &id) {
    for (const auto &[requestId, flag] : requests)
      if (auto isCancelled = flag.lock(); isCancelled && requestId == id)
        *isCancelled = true;
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Message> messages;
  std::vector<std::pair<llvm::json::Value, std::weak_ptr<std::atomic<bool>>>>
      requests;
  std::atomic<size_t> count = 0, supersedingCount = 0;
  std::atomic<bool> closed = false;
};

} // namespace loopmap

#endif // LOOPMAP_SERVER_LSP_INBOX_H
