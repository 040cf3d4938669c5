//===- DefinedValues.h - Holds types and attributes to TableGen -----------===//

#ifndef LOOPMAP_CORE_TEXT_RECOVERY_DEFINEDVALUES_H
#define LOOPMAP_CORE_TEXT_RECOVERY_DEFINEDVALUES_H

#include "core/text/recovery/DefinedOps.h"

namespace loopmap {

/// The types and attributes whose names are slips of the pen, and the enums
/// with a case that they lack. It looks only at the dialects whose ops the text
/// has, as no others have been parsed.
std::vector<DefinitionFault> findValueFaults(const SyntaxTree &tree,
                                             const DialectCatalog &catalog);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_RECOVERY_DEFINEDVALUES_H
