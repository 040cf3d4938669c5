//===- LoopmapMain.h - The whole tool, for any set of dialects ------------===//

#ifndef LOOPMAP_SERVER_CLI_LOOPMAPMAIN_H
#define LOOPMAP_SERVER_CLI_LOOPMAPMAIN_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace loopmap {

/// Runs the command line and returns its exit status.
int loopmapMain(int argc, char **argv, mlir::DialectRegistry &registry);

} // namespace loopmap

#endif // LOOPMAP_SERVER_CLI_LOOPMAPMAIN_H
