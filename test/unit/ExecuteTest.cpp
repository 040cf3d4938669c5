//===- ExecuteTest.cpp - The child process, as an editor uses it ----------===//

#include "core/execute/Verify.h"
#include "test/unit/Support.h"

#include "gtest/gtest.h"

#include <csignal>

using namespace loopmap;
using Ending = ChildResult::Ending;

TEST(ChildProcess, KeepsOutputLargerThanAPipe) {
  std::string text(1 << 20, 'x');
  ChildResult result = runInChild([&](raw_ostream &out) { out << text; }, {});
  EXPECT_EQ(result.ending, Ending::Returned);
  EXPECT_EQ(result.output, text);
}

TEST(ChildProcess, NamesTheCauseOfACrash) {
  ChildResult fatal = runInChild(
      [](raw_ostream &out) {
        out << "so far";
        llvm::report_fatal_error("no such chip");
      },
      {});
  EXPECT_EQ(fatal.ending, Ending::Crashed);
  EXPECT_EQ(fatal.output, "so far");
  EXPECT_EQ(fatal.cause, "no such chip");

  // The child of contained work must end, not recover into its parent's work.
  ChildResult signalled;
  EXPECT_FALSE(test::parse("").runContained([&] {
    signalled = runInChild([](raw_ostream &) { std::raise(SIGSEGV); }, {});
  }));
  EXPECT_EQ(signalled.ending, Ending::Crashed);
  EXPECT_EQ(signalled.cause, strsignal(SIGSEGV));
}

TEST(Verify, StopsWhenCancelled) {
  ParsedUnit unit = test::parse(R"(
    func.func @spin() {
      cf.br ^again
    ^again:
      cf.br ^again
    })");
  VerifyOptions options;
  options.function = "spin";
  int polls = 0;
  options.limits.isCancelled = [&] { return ++polls > 5; };
  auto results = verifyKernels(unit.getModule(), unit.getModule(), options);
  ASSERT_EQ(results.size(), 1u);
  EXPECT_EQ(results[0].verdict, VerifyVerdict::Cancelled);
}
