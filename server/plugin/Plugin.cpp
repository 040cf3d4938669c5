//===- Plugin.cpp - Loopmap's passes for a stock mlir-opt -----------------===//

#include "server/passes/Passes.h"

#include "mlir/Tools/Plugins/PassPlugin.h"

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Loopmap", LOOPMAP_VERSION,
          loopmap::registerLoopmapPasses};
}
