//===- GreedyMapper.h - Mappings for loops that have none -----------------===//

#ifndef LOOPMAP_CORE_SCHEDULE_GREEDYMAPPER_H
#define LOOPMAP_CORE_SCHEDULE_GREEDYMAPPER_H

#include "core/nest/Mapping.h"

#include "llvm/ADT/MapVector.h"

namespace loopmap {

using ChosenMappings = llvm::MapVector<Operation *, ArrayAttr>;

/// Whether a policy starts a nest at `loop`. For scf.parallel this is
/// upstream's rule. The other kinds give way to it, and to mappings that are
/// already there.
bool startsNest(Operation *loop);

/// The mappings that `policy` adds to the loops in `scope`, itself included,
/// outer loops first. The IR does not change. `Coalesced` maps blocks as
/// `OutermostFirst` does, and orders threads for warps of 32.
ChosenMappings mapGreedily(Operation *scope, MappingPolicy policy);

/// A mapping of `loop` onto `level`, avoiding the processors in `taken`.
/// Dimensions that find no processor are sequential.
ArrayAttr mapToLevel(Operation *loop, Level level, MappingPolicy policy,
                     ArrayRef<Processor> taken = {});

/// The attribute that gives `loop` these entries.
ArrayAttr getMappingAttr(Operation *loop, ArrayRef<MappingEntry> entries);

} // namespace loopmap

#endif // LOOPMAP_CORE_SCHEDULE_GREEDYMAPPER_H
