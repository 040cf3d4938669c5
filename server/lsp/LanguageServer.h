//===- LanguageServer.h - Loopmap over the language protocol --------------===//

#ifndef LOOPMAP_SERVER_LSP_LANGUAGESERVER_H
#define LOOPMAP_SERVER_LSP_LANGUAGESERVER_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace loopmap {

/// Serves one editor on standard input and output, and returns the exit status.
int runLanguageServer(const mlir::DialectRegistry &registry);

} // namespace loopmap

#endif // LOOPMAP_SERVER_LSP_LANGUAGESERVER_H
