//===- Main.cpp - The loopmap executable ----------------------------------===//

#include "server/cli/LoopmapMain.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  return loopmap::loopmapMain(argc, argv, registry);
}
