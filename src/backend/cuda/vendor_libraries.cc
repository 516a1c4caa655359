#include "src/backend/cuda/vendor_libraries.h"

#include <dlfcn.h>

#include "absl/strings/str_cat.h"

namespace repartee::cuda {
namespace {

absl::Status LoaderError() {
  return absl::FailedPreconditionError(absl::StrCat("cannot load ", dlerror()));
}

}  // namespace

#define REPARTEE_FIND_FUNCTION(name)                                           \
  functions.name = reinterpret_cast<decltype(&::name)>(dlsym(library, #name)); \
  if (functions.name == nullptr) return LoaderError();

absl::StatusOr<CublasLt> LoadCublasLt() {
  void* library = dlopen(absl::StrCat("libcublasLt.so.", CUBLAS_VER_MAJOR).c_str(), RTLD_NOW);
  if (library == nullptr) return LoaderError();
  CublasLt functions = {};
  REPARTEE_CUBLASLT_FUNCTIONS(REPARTEE_FIND_FUNCTION)
  return functions;
}

absl::StatusOr<Nccl> LoadNccl() {
  void* library = dlopen(absl::StrCat("libnccl.so.", NCCL_MAJOR).c_str(), RTLD_NOW);
  if (library == nullptr) return LoaderError();
  Nccl functions = {};
  REPARTEE_NCCL_FUNCTIONS(REPARTEE_FIND_FUNCTION)
  return functions;
}

}  // namespace repartee::cuda
