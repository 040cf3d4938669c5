#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllDialects.h"

#include <loopmap/LoopmapMain.h>

void registerToyDialect(mlir::DialectRegistry &registry);

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::registerAllDialects(registry);
#ifndef WITHOUT_TOY
  registerToyDialect(registry);
#endif
  return loopmap::loopmapMain(argc, argv, registry);
}
