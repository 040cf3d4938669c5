//===- ChildProcess.cpp - Work that may crash or never end ----------------===//

#include "core/support/ChildProcess.h"

#include "llvm/Support/Errno.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/Process.h"

#include <array>
#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace loopmap;
using Ending = ChildResult::Ending;

namespace {

/// A pipe from the child, and what has come through it.
struct Channel {
  std::array<int, 2> ends{-1, -1};
  std::string text;

  ~Channel() {
    closeEnd(0);
    closeEnd(1);
  }

  void closeEnd(int end) {
    if (ends[end] >= 0)
      close(std::exchange(ends[end], -1));
  }

  void receive() {
    std::array<char, 16384> chunk;
    ssize_t count = llvm::sys::RetryAfterSignal(-1, read, ends[0], chunk.data(),
                                                chunk.size());
    if (count > 0)
      text.append(chunk.data(), count);
    else
      closeEnd(0);
  }
};

} // namespace

[[noreturn]] static void
becomeChild(llvm::function_ref<void(llvm::raw_ostream &)> job, int output,
            int errors, std::chrono::seconds timeLimit) {
  // The parent's standard streams may carry a protocol.
  int null = open("/dev/null", O_RDWR);
  dup2(null, STDIN_FILENO);
  dup2(null, STDOUT_FILENO);
  dup2(errors, STDERR_FILENO);

  // The parent's recovery from crashes must not resume its work in this copy.
  for (int fatal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, SIGALRM})
    std::signal(fatal, SIG_DFL);
  llvm::sys::Process::PreventCoreFiles();
  llvm::remove_fatal_error_handler();
  llvm::install_fatal_error_handler([](void *, const char *reason, bool) {
    llvm::errs() << reason << "\n";
    _exit(1);
  });
  // Ends a child whose parent was killed.
  alarm(timeLimit.count() + 2);

  llvm::raw_fd_ostream stream(output, /*shouldClose=*/false,
                              /*unbuffered=*/true);
  job(stream);
  _exit(0);
}

/// Reads both channels to their ends, unless a limit comes first.
static Ending collectOutput(Channel &output, Channel &errors,
                            const ChildLimits &limits) {
  constexpr int pollMilliseconds = 20;
  auto deadline = std::chrono::steady_clock::now() + limits.time;
  while (output.ends[0] >= 0 || errors.ends[0] >= 0) {
    if (limits.isCancelled && limits.isCancelled())
      return Ending::Cancelled;
    if (std::chrono::steady_clock::now() > deadline)
      return Ending::TimedOut;
    std::array<pollfd, 2> waits{
        {{output.ends[0], POLLIN}, {errors.ends[0], POLLIN}}};
    if (poll(waits.data(), waits.size(), pollMilliseconds) <= 0)
      continue;
    if (waits[0].revents)
      output.receive();
    if (waits[1].revents)
      errors.receive();
  }
  return Ending::Returned;
}

ChildResult
loopmap::runInChild(llvm::function_ref<void(llvm::raw_ostream &)> job,
                    const ChildLimits &limits) {
  Channel output, errors;
  pid_t child = -1;
  {
    // A child forked by another thread would keep these pipes open.
    static std::mutex forking;
    std::scoped_lock lock(forking);
    if (pipe(output.ends.data()) == 0 && pipe(errors.ends.data()) == 0)
      child = fork();
    if (child < 0)
      return {Ending::Crashed, "",
              "cannot start a process: " + llvm::sys::StrError()};
    if (child == 0)
      becomeChild(job, output.ends[1], errors.ends[1], limits.time);
    output.closeEnd(1);
    errors.closeEnd(1);
  }

  ChildResult result;
  result.ending = collectOutput(output, errors, limits);
  result.output = std::move(output.text);
  if (result.ending != Ending::Returned)
    kill(child, SIGKILL);
  int status = 0;
  llvm::sys::RetryAfterSignal(-1, waitpid, child, &status, 0);
  if (result.ending != Ending::Returned || status == 0)
    return result;

  result.ending = Ending::Crashed;
  result.cause = llvm::StringRef(errors.text).trim().split('\n').first.str();
  if (result.cause.empty() && WIFSIGNALED(status))
    result.cause = strsignal(WTERMSIG(status));
  return result;
}
