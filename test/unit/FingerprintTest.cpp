//===- FingerprintTest.cpp - Hashes that others have stored ---------------===//

#include "server/cli/Fingerprints.h"

#include "gmock/gmock.h"

using namespace loopmap;
using testing::ElementsAre;

// The expected values are those that github/codeql-action gives.
TEST(Fingerprints, LineHashesAreGithubs) {
  EXPECT_THAT(getGithubLineHashes(""), ElementsAre("c129715d7a2bc9a3:1"));
  for (StringRef text : {" a\nb\n  \t\tc\n d", "a\r\nb\rc\r\nd"})
    EXPECT_THAT(getGithubLineHashes(text),
                ElementsAre("271789c17abda88f:1", "54703d4cd895b18:1",
                            "180aee12dab6264:1", "a23a3dc5e078b07b:1"));
}
