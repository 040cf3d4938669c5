//===- Passes.h - Loopmap's passes ----------------------------------------===//

#ifndef LOOPMAP_SERVER_PASSES_PASSES_H
#define LOOPMAP_SERVER_PASSES_PASSES_H

namespace loopmap {

/// Registers `loopmap-check`, `loopmap-lower` and `loopmap-map`.
void registerLoopmapPasses();

} // namespace loopmap

#endif // LOOPMAP_SERVER_PASSES_PASSES_H
