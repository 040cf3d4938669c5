//===- LoopmapMain.cpp - The whole tool, for any set of dialects ----------===//

#include "server/cli/LoopmapMain.h"

#include "llvm/Support/raw_ostream.h"

int loopmap::loopmapMain(int argc, char **argv,
                         mlir::DialectRegistry &registry) {
  llvm::errs() << "loopmap: error: unknown command\n";
  return 2;
}
