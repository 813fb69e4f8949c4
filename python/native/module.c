// Sets the module up, and converts text.

#include "native.h"

package_hooks hooks;

PyObject *text_object(const char *text)
{
    if (!text)
        return Py_NewRef(Py_None);
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
}

int as_text(PyObject *object, void *out)
{
    *(char **)out = NULL;
    return object == Py_None || PyBytes_AsStringAndSize(object, out, NULL) == 0;
}

void append(PyObject **list, PyObject *item)
{
    if (!item || PyList_Append(*list, item) < 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

static bool find_hook(const char *module_name, const char *name, PyObject **out)
{
    PyObject *module = PyImport_ImportModule(module_name);
    *out = module ? PyObject_GetAttrString(module, name) : NULL;
    Py_XDECREF(module);
    return *out != NULL;
}

static bool find_hooks(void)
{
    return find_hook("pumice._errors", "failure", &hooks.failure) &&
           find_hook("pumice._errors", "warn", &hooks.warn) &&
           find_hook("numpy", "ndarray", &hooks.ndarray) &&
           find_hook("numpy", "empty", &hooks.empty) &&
           find_hook("pumice._arrays", "DTYPES", &hooks.dtypes) &&
           find_hook("pumice._arrays", "convert", &hooks.convert) &&
           find_hook("threading", "main_thread", &hooks.main_thread) &&
           // `signal` wraps these in enumerations, which take microseconds.
           find_hook("_signal", "getsignal", &hooks.getsignal) &&
           find_hook("_signal", "default_int_handler", &hooks.default_int_handler);
}

static bool fill(PyObject *module)
{
    PyMethodDef *const tables[] = {
        device_functions,  model_functions,   session_functions, run_functions,
        compile_functions, compute_functions, upscale_functions, NULL};
    for (PyMethodDef *const *table = tables; *table; table++)
        if (PyModule_AddFunctions(module, *table) < 0)
            return false;
    return PyModule_AddStringConstant(module, "VERSION", pum_version()) == 0;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "pumice._native", .m_size = -1};
    PyObject *module = find_hooks() && find_main_thread() ? PyModule_Create(&definition) : NULL;
    if (module && !fill(module))
        Py_CLEAR(module);
    if (module)
        watch_process();
    return module;
}
