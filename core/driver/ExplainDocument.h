//===- ExplainDocument.h - The launches of a document ---------------------===//

#ifndef LOOPMAP_CORE_DRIVER_EXPLAINDOCUMENT_H
#define LOOPMAP_CORE_DRIVER_EXPLAINDOCUMENT_H

#include "core/backend/Ptx.h"
#include "core/plan/Description.h"
#include "core/source/Parser.h"
#include "core/target/Occupancy.h"

namespace loopmap {

struct ExplainedLaunch {
  /// The name of the nest's outermost loop.
  TextRange range;
  /// Its ops and values are gone; only its words and numbers may be used.
  LaunchDescription description;
  /// From `measureKernels`. Occupancy also needs a block of constant size.
  std::optional<KernelResources> resources;
  std::optional<Occupancy> occupancy;
};

struct ExplainedDocument {
  /// In source order.
  std::vector<ExplainedLaunch> launches;
  /// What cannot be read, and the errors that would stop the lowering.
  std::vector<Finding> findings;
  unsigned unmappedNests = 0;
};

ExplainedDocument explainDocument(Parser &parser, const Document &document,
                                  const PlanOptions &options);

} // namespace loopmap

#endif // LOOPMAP_CORE_DRIVER_EXPLAINDOCUMENT_H
