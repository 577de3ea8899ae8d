find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

set(isas ${ECHOLIFT_ISAS})
if(isas STREQUAL "all")
  set(isas baseline)
  include(CheckCXXCompilerFlag)
  check_cxx_compiler_flag(-march=x86-64-v4 ECHOLIFT_HAS_X86_LEVELS)
  if(ECHOLIFT_HAS_X86_LEVELS)
    list(PREPEND isas x86-64-v4 x86-64-v3)
  endif()
endif()

# Picks the module at import, so it must itself run on any CPU.
Python_add_library(_cpu MODULE WITH_SOABI cpu/cpu.cpp)
install(TARGETS _cpu DESTINATION echolift/_core)

# An exported detector is compiled from the same text as the library's own.
set(detection ${PROJECT_SOURCE_DIR}/cpp/echolift/kernels/detection.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${detection})
file(READ ${detection} detection_text)
file(CONFIGURE OUTPUT detection_source.hpp @ONLY
     CONTENT "inline constexpr char kDetectionSource[] = R\"text(@detection_text@)text\";\n")

# The modules share no objects: Eigen compiled for two instruction sets in one library would break
# the one-definition rule.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(LENGTH isas isa_count)
foreach(isa IN LISTS isas)
  string(REPLACE "-" "_" module "_${isa}")
  pybind11_add_module(${module} NO_EXTRAS ${sources})
  echolift_configure(${module} ${isa})
  target_include_directories(${module} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_definitions(${module} PRIVATE ECHOLIFT_MODULE=${module})
  if(isa_count GREATER 1)
    # A full build instantiates pybind11 twice a module. A build of one module stays incremental.
    list(LENGTH sources source_count)
    math(EXPR half "(${source_count} + 1) / 2")
    set_target_properties(${module} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${half})
  endif()
  install(TARGETS ${module} DESTINATION echolift/_core)
endforeach()
