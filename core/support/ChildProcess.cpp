//===- ChildProcess.cpp - Work that may crash or never end ----------------===//

#include "core/support/ChildProcess.h"

#include "core/support/Cleanup.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/Process.h"

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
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

/// A child, and the two pipes that it writes to.
class Child {
public:
  /// Forks, and calls `become` in the child with the pipes' ends.
  bool start(llvm::function_ref<void(int output, int errors)> become);
  /// Reads both channels to their ends, unless a limit comes first.
  Ending collectOutput(const ChildLimits &limits);
  ChildResult finish(Ending ending);

  pid_t id = -1;

private:
  Channel output, errors;
};

} // namespace

bool Child::start(llvm::function_ref<void(int, int)> become) {
  // A child forked by another thread would keep these pipes open.
  static std::mutex forking;
  std::unique_lock lock(forking);
  pid_t parent = getpid();
  if (pipe2(output.ends.data(), O_CLOEXEC) == 0 &&
      pipe2(errors.ends.data(), O_CLOEXEC) == 0)
    id = fork();
  if (id == 0) {
    lock.unlock();
    Cleanup::forgetAll();
    // This is tied to the thread that forked, which waits for the child.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == parent)
      become(output.ends[1], errors.ends[1]);
    _exit(0);
  }
  output.closeEnd(1);
  errors.closeEnd(1);
  return id > 0;
}

Ending Child::collectOutput(const ChildLimits &limits) {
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

ChildResult Child::finish(Ending ending) {
  ChildResult result{ending, std::move(output.text)};
  if (ending != Ending::Returned)
    kill(id, SIGKILL);
  int status = 0;
  llvm::sys::RetryAfterSignal(-1, waitpid, id, &status, 0);
  if (ending != Ending::Returned || status == 0)
    return result;

  result.ending = Ending::Crashed;
  result.cause = llvm::StringRef(errors.text).trim().split('\n').first.str();
  if (result.cause.empty())
    result.cause = WIFSIGNALED(status)
                       ? strsignal(WTERMSIG(status))
                       : "status " + std::to_string(WEXITSTATUS(status));
  return result;
}

static ChildResult describeFailedStart() {
  return {Ending::Crashed, "",
          "cannot start a process: " + llvm::sys::StrError()};
}

ChildResult
loopmap::runInChild(llvm::function_ref<void(llvm::raw_ostream &)> job,
                    const ChildLimits &limits) {
  auto runJob = [&](int output, int errors) {
    // The parent's standard streams may carry a protocol.
    int null = open("/dev/null", O_RDWR);
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);

    // The parent's recovery from crashes must not resume its work in this copy.
    for (int fatal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP})
      std::signal(fatal, SIG_DFL);
    llvm::sys::Process::PreventCoreFiles();
    llvm::remove_fatal_error_handler();
    llvm::install_fatal_error_handler([](void *, const char *reason, bool) {
      llvm::errs() << reason << "\n";
      _exit(1);
    });
    llvm::raw_fd_ostream stream(output, /*shouldClose=*/false,
                                /*unbuffered=*/true);
    job(stream);
  };
  Child child;
  if (!child.start(runJob))
    return describeFailedStart();
  return child.finish(child.collectOutput(limits));
}

ChildResult loopmap::runProgram(llvm::ArrayRef<llvm::StringRef> command,
                                llvm::StringRef input,
                                const ChildLimits &limits) {
  // A file in memory needs no room on a disk, and cannot be left behind.
  int file = memfd_create("input", MFD_CLOEXEC);
  if (file < 0)
    return describeFailedStart();
  llvm::scope_exit closing([&] { close(file); });
  for (size_t done = 0; done < input.size();) {
    ssize_t count =
        pwrite(file, input.data() + done, input.size() - done, done);
    if (count < 0)
      return describeFailedStart();
    done += count;
  }

  std::vector<std::string> words(command.begin(), command.end());
  std::vector<char *> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string &word : words)
    arguments.push_back(word.data());
  arguments.push_back(nullptr);
  auto execute = [&](int output, int errors) {
    setpgid(0, 0);
    dup2(file, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execv(arguments[0], arguments.data());
    dprintf(errors, "cannot run %s: %m", arguments[0]);
    _exit(1);
  };

  // The program may be a script, whose own children are in its group.
  Child child;
  std::atomic<pid_t> group = 0;
  std::optional<Cleanup> killing(std::in_place, [&] {
    if (group > 0)
      kill(-group, SIGKILL);
  });
  if (!child.start(execute))
    return describeFailedStart();
  group = child.id;
  Ending ending = child.collectOutput(limits);
  // A program may close its output some time before it ends.
  if (ending == Ending::Returned)
    group = 0;
  killing.reset();
  return child.finish(ending);
}
