//===- CallRecords.h - What one function passes to others -----------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_FACTS_CALLRECORDS_H
#define LOOPMAP_CORE_ANALYSIS_FACTS_CALLRECORDS_H

#include "core/analysis/facts/Arguments.h"

namespace loopmap {

class ProgramFacts;

/// The uses of functions by the ops in `code`.
std::vector<CallRecord> recordCalls(Operation *code, ProgramFacts &program);

/// Where each result of `function` comes from. Empty if it gives no memref.
std::vector<ValueSource> findResultSources(FunctionOpInterface function,
                                           ProgramFacts &program);

/// The name of a symbol after those of the modules around it. It is the same in
/// a unit as in the whole module.
std::string getSymbolPath(Operation *symbol);

/// Whether two memrefs of one function may share an element, by the standard
/// that holds for the operands of a call. It tells more apart than `mayAlias`.
bool mayShareElements(Value a, Value b, ProgramFacts &program);

/// Of a memref that a call, a load or an unknown op gives: how the views that
/// it may be lie in their buffers.
ViewFit findFitOfOrigin(Value origin, ProgramFacts &program);

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_FACTS_CALLRECORDS_H
