//===- PassReference.h - The passes that a RUN line can name --------------===//

#ifndef LOOPMAP_CORE_FEATURES_IDE_PASSREFERENCE_H
#define LOOPMAP_CORE_FEATURES_IDE_PASSREFERENCE_H

#include "core/text/dialects/Reference.h"

namespace loopmap {

/// MLIR's passes and pipelines, and the stages of Loopmap's plugin. Each name
/// starts with `--`.
ArrayRef<ReferenceEntry> getPassReferences();

} // namespace loopmap

#endif // LOOPMAP_CORE_FEATURES_IDE_PASSREFERENCE_H
