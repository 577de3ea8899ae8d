// Lists the instruction sets that this CPU and its operating system can run, best first.
#include <Python.h>

#include <algorithm>
#include <initializer_list>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace {

/// Takes the words of CPUID that name the features, and the registers that the system saves. The
/// compiler may use all of a level, and a hypervisor can hide any one feature.
const char* sets_for(unsigned leaf1_ecx, unsigned leaf7_ebx, unsigned extended_ecx, unsigned xcr0) {
  const auto has = [](unsigned word, std::initializer_list<int> bits) {
    return std::all_of(bits.begin(), bits.end(), [=](int bit) { return word >> bit & 1; });
  };
  // SSE3, SSSE3, FMA, CMPXCHG16B, SSE4.1, SSE4.2, MOVBE, POPCNT, OSXSAVE, AVX and F16C;
  // BMI1, AVX2 and BMI2; LAHF and LZCNT.
  const bool v3 = has(leaf1_ecx, {0, 9, 12, 13, 19, 20, 22, 23, 27, 28, 29}) &&
                  has(leaf7_ebx, {3, 5, 8}) && has(extended_ecx, {0, 5}) && has(xcr0, {1, 2});
  // AVX-512 F, DQ, CD, BW and VL.
  const bool v4 = v3 && has(leaf7_ebx, {16, 17, 28, 30, 31}) && has(xcr0, {5, 6, 7});
  return v4 ? "x86-64-v4 x86-64-v3 baseline" : v3 ? "x86-64-v3 baseline" : "baseline";
}

const char* supported_sets() {
  unsigned leaf1 = 0, leaf7 = 0, extended = 0, xcr0 = 0;
#if defined(__x86_64__)
  unsigned a, b, c, d;
  __get_cpuid(1, &a, &b, &leaf1, &d);
  __get_cpuid_count(7, 0, &a, &leaf7, &c, &d);
  __get_cpuid(0x80000001, &a, &b, &extended, &d);
  if (leaf1 >> 27 & 1) asm volatile("xgetbv" : "=a"(xcr0), "=d"(d) : "c"(0));
#endif
  return sets_for(leaf1, leaf7, extended, xcr0);
}

PyObject* sets_for_words(PyObject*, PyObject* arguments) {
  unsigned a, b, c, d;
  if (!PyArg_ParseTuple(arguments, "IIII", &a, &b, &c, &d)) return nullptr;
  return PyUnicode_FromString(sets_for(a, b, c, d));
}

PyMethodDef methods[] = {{"sets_for", sets_for_words, METH_VARARGS, nullptr}, {}};
PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_cpu", nullptr, -1, methods, nullptr, nullptr, nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit__cpu() {
  PyObject* module = PyModule_Create(&definition);
  if (module && PyModule_AddStringConstant(module, "supported", supported_sets()) < 0) {
    Py_CLEAR(module);
  }
  return module;
}
