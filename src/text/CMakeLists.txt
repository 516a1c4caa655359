pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)

repartee_library(utf8
  SOURCES utf8.cc
  DEPS repartee_base PkgConfig::utf8proc)
